package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// drawnOnTerminal returns what run writes to a new pseudo-terminal.
func drawnOnTerminal(t *testing.T, run func(io.Writer)) string {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	run(terminal)
	require.NoError(t, terminal.Close())
	drawn, err := io.ReadAll(screen)
	require.ErrorIs(t, err, unix.EIO) // how a terminal ends
	return string(drawn)
}

func TestLODrawsProgressOnATerminal(t *testing.T) {
	loDatabase(t)
	drawn := func(args ...string) string {
		return drawnOnTerminal(t, func(terminal io.Writer) {
			_, err := runLO(t.Context(), strings.NewReader(strings.Repeat("x", 1<<20)), terminal, args...)
			require.NoError(t, err)
		})
	}
	require.Contains(t, drawn("put", "--oid", "7"), "B")
	require.Contains(t, drawn("get", "7"), "100%")
	require.Empty(t, drawn("get", "7", "--quiet"))
	require.Regexp(t, `(?s)\r1 of 1 object.*\rRemoved 1 object in`, drawn("rm", "7", "--batch=1"))
}

func TestLOGetKeepsLinksPermissionsAndPipes(t *testing.T) {
	loDatabase(t)
	mustRunLO(t, "new", "put", "--oid", "7")
	dir := t.TempDir()
	file, link, pipe := filepath.Join(dir, "file"), filepath.Join(dir, "link"), filepath.Join(dir, "pipe")
	require.NoError(t, os.WriteFile(file, []byte("old and longer"), 0o600))
	require.NoError(t, os.Symlink(file, link))
	mustRunLO(t, "", "get", "7", link)
	got, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, "new", string(got))
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())

	require.NoError(t, unix.Mkfifo(pipe, 0o600))
	reader, err := os.OpenFile(pipe, os.O_RDONLY|unix.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()
	mustRunLO(t, "", "get", "7", pipe)
	got, err = io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, "new", string(got))
}

// Reading a hole of this size, from the server or from the file, would take minutes.
func TestSparseObjectStaysSparseThroughGetAndPut(t *testing.T) {
	t.Parallel()
	dsn, file := pgtest.Database(t, ""), filepath.Join(t.TempDir(), "sparse")
	c := connectTo(t, dsn)
	mustExec(t, c, "SELECT lo_from_bytea(1, 'first'), lo_put(1, 1::bigint << 40, 'last'), lo_from_bytea(2, 'a'), lo_put(2, 199999, 'z')")
	run := func(in string, args ...string) string {
		out, _, err := runLOOn(t, dsn, in, args...)
		require.NoError(t, err)
		return out
	}
	pages := func(oid string) string {
		return askOne[string](t, c, `SELECT string_agg(pageno || ':' || encode(btrim(data, '\x00'), 'escape'), ' ' ORDER BY pageno) FROM pg_largeobject WHERE loid = `+oid)
	}
	run("", "get", "1", file)
	require.Equal(t, pages("1"), pages(run("", "put", file)))
	run("", "get", "--dir", file+"s", "1")
	require.Equal(t, pages("1"), pages(run("", "put", file+"s")))
	require.Equal(t, pages("2"), pages(run(run("", "get", "2"), "put", "--sparse=always")))

	// Zeros that were stored stay so, as SQL that joins the pages may count on them.
	run("", "get", "2", file)
	dense := run("", "put", file, "--sparse=never")
	require.Len(t, strings.Fields(pages(dense)), 98)
	require.Equal(t, pages(dense), pages(run(run("", "get", "2"), "put")))
	for _, oid := range []string{strings.TrimSpace(dense), strings.TrimSpace(run(strings.Repeat("\x00", 100_000), "put"))} {
		run("", "get", oid, file)
		require.Equal(t, pages(oid), pages(run("", "put", file)))
		run("", "get", "--dir", file+oid, oid)
		require.Equal(t, pages(oid), pages(run("", "put", file+oid)))
	}
}

func TestSignalLeavesNoFile(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Database(t, "")
	mustExec(t, connectTo(t, dsn), "SELECT lo_from_bytea(1, 'a'), lo_put(1, 3000000, 'z')")
	for _, test := range []struct {
		signal syscall.Signal
		code   int
		args   []string
	}{
		{syscall.SIGINT, 130, []string{"1", "file"}},
		{syscall.SIGHUP, 129, []string{"1", "file"}},
		{syscall.SIGHUP, 129, []string{"--dir", "."}},
		{syscall.SIGTERM, 1, []string{"--tar", "file"}},
	} {
		proxy := netfault.Start(t, pgtest.Server(t).Addr)
		proxy.BlackHoleAfter(netfault.ToClient, 1<<20)
		command := program(t, append([]string{"lo", "get", "--dsn", proxy.DSN(dsn) + " cancel_grace_period=50ms"}, test.args...)...)
		command.Dir = t.TempDir()
		require.NoError(t, command.Start())
		require.NoError(t, proxy.Wait(t.Context(), func(s netfault.Stats) bool { return s.BytesToClient >= 1<<20 }))
		require.Len(t, readTree(t, command.Dir), 1)
		require.NoError(t, command.Process.Signal(test.signal))
		require.EqualError(t, command.Wait(), fmt.Sprint("exit status ", test.code))
		require.Empty(t, readTree(t, command.Dir))
	}
}

func TestExitAfterASignal(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		command string
		signal  syscall.Signal
		want    string
	}{
		{"lo ls", syscall.SIGINT, "exit status 130"},
		{"--quiet=true lo ls", syscall.SIGINT, "exit status 130"},
		{"lo ls", syscall.SIGTERM, "exit status 1"},
		{"lo put", syscall.SIGHUP, "signal: hangup"},
		{"demo", syscall.SIGINT, "exit status 1"},
		{"demo", syscall.SIGTERM, "exit status 1"},
		{"demo", syscall.SIGHUP, "signal: hangup"},
	} {
		proxy := netfault.Start(t, pgtest.Server(t).Addr)
		proxy.BlackHole(netfault.ToClient)
		command := program(t, append(strings.Fields(test.command), "--dsn", proxy.DSN(pgtest.DSN(t)))...)
		require.NoError(t, command.Start())
		require.NoError(t, proxy.Wait(t.Context(), func(s netfault.Stats) bool { return s.BytesToServer > 0 }))
		require.NoError(t, command.Process.Signal(test.signal))
		require.EqualError(t, command.Wait(), test.want, test)
	}
}
