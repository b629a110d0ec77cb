package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/conninfo"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// runLO runs pqwire lo, and returns its standard output.
func runLO(ctx context.Context, in io.Reader, errOut io.Writer, args ...string) (string, error) {
	var out strings.Builder
	command := newLOCommand()
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetArgs(args)
	command.SetIn(in)
	command.SetOut(&out)
	command.SetErr(errOut)
	err := command.ExecuteContext(ctx)
	return out.String(), err
}

// mustRunLO also checks that nothing is drawn where there is no terminal.
func mustRunLO(t *testing.T, in string, args ...string) string {
	t.Helper()
	var errOut bytes.Buffer
	out, err := runLO(t.Context(), strings.NewReader(in), &errOut, args...)
	require.NoError(t, err)
	require.Empty(t, errOut.String())
	return out
}

// loDatabase makes a database, and points libpq's variables at it.
func loDatabase(t *testing.T) (dsn string) {
	dsn = pgtest.Database(t, "")
	options, err := conninfo.Parse(dsn)
	require.NoError(t, err)
	for key, variable := range map[string]string{"host": "PGHOST", "port": "PGPORT", "user": "PGUSER", "password": "PGPASSWORD", "dbname": "PGDATABASE"} {
		t.Setenv(variable, options[key])
	}
	return dsn
}

func TestLOMovesFilesAndStreams(t *testing.T) {
	loDatabase(t)
	dir, long := t.TempDir(), strings.Repeat("\x00\xff\r\n", 100_000)
	file, empty, fetched := filepath.Join(dir, "file"), filepath.Join(dir, "empty"), filepath.Join(dir, "fetched")
	require.NoError(t, errors.Join(os.WriteFile(file, []byte(long), 0o600), os.WriteFile(empty, nil, 0o600)))

	oids := strings.Fields(mustRunLO(t, "piped", "put", file, "-", empty))
	require.Len(t, oids, 3)
	for i, want := range []string{long, "piped", ""} {
		require.True(t, want == mustRunLO(t, "", "get", oids[i]))
		require.Empty(t, mustRunLO(t, "", "get", oids[i], fetched))
		got, err := os.ReadFile(fetched)
		require.NoError(t, err)
		require.True(t, want == string(got))
	}
	require.Equal(t, "7\n", mustRunLO(t, "seven", "put", "--oid", "7"))
	require.Equal(t, "seven", mustRunLO(t, "", "get", "7", "-"))

	for want, args := range map[string][]string{
		"does not exist": {"rm", "7", "8"},
		"is not an OID":  {"rm", "7", "4294967296"},
		"only one":       {"put", "--oid", "9", file, file},
		"unknown":        {"cat"},
		"missing":        {"put", filepath.Join(dir, "missing")},
	} {
		_, err := runLO(t.Context(), nil, io.Discard, args...)
		require.ErrorContains(t, err, want)
	}
	_, err := runLO(t.Context(), io.MultiReader(strings.NewReader(long), iotest.ErrReader(fs.ErrPermission)), io.Discard, "put")
	require.ErrorIs(t, err, fs.ErrPermission)

	mustRunLO(t, "", append([]string{"rm"}, oids...)...)
	require.Regexp(t, `^OID +SIZE +OWNER +COMMENT\n7 +5 +\w+ *\n$`, mustRunLO(t, "", "ls"))
}

func TestLOListsWhatItCannotRead(t *testing.T) {
	c, err := conn.Connect(t.Context(), loDatabase(t))
	require.NoError(t, err)
	defer c.Close()
	_, err = c.Exec(t.Context(), `SELECT lo_from_bytea(n, 'abc') FROM generate_series(1, 4) n;
		GRANT SELECT ON LARGE OBJECT 2 TO PUBLIC; GRANT SELECT ON LARGE OBJECT 3 TO pg_read_all_stats;
		ALTER LARGE OBJECT 4 OWNER TO pg_monitor; COMMENT ON LARGE OBJECT 4 IS E'two\nlines'`)
	require.NoError(t, err)
	require.Regexp(t, `\n1 +\? .*\n2 +3 .*\n3 +3 .*\n4 +3 +pg_monitor +"two\\nlines"\n$`,
		mustRunLO(t, "", "ls", "--dsn", "options='-c role=pg_monitor'"))
}

func TestFailedLOGetLeavesNoPartialFile(t *testing.T) {
	dsn, dir := loDatabase(t), t.TempDir()
	mustRunLO(t, strings.Repeat("x", 1<<20), "put", "--oid", "7")
	existing := filepath.Join(dir, "existing")
	require.NoError(t, os.WriteFile(existing, []byte("old"), 0o600))

	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	for _, name := range []string{existing, filepath.Join(dir, "new")} {
		_, err := runLO(t.Context(), nil, io.Discard, "get", "8", name)
		require.ErrorContains(t, err, "does not exist")
		proxy.CutAfter(netfault.ToClient, 700<<10, netfault.FIN)
		_, err = runLO(t.Context(), nil, io.Discard, "get", "7", name, "--dsn", proxy.DSN(dsn))
		require.ErrorIs(t, err, conn.ErrClosed)
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, left, 1)
	got, err := os.ReadFile(existing)
	require.NoError(t, err)
	require.Equal(t, "old", string(got))
}
