package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"text/tabwriter"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
)

func connectTo(t *testing.T, dsn string) *conn.Conn {
	c, err := conn.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func mustExec(t *testing.T, c *conn.Conn, sql string) {
	t.Helper()
	_, err := c.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func askOne[T any](t *testing.T, c *conn.Conn, sql string) T {
	t.Helper()
	answer, err := conn.One[T](c.Query(t.Context(), sql))
	require.NoError(t, err)
	return answer
}

const countSQL = "SELECT count(*) FROM pg_largeobject_metadata"

// runLOOn runs pqwire lo, and returns its standard output and standard error.
func runLOOn(t *testing.T, dsn, in string, args ...string) (out, said string, err error) {
	var errOut strings.Builder
	out, err = runLO(t.Context(), strings.NewReader(in), &errOut, append(args, "--dsn", dsn)...)
	return out, errOut.String(), err
}

func writeTree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, data := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(data), 0o600))
	}
	return dir
}

func readTree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return files
}

func readTar(t *testing.T, stream string) map[string]string {
	files, archive := map[string]string{}, tar.NewReader(strings.NewReader(stream))
	for {
		header, err := archive.Next()
		if err == io.EOF { //nolint:errorlint // Next returns it bare
			return files
		}
		require.NoError(t, err)
		data, err := io.ReadAll(archive)
		require.NoError(t, err)
		require.NotContains(t, files, header.Name)
		files[header.Name] = string(data)
	}
}

func TestLOTakesATreeInAndOut(t *testing.T) {
	t.Parallel()
	files := map[string]string{"a": "", "it's\ta\\b": "odd", "sub/dir/large": strings.Repeat("large", 250_000), "sub/medium": strings.Repeat("m", 20_000)}
	for i := range defaultBatch {
		files[fmt.Sprint("many/", i)] = fmt.Sprint(i)
	}
	dsn, dir := pgtest.Database(t, ""), writeTree(t, files)
	require.NoError(t, os.Symlink(filepath.Join(dir, "sub"), filepath.Join(dir, "link")))
	c := connectTo(t, dsn)
	mustExec(t, c, "CREATE TABLE docs (data oid, path text, size bigint)")

	out, said, err := runLOOn(t, dsn, "", "put", dir, "--paths", "--exec", "INSERT INTO docs VALUES ($1, $2, $3)")
	require.NoError(t, err)
	require.Regexp(t, `^pqwire: passing over ".*link", .*\nStored 1004 objects \(1.2 MiB\) in `, said)
	require.Equal(t, len(files), strings.Count(out, "\n"))
	require.Contains(t, out, askOne[string](t, c, "SELECT data::text FROM docs WHERE size = 3 AND path LIKE '%b'")+"\t"+dir+`/it's\ta\\b`+"\n")

	query, back := fmt.Sprintf("SELECT data, substr(path, %d) FROM docs; ", len(dir)+2), filepath.Join(t.TempDir(), "new")
	_, said, err = runLOOn(t, dsn, "", "get", "--dir", back, "--query", query)
	require.NoError(t, err)
	require.Contains(t, said, "Wrote 1004 objects (1.2 MiB) in ")
	require.True(t, maps.Equal(files, readTree(t, back)))
	out, said, err = runLOOn(t, dsn, "", "get", "--tar", "-", "--query", query, "--quiet")
	require.NoError(t, err)
	require.Empty(t, said)
	require.True(t, maps.Equal(files, readTar(t, out)))
}

func TestLOPutLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	dsn, dir := pgtest.Database(t, ""), writeTree(t, map[string]string{"a": "1", "b": "22"})
	c := connectTo(t, dsn)
	mustExec(t, c, "CREATE TABLE docs (data oid, path text UNIQUE, size int CHECK (size < 2))")
	out, _, err := runLOOn(t, dsn, "", "put", dir, "--exec", "INSERT INTO docs VALUES ($1, $2, $3)")
	require.ErrorContains(t, err, `b": ERROR: new row`)
	require.Empty(t, out)
	require.Zero(t, askOne[int](t, c, countSQL))

	const register = "INSERT INTO docs VALUES ($1, $2) ON CONFLICT DO NOTHING"
	out, _, err = runLOOn(t, dsn, "", "put", filepath.Join(dir, "a"), filepath.Join(dir, "missing"), "--exec", register)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.Len(t, strings.Fields(out), 1, "the file before it is stored")
	_, _, err = runLOOn(t, dsn, "", "put", dir, "--exec", register)
	require.ErrorContains(t, err, "--skip-no-rows")
	out, said, err := runLOOn(t, dsn, "", "put", dir, "--exec", register, "--skip-no-rows")
	require.ErrorContains(t, err, "left out 1 object")
	require.Contains(t, said, `a" is not stored`)
	require.Len(t, strings.Fields(out), 1)
	require.Equal(t, 2, askOne[int](t, c, countSQL))
	require.Equal(t, 2, askOne[int](t, c, countSQL+" JOIN docs ON data = oid"))

	_, _, err = runLOOn(t, dsn, "", "put", dir, "--exec", "SELECT 1")
	require.ErrorContains(t, err, "must use $1")
}

// A trigger that sends a row elsewhere makes its INSERT report none.
func TestLOPutLeavesNoRowWithoutItsObject(t *testing.T) {
	t.Parallel()
	dsn, dir := pgtest.Database(t, ""), writeTree(t, map[string]string{"a": "1"})
	c := connectTo(t, dsn)
	mustExec(t, c, `CREATE TABLE docs (data oid); CREATE TABLE part () INHERITS (docs);
		CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO part VALUES (NEW.*); RETURN NULL; END';
		CREATE TRIGGER route BEFORE INSERT ON docs FOR EACH ROW EXECUTE FUNCTION route()`)
	_, _, err := runLOOn(t, dsn, "", "put", dir, "--exec", "INSERT INTO docs VALUES ($1)")
	require.ErrorContains(t, err, "rolled back")
	require.Zero(t, askOne[int](t, c, "SELECT count(*) FROM docs")+askOne[int](t, c, countSQL))
	_, _, err = runLOOn(t, dsn, "", "put", dir, "--exec", "WITH new AS (INSERT INTO docs VALUES ($1)) SELECT")
	require.NoError(t, err)
	require.Equal(t, "1", askOne[string](t, c, "SELECT encode(lo_get(data), 'escape') FROM docs"))
}

func TestLOPutCommitsEachNamedFileUnlessAskedForBatches(t *testing.T) {
	t.Parallel()
	dsn, file := pgtest.Database(t, ""), filepath.Join(writeTree(t, map[string]string{"a": "1"}), "a")
	c, total := connectTo(t, dsn), 0
	for kept, flags := range map[int][]string{3: nil, 2: {"--batch=2"}, 0: {"--batch=10"}} {
		out, err := runLO(t.Context(), iotest.ErrReader(fs.ErrInvalid), io.Discard, append([]string{"put", "--dsn", dsn, file, file, file, "-"}, flags...)...)
		require.ErrorIs(t, err, fs.ErrInvalid)
		require.Len(t, strings.Fields(out), kept)
		total += kept
		require.Equal(t, total, askOne[int](t, c, countSQL))
	}
}

func TestEmptyFlagIsNotTakenForAbsent(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"ls", "--owner="}, {"ls", "--query= ;"}, {"get", "--dir=", "1", "2"}, {"get", "--tar=", "1"}, {"put", "--exec="}} {
		_, err := runLO(t.Context(), nil, io.Discard, args...)
		require.ErrorContains(t, err, "is empty", args)
	}
}

func TestLongTableIsAlignedAsAWhole(t *testing.T) {
	t.Parallel()
	var got, want strings.Builder
	table, reference := newTableListing(&got), tabwriter.NewWriter(&want, 0, 0, 2, ' ', 0)
	fmt.Fprintln(reference, "OID\tSIZE\tOWNER\tCOMMENT")
	for i := range 12 {
		object := largeobject.Info{OID: 1 << i, Size: 1 << (3 * i), Owner: strings.Repeat("é", i), Comment: strings.Repeat("c", i%2*maxHeldRows/5)}
		require.NoError(t, table.add(object))
		fmt.Fprintf(reference, "%d\t%d\t%s\t%s\n", object.OID, object.Size, object.Owner, object.Comment)
	}
	require.Less(t, table.held.Len(), maxHeldRows)
	require.NoError(t, errors.Join(table.end(), reference.Flush()))
	require.True(t, want.String() == got.String())
}

func TestLOGetKeepsNamesInsideAndApart(t *testing.T) {
	t.Parallel()
	dsn, top := pgtest.Database(t, ""), writeTree(t, map[string]string{"in/old": "old", "outside/file": "outside"})
	dir := filepath.Join(top, "in")
	require.NoError(t, os.Symlink(filepath.Join(top, "outside"), filepath.Join(dir, "link")))
	mustExec(t, connectTo(t, dsn), "SELECT lo_from_bytea(1, 'one'), lo_from_bytea(2, 'two')")
	query := `VALUES (2, 'same'), (1, 'same'), (2, 'same'), (1, './same'), (1, NULL), (NULL, 'nothing'), (3, 'missing'), (1, '../escaped'), (1, ''), (1, '.'),
		(1, 'a\..\..\escaped'), (1, ` + conn.QuoteLiteral(filepath.Join(top, "absolute")) + `), (1, 'old'), (1, 'link/new')`

	_, said, err := runLOOn(t, dsn, "", "get", "--dir", dir, "--query", query)
	require.ErrorContains(t, err, "left out 10 objects")
	require.Contains(t, said, `"same" is taken by object 2`)
	require.Contains(t, said, `"old": it exists, and is left`)
	require.Equal(t, map[string]string{"in/old": "old", "in/same": "two", "in/1": "one", "outside/file": "outside"}, readTree(t, top))

	out, _, err := runLOOn(t, dsn, "", "get", "--tar", "-", "--query", query)
	require.ErrorContains(t, err, "left out 8 objects")
	require.Equal(t, map[string]string{"same": "two", "1": "one", "old": "one", "link/new": "one"}, readTar(t, out))

	out, _, err = runLOOn(t, dsn, "", "get", "--tar", "-", "--query", "VALUES (1, 'a'), (2, 'a'), (1, 'a.b'), (2, 'a/b'), (1, 'c/d/e'), (2, 'c')")
	require.ErrorContains(t, err, "left out 3 objects")
	require.Equal(t, map[string]string{"a.b": "one", "a/b": "two", "c/d/e": "one"}, readTar(t, out))

	_, said, err = runLOOn(t, dsn, "", "get", "--dir", writeTree(t, map[string]string{"1": "o"}), "1")
	require.Error(t, err)
	require.Contains(t, said, "1 bytes in place of 3")

	for in, want := range map[string]map[string]string{"2\n2\n": {"2": "two"}, "\n": {}} {
		out, _, err = runLOOn(t, dsn, in, "get", "--tar", "-", "-")
		require.NoError(t, err)
		require.Equal(t, want, readTar(t, out))
	}
	out, _, err = runLOOn(t, dsn, "", "get", "--tar", "-")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"1": "one", "2": "two"}, readTar(t, out))
}

func TestOIDListsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for _, list := range []string{
		"17000\n5\n", "17000\r\n5", "17000\r5\r", "\uFEFF17000\r\n\r\n  5 \t\n\n17000\n", "17000 5",
		"\xff\xfe1\x007\x000\x000\x000\x00\r\x00\n\x005\x00",
	} {
		oids, err := gatherOIDs(t.Context(), []string{"-", "6"}, strings.NewReader(list))
		require.NoError(t, err, "%q", list)
		require.Equal(t, []uint32{5, 6, 17000}, oids, "%q", list)
	}
	for _, list := range []string{"5\noid\n", "5\r17000\t5\r", "5\r\n17,000", "5\n17 000", "5\n-1", "5\n4294967296", "5\n" + strings.Repeat("1", maxOIDLine)} {
		_, err := gatherOIDs(t.Context(), []string{"-"}, strings.NewReader(list))
		require.ErrorContains(t, err, "line 2", "%.20q", list)
	}
	_, err := appendOIDs(make([]uint32, maxListed-1, maxListed), strings.NewReader("1\n2\n"))
	require.ErrorContains(t, err, "more than 5 million")
}

func TestLORemovesInBatches(t *testing.T) {
	t.Parallel()
	// Such a server runs out of locks at well under 4,000 objects.
	dsn := pgtest.Start(t, cluster.Options{Settings: map[string]string{"max_locks_per_transaction": "10", "max_connections": "10"}}).DSN()
	c := connectTo(t, dsn)
	mustExec(t, c, "SELECT lo_create(n) FROM generate_series(1, 4000) n")
	remove := func(left int, in string, args ...string) (string, error) {
		t.Helper()
		out, said, err := runLOOn(t, dsn, in, append([]string{"rm"}, args...)...)
		require.Empty(t, out)
		require.Equal(t, left, askOne[int](t, c, countSQL), "%v", err)
		return said, err
	}
	said, err := remove(3999, "", "1", "1")
	require.NoError(t, err)
	require.Empty(t, said)
	_, err = remove(3999, "1\n2\n", "-")
	require.ErrorContains(t, err, "--if-exists")
	said, err = remove(3998, "1\n2\n", "-", "--if-exists")
	require.NoError(t, err)
	require.Contains(t, said, "Removed 1 object, and passed over 1 that did not exist, in ")
	said, err = remove(3996, "3\n4\n5\n9999\n", "-", "--batch=2")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.Contains(t, said, "Removed 2 objects")

	const all = "--query=SELECT oid FROM pg_largeobject_metadata UNION ALL VALUES (5::oid), (NULL)"
	said, err = remove(3996, "", all)
	require.Regexp(t, `use --batch .*\nHINT: .*max_locks_per_transaction`, explain(err))
	require.Empty(t, said)
	_, err = remove(0, "", all, "--batch=100")
	require.NoError(t, err)
}

func TestLOListsForPrograms(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Database(t, "")
	mustExec(t, connectTo(t, dsn), `DROP ROLE IF EXISTS "Doc Owner"; CREATE ROLE "Doc Owner"; SELECT lo_from_bytea(1, 'abc'), lo_from_bytea(2, 'a');
		ALTER LARGE OBJECT 1 OWNER TO "Doc Owner"; REVOKE ALL ON LARGE OBJECT 1 FROM "Doc Owner"; GRANT SELECT ON LARGE OBJECT 1 TO PUBLIC;
		COMMENT ON LARGE OBJECT 1 IS E'a\tb\n\\ \x1b'`)
	ls := func(dsn string, args ...string) string {
		out, said, err := runLOOn(t, dsn, "", append([]string{"ls"}, args...)...)
		require.NoError(t, err)
		require.Empty(t, said)
		return out
	}
	const first, second = "1\t3\tDoc Owner\ta\\tb\\n\\\\ \\x1b\n", "2\t1\tpostgres\t\n"
	require.Equal(t, first+second, ls(dsn, "--format=tsv"))
	require.Equal(t, first, ls(dsn, "--format=tsv", "--owner=Doc Owner"))
	require.Equal(t, first, ls(dsn, "--format=tsv", "--min-size=2"))
	require.Equal(t, second, ls(dsn, "--format=tsv", "--query=SELECT 2"))
	require.Equal(t, first+"2\t\\N\tpostgres\t\n", ls(dsn+" options='-c role=pg_monitor'", "--format=tsv"))
	require.Equal(t, first+second, ls(dsn+" options='-c lo_compat_privileges=on -c role=pg_monitor'", "--format=tsv"))
	require.JSONEq(t, `[
		{"oid": 1, "size": 3, "owner": "Doc Owner", "comment": "a\tb\n\\ \u001b",
			"grants": [{"grantee": "public", "privilege": "SELECT", "grantable": false, "grantor": "Doc Owner"}]},
		{"oid": 2, "size": null, "owner": "postgres", "comment": "", "grants": null}
	]`, ls(dsn+" options='-c role=pg_monitor'", "--format=json"))
	require.JSONEq(t, "[]", ls(dsn, "--format=json", "--owner=nobody"))
}
