package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// asCommand is the variable that makes the test program be the command.
const asCommand = "PQWIRE_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	pgtest.Main(m)
}

// program returns the command as a process of its own.
func program(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), self, args...)
	command.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	return command
}

// builtProgram returns a function like program, whose command has no race detector to slow it.
func builtProgram(t *testing.T) func(*testing.T, ...string) *exec.Cmd {
	path := filepath.Join(t.TempDir(), "pqwire.exe")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-race=false", "-buildvcs=false", "-ldflags=-s", "-o", path, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return func(t *testing.T, args ...string) *exec.Cmd { return exec.CommandContext(t.Context(), path, args...) }
}

func TestVersionIsShown(t *testing.T) {
	t.Parallel()
	out, err := program(t, "--version").Output()
	require.NoError(t, err)
	require.Regexp(t, `^pqwire version \S+\n$`, string(out))
}

func TestErrorShowsDetailAndHintAsText(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Schema(t)
	mustExec(t, connectTo(t, dsn), `CREATE FUNCTION f() RETURNS oid LANGUAGE plpgsql AS $$BEGIN RAISE 'no' USING DETAIL = E'why\x1b[2J', HINT = 'how'; END$$`)
	out, err := program(t, "lo", "ls", "--dsn", dsn, "--query", "SELECT f()").CombinedOutput()
	require.EqualError(t, err, "exit status 1")
	require.Contains(t, string(out), "no (SQLSTATE P0001)\nDETAIL: why\uFFFD")
	require.Contains(t, string(out), "\nHINT: how\n")
}

func TestStrayArgumentIsNotShown(t *testing.T) {
	for _, command := range [][]string{{}, {"demo"}, {"conform"}, {"lo"}, {"lo", "ls"}, {"lo", "copy"}} {
		root := newRootCommand()
		root.SetArgs(append(command, "password=tulip"))
		err := root.ExecuteContext(t.Context())
		require.ErrorContains(t, err, "--dsn")
		require.NotContains(t, err.Error(), "tulip")
	}
}
