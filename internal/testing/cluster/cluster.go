package cluster

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Superuser is the name of every server's superuser and of its first database.
const Superuser = "postgres"

const (
	dataDir   = "data"
	serverLog = "server.log"
)

// Cluster is a throwaway server. Its fields do not change once it has started.
type Cluster struct {
	Installation

	Addr      string // Host and Port, for net.Dial
	Port      int
	SocketDir string
	DataDir   string
	Password  string // the superuser's
	CA        *Authority
	CAFile    string // CA's certificate, for sslrootcert

	options Options
	sandbox *Sandbox

	mu     sync.Mutex
	daemon *daemon // guarded by mu; nil while stopped
}

// findOnce gives all the servers of a process the same version.
var findOnce = sync.OnceValues(Find)

// Start makes a server and returns once it accepts connections.
func Start(options Options) (*Cluster, error) {
	c, err := create(options, func(c *Cluster) (err error) {
		if options.Extension != "" {
			c.Installation, err = FindExtension(options.Extension)
		} else {
			c.Installation, err = findOnce()
		}
		if err != nil {
			return err
		}
		c.Password, err = initialize(c.Installation, c.sandbox, templateDir)
		return err
	})
	if err != nil {
		return nil, err
	}
	if options.SQL != "" {
		if _, err := c.SQL(options.SQL); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// create starts a server on the data folder that fill makes.
func create(options Options, fill func(*Cluster) error) (_ *Cluster, err error) {
	if options.CA == nil {
		options.CA = NewAuthority("pqwire test CA")
	}
	if options.Certificate == nil {
		options.Certificate = options.CA.IssueLoopback()
	}
	sandbox, err := NewSandbox()
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		SocketDir: sandbox.Dir,
		DataDir:   sandbox.Path(dataDir),
		CA:        options.CA,
		CAFile:    sandbox.Path(dataDir, "ca.crt"),
		options:   options,
		sandbox:   sandbox,
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	if err := fill(c); err != nil {
		return nil, err
	}
	for name, data := range options.files(c.SocketDir) {
		if err := c.WriteFile(name, data); err != nil {
			return nil, err
		}
	}
	if err := onFreePort(func(port int) error {
		c.Port, c.Addr = port, address(port)
		return c.Start()
	}); err != nil {
		return nil, err
	}
	return c, nil
}

// Start starts a stopped server again, on the same port.
func (c *Cluster) Start() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.daemon != nil {
		return errors.New("the server is already running: call Stop first")
	}
	cmd := c.sandbox.Command(c.Bin("postgres"), "-D", c.DataDir, "-p", strconv.Itoa(c.Port))
	cmd.Env = append(cmd.Env, c.options.Env...)
	var err error
	c.daemon, err = startDaemon(cmd, c.sandbox.Path(serverLog), func(pid int, _ string) bool {
		// The file's first line is the process id, and its eighth the status.
		lines := strings.Split(readText(filepath.Join(c.DataDir, "postmaster.pid")), "\n")
		if len(lines) < 8 || lines[0] != strconv.Itoa(pid) {
			return false
		}
		status := strings.TrimSpace(lines[7])
		return status == "ready" || status == "standby"
	})
	return err
}

// StopMode is one of the server's shutdown modes.
type StopMode syscall.Signal

const (
	// Fast ends each session with error 57P01, then shuts down cleanly.
	Fast = StopMode(syscall.SIGINT)
	// Immediate is like a crash: the next start runs recovery.
	Immediate = StopMode(syscall.SIGQUIT)
)

// Stop stops the server, if it is running, and keeps its data.
func (c *Cluster) Stop(mode StopMode) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.daemon.stop(syscall.Signal(mode)); err != nil {
		return err
	}
	c.daemon = nil
	return nil
}

// Close stops the server and removes its files.
func (c *Cluster) Close() error {
	return errors.Join(c.Stop(Immediate), c.sandbox.Close())
}

// DSN returns a keyword/value string for the superuser over TCP without TLS.
// A keyword appended to it replaces the earlier value.
func (c *Cluster) DSN() string { return dsn(c.Port, c.Password) }

// URL returns the same settings as DSN, in the URI form.
func (c *Cluster) URL() string {
	return fmt.Sprintf("postgres://%s:%s@%s/%[1]s?sslmode=disable", Superuser, c.Password, c.Addr)
}

func dsn(port int, password string) string {
	return fmt.Sprintf("host=%s port=%d user=%s password=%s dbname=%[3]s sslmode=disable", Host, port, Superuser, password)
}

// SQL runs a script through psql, as the superuser in the first database, and
// stops at the first error. Each statement commits by itself. It returns the
// rows, one to a line, with "|" between columns.
func (c *Cluster) SQL(script string) (string, error) {
	cmd := c.sandbox.Command(c.Bin("psql"), "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--no-password",
		"--set", "ON_ERROR_STOP=1", "--host", c.SocketDir, "--port", strconv.Itoa(c.Port), Superuser, Superuser)
	cmd.Env = append(cmd.Env, "PGCLIENTENCODING=UTF8")
	cmd.Stdin = strings.NewReader(script)
	return c.sandbox.output(cmd)
}

// WriteFile writes a file in the data folder, for the server alone to read.
func (c *Cluster) WriteFile(name string, data []byte) error {
	return c.sandbox.WriteFile(filepath.Join(dataDir, name), data)
}

// Log returns all that the server has logged.
func (c *Cluster) Log() string { return readText(c.sandbox.Path(serverLog)) }
