package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/conninfo"
	"github.com/pqwire/pqwire/internal/testing/cluster"
)

// tools is what the workloads that run whole programs share, from Setup on.
var tools struct {
	dir      string // for the command and its files
	postgres cluster.Installation

	targetDSN   string // of a second server, over the same kind of network
	targetAdmin *conn.Conn
}

func setUpTools(e *Env) (err error) {
	if tools.postgres, err = cluster.Find(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "pqwire-bench-")
	if err != nil {
		return err
	}
	tools.dir = dir
	e.Defer(func() { _ = os.RemoveAll(dir) })
	build := exec.CommandContext(e.Ctx, "go", "build", "-o", dir, "./cmd/pqwire")
	build.Dir = ".."
	return runProgram(build)
}

func setUpTarget(e *Env) error {
	if err := setUpTools(e); err != nil {
		return err
	}
	n, err := networkOf(e)
	if err != nil {
		return err
	}
	target, err := startServer()
	if err != nil {
		return err
	}
	e.Defer(target.close)
	admin, err := target.admin(e.Ctx)
	if err != nil {
		return err
	}
	e.Defer(func() { _ = admin.Close() })
	tools.targetDSN, tools.targetAdmin = target.dsn(n), admin
	return nil
}

func networkOf(e *Env) (network, error) {
	options, err := conninfo.Parse(e.DSN)
	n := network{link: Loopback, tls: options["sslmode"] == "verify-full"}
	if options["port"] != strconv.Itoa(e.Admin.Port()) {
		n.link = Relay
	}
	return n, err
}

func targetEnv(e *Env) *Env { return &Env{Ctx: e.Ctx, N: e.N, Admin: tools.targetAdmin} }

func runProgram(program *exec.Cmd) error {
	var complaints bytes.Buffer
	program.Stderr = &complaints
	if err := program.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(program.Path), err, &complaints)
	}
	return nil
}

func postgresProgram(ctx context.Context, name string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, tools.postgres.Bin(name), args...)
}

// pqwireLO is a contender that runs pqwire lo with the arguments that args returns.
func pqwireLO(name string, args func() []string) Contender {
	return Contender{Name: name, Open: func(e *Env) (Round, error) {
		return func(ctx context.Context) error {
			return runProgram(exec.CommandContext(ctx, filepath.Join(tools.dir, "pqwire"), append([]string{"lo", "--dsn", e.ownDSN()}, args()...)...))
		}, nil
	}}
}

// relayShare is the part of the small objects that PostgreSQL's programs get at 1 ms,
// where the whole would take them minutes.
const relayShare = 10

// theirs is a contender that runs PostgreSQL's programs, at 1 ms on one part in share of the work.
func theirs(name string, share int, round func(context.Context, *Env) error) Contender {
	return Contender{Name: name, Open: func(e *Env) (Round, error) {
		n, err := networkOf(e)
		if n.link == Relay {
			e.N = max(1, e.N/share)
		}
		return func(ctx context.Context) error { return round(ctx, e) }, err
	}}
}

func dumpAndRestore(ctx context.Context, e *Env) error {
	dump := postgresProgram(ctx, "pg_dump", "-Fc", "-Z0", "-d", e.DSN)
	restore := postgresProgram(ctx, "pg_restore", "--transaction-size=1000", "-d", tools.targetDSN)
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	dump.Stdout, restore.Stdin = to, from
	dumped := make(chan error)
	go func() { dumped <- errors.Join(runProgram(dump), to.Close()) }()
	return errors.Join(runProgram(restore), from.Close(), <-dumped)
}

func runPsqlScript(ctx context.Context, e *Env) error {
	return runProgram(postgresProgram(ctx, "psql", "-Xq1", "-v", "ON_ERROR_STOP=1", "-d", e.DSN, "-f", scriptPath()))
}

func scriptPath() string { return filepath.Join(tools.dir, "script.sql") }
func filesPath() string  { return filepath.Join(tools.dir, "files") }
