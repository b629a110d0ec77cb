package cluster

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// watchdogScript leads the process group that every command of a sandbox
// joins. Its standard input ends when the owner closes the sandbox or dies.
// Descriptor 3 ends when the last command and all its children have gone,
// which includes backends, though they leave the group.
const watchdogScript = `
trap '' HUP INT QUIT TERM PIPE
echo ready
read -r _
kill -s QUIT 0
kill -s CONT 0
read -r _ <&3
rm -rf -- "$1"
`

// Sandbox is a private folder and the processes that work in it. A watchdog
// ends the processes and removes the folder on Close, and also when this
// program dies without calling Close, even by SIGKILL.
//
// Under root, the folder and the processes belong to an unprivileged user.
type Sandbox struct {
	Dir string

	owner    *account // nil: the current user
	watchdog *exec.Cmd
	lifeline *os.File // write end of the watchdog's standard input
	presence *os.File // write end of its descriptor 3, inherited by commands
	close    func() error
}

type account struct{ uid, gid int }

// NewSandbox makes an empty sandbox.
func NewSandbox() (*Sandbox, error) {
	owner, err := serverAccount()
	if err != nil {
		return nil, err
	}
	// A socket's path holds about 100 bytes, and root's TMPDIR may be closed
	// to other users.
	base := os.TempDir()
	if owner != nil || len(base) > 50 || !filepath.IsAbs(base) || strings.ContainsAny(base, ` ,'"\`) {
		base = "/tmp"
	}
	s := &Sandbox{Dir: filepath.Join(base, "pqwire-"+strings.ToLower(rand.Text()[:12])), owner: owner}
	s.close = sync.OnceValue(func() error {
		return errors.Join(s.presence.Close(), s.lifeline.Close(), s.watchdog.Wait())
	})
	// The watchdog comes first, so that the folder is never unguarded.
	if err := s.startWatchdog(); err != nil {
		return nil, fmt.Errorf("start the sandbox's watchdog: %w", err)
	}
	if err := s.mkdir(s.Dir); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) startWatchdog() error {
	lifelineEnd, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer lifelineEnd.Close()
	presenceEnd, presence, err := os.Pipe()
	if err != nil {
		return errors.Join(err, lifeline.Close())
	}
	defer presenceEnd.Close()

	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "pqwire-watchdog", s.Dir)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	cmd.Stdin = lifelineEnd
	cmd.ExtraFiles = []*os.File{presenceEnd}
	cmd.SysProcAttr = processAttributes(0, nil)
	ready, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return errors.Join(err, lifeline.Close(), presence.Close())
	}
	s.watchdog, s.lifeline, s.presence = cmd, lifeline, presence
	if _, err := ready.Read(make([]byte, len("ready\n"))); err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

// Close ends the sandbox's processes with SIGQUIT, waits for them, and removes
// the folder. It may be called more than once.
func (s *Sandbox) Close() error { return s.close() }

// Path returns the absolute path of a file in the sandbox.
func (s *Sandbox) Path(name ...string) string {
	return filepath.Join(s.Dir, filepath.Join(name...))
}

// WriteFile writes a file that only the sandbox's user can read, making
// folders as needed. The name is relative to the sandbox.
func (s *Sandbox) WriteFile(name string, data []byte) error {
	path := s.Path(name)
	if err := s.mkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	return s.createFile(path, bytes.NewReader(data))
}

func (s *Sandbox) createFile(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return s.own(path)
}

func (s *Sandbox) mkdirAll(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.mkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	return s.mkdir(path)
}

func (s *Sandbox) mkdir(path string) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return s.own(path)
}

func (s *Sandbox) own(path string) error {
	if s.owner == nil {
		return nil
	}
	return os.Lchown(path, s.owner.uid, s.owner.gid)
}

// Command prepares a program to run in the sandbox, in the C locale and with
// no PG* variable. The program must not ignore SIGQUIT.
func (s *Sandbox) Command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = s.Dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") })
	cmd.Env = append(cmd.Env, "LC_ALL=C", "HOME="+s.Dir, "TMPDIR="+s.Dir)
	cmd.ExtraFiles = []*os.File{s.presence}
	cmd.SysProcAttr = processAttributes(s.watchdog.Process.Pid, s.owner)
	return cmd
}

// output runs cmd and returns its standard output, less the last line end.
func (s *Sandbox) output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if s.owner != nil && errors.Is(err, fs.ErrPermission) {
		return "", fmt.Errorf("%w: the server refuses root, so it runs as uid %d, which cannot reach that file; "+
			"install it in a folder that everyone can read (`make tools` does)", err, s.owner.uid)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}
