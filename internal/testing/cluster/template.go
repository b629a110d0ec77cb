package cluster

import (
	"archive/tar"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// passwordFile, in the data folder, holds the superuser's password. That is
// random because other users of the machine can reach loopback too.
const passwordFile = "password"

var initdbOptions = []string{"--no-sync", "--username", Superuser, "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C"}

// templateDir keeps what initdb made, as one archive for each installation,
// because unpacking is many times faster. It is empty if the user has no cache
// folder. It is worked out before any test can change HOME, and has the user's
// id in its name because sudo may keep HOME.
var templateDir = func() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, fmt.Sprint("pqwire-initdb-", os.Geteuid()))
}()

// initialize fills the sandbox's data folder and returns the superuser's
// password. It runs initdb only if cacheDir has no usable template.
func initialize(install Installation, s *Sandbox, cacheDir string) (password string, err error) {
	if cacheDir == "" {
		return initdb(install, s)
	}
	name, err := templateName(install)
	if err != nil {
		return "", err
	}
	template := filepath.Join(cacheDir, name)
	if unpackTemplate(template, s) == nil {
		data, err := os.ReadFile(s.Path(dataDir, passwordFile))
		if err == nil {
			return strings.TrimSpace(string(data)), nil
		}
	}
	if err := os.RemoveAll(s.Path(dataDir)); err != nil {
		return "", err
	}
	if password, err = initdb(install, s); err != nil {
		return "", err
	}
	_ = saveTemplate(template, s) // a cache that cannot be written costs only time
	return password, nil
}

func initdb(install Installation, s *Sandbox) (string, error) {
	password := rand.Text()
	if err := s.WriteFile(passwordFile, []byte(password+"\n")); err != nil {
		return "", err
	}
	args := append([]string{"--pgdata", s.Path(dataDir), "--pwfile", s.Path(passwordFile)}, initdbOptions...)
	if _, err := s.output(s.Command(install.Bin("initdb"), args...)); err != nil {
		return "", err
	}
	return password, os.Rename(s.Path(passwordFile), s.Path(dataDir, passwordFile))
}

// templateName changes with the programs and with the options of initdb.
func templateName(install Installation) (string, error) {
	key := fmt.Appendf(nil, "%q %q", install.BinDir, initdbOptions)
	for _, program := range []string{"postgres", "initdb"} {
		info, err := os.Stat(install.Bin(program))
		if err != nil {
			return "", err
		}
		key = fmt.Appendf(key, " %d %d", info.Size(), info.ModTime().UnixNano())
	}
	return fmt.Sprintf("%d-%.12x.tar", install.Version, sha256.Sum256(key)), nil
}

// saveTemplate needs no lock. The archive appears by a rename, and holds its
// own password, so it does not matter which of several processes is the last.
func saveTemplate(template string, s *Sandbox) error {
	if err := os.MkdirAll(filepath.Dir(template), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(template), "unfinished-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // fails after the rename
	archive := tar.NewWriter(file)
	if err := errors.Join(archive.AddFS(os.DirFS(s.Path(dataDir))), archive.Close(), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), template)
}

func unpackTemplate(template string, s *Sandbox) error {
	file, err := os.Open(template)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.mkdir(s.Path(dataDir)); err != nil {
		return err
	}
	for archive := tar.NewReader(file); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !filepath.IsLocal(header.Name):
			return fs.ErrInvalid
		case header.Typeflag == tar.TypeDir:
			err = s.mkdir(s.Path(dataDir, header.Name))
		default:
			err = s.createFile(s.Path(dataDir, header.Name), archive)
		}
		if err != nil {
			return err
		}
	}
}
