package conninfo

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/pqwire/pqwire/internal/connect/account"
)

// system knows where an operating system keeps libpq's files. It is a value,
// not a set of build tags, so that every system's rules are tested everywhere.
type system struct{ windows bool }

func thisSystem() system {
	return system{windows: runtime.GOOS == "windows"}
}

func (s system) passwordFile() string {
	return account.FileOn(s.windows, ".pgpass", "pgpass.conf")
}

func (s system) userServiceFile() string {
	return account.FileOn(s.windows, ".pg_service.conf", ".pg_service.conf")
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
