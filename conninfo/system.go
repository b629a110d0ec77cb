package conninfo

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/pqwire/pqwire/internal/account"
)

// system knows where an operating system keeps libpq's files. It is a value,
// not a set of build tags, so that every system's rules are tested everywhere.
type system struct{ windows bool }

func thisSystem() system {
	return system{windows: runtime.GOOS == "windows"}
}

// userFile returns the path of one of the user's files, or "" if the user has
// no home directory.
func (s system) userFile(name string) string {
	if s.windows {
		if appData := os.Getenv("APPDATA"); appData != "" {
			return filepath.Join(appData, "postgresql", name)
		}
		return ""
	}
	home := os.Getenv("HOME")
	if home == "" {
		u, err := account.Lookup()
		if err != nil || u.HomeDir == "" {
			return ""
		}
		home = u.HomeDir
	}
	return filepath.Join(home, name)
}

func (s system) passwordFile() string {
	if s.windows {
		return s.userFile("pgpass.conf")
	}
	return s.userFile(".pgpass")
}

func (s system) userServiceFile() string {
	return s.userFile(".pg_service.conf")
}

// sharedServiceFile returns the path of the system-wide service file, or "".
// libpq has the directory compiled in; these are those of the common builds.
func (s system) sharedServiceFile() string {
	const name = "pg_service.conf"
	if dir, ok := os.LookupEnv("PGSYSCONFDIR"); ok {
		return filepath.Clean(dir + "/" + name)
	}
	if s.windows {
		return ""
	}
	for _, dir := range []string{"/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc/postgresql", "/etc", "/usr/local/pgsql/etc"} {
		if path := filepath.Join(dir, name); exists(path) {
			return path
		}
	}
	return ""
}

// defaultHost returns the host to use when none is set. libpq has it compiled
// in: Linux distributions choose /var/run/postgresql, upstream chooses /tmp.
func (s system) defaultHost() string {
	const packaged = "/var/run/postgresql"
	switch {
	case s.windows:
		return "localhost"
	case exists(packaged):
		return packaged
	default:
		return "/tmp"
	}
}

// exposes reports whether a password file with this mode is open to other
// users. Windows has no such bits, and its %APPDATA% is private.
func (s system) exposes(mode os.FileMode) bool {
	return !s.windows && mode.Perm()&0o077 != 0
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
