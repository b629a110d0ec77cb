package conninfo

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func readRows[Row any](t testing.TB, name string) []Row {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	var rows []Row
	for line := range strings.Lines(string(data)) {
		var row Row
		require.NoError(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	require.NotEmpty(t, rows)
	return rows
}

// newHome gives the test an empty home directory and no PG* variables.
func newHome(t testing.TB) string {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PG") {
			t.Setenv(name, "") // so that it is restored
			require.NoError(t, os.Unsetenv(name))
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("APPDATA", home)
	t.Setenv("PGSYSCONFDIR", filepath.Join(home, "etc"))
	return home
}

func writeFile(t testing.TB, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func mustParse(t testing.TB, s string) Options {
	t.Helper()
	o, err := Parse(s)
	require.NoError(t, err)
	return o
}

func mustResolve(t testing.TB, s string) Options {
	t.Helper()
	o, err := Resolve(s)
	require.NoError(t, err)
	return o
}

// firstPassword is Options.Password for the first host of s.
func firstPassword(t testing.TB, s string) (password, note string) {
	t.Helper()
	o, err := mustParse(t, s).Complete(nil)
	require.NoError(t, err)
	hosts, err := o.Hosts()
	require.NoError(t, err)
	return o.Password(hosts[0])
}
