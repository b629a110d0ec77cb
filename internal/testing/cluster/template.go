package cluster

import (
	"crypto/rand"
	"errors"
)

// Template is a freshly initialised data folder. Starting a server from a
// copy of one is several times faster than running initdb again.
type Template struct {
	install  Installation
	sandbox  *Sandbox
	password string
}

// NewTemplate runs initdb from the installation that [Find] returns.
func NewTemplate() (*Template, error) {
	install, err := Find()
	if err != nil {
		return nil, err
	}
	sandbox, err := NewSandbox()
	if err != nil {
		return nil, err
	}
	password, err := initdb(install, sandbox)
	if err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	return &Template{install, sandbox, password}, nil
}

// Close removes the template. Servers made from it are unaffected.
func (t *Template) Close() error { return t.sandbox.Close() }

// initdb fills the sandbox's data folder and returns the superuser's password,
// which is random because other users of the machine can reach loopback too.
func initdb(install Installation, s *Sandbox) (string, error) {
	password := rand.Text()
	if err := s.WriteFile("password", []byte(password+"\n")); err != nil {
		return "", err
	}
	_, err := s.output(s.Command(install.Bin("initdb"), "--pgdata", s.Path(dataDir), "--no-sync",
		"--username", Superuser, "--pwfile", s.Path("password"), "--auth", "scram-sha-256",
		"--encoding", "UTF8", "--locale", "C"))
	return password, err
}
