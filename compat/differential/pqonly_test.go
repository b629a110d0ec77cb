package differential

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	libpq "github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
)

const null = "<nil> <nil>"

// openPQ is open, with package pq apart from the driver "pqwire".
func openPQ(t *testing.T, settings string) (theirs *sql.DB, ours, native map[string]*sql.DB) {
	theirs, ours = open(t, settings)
	native = maps.Clone(ours)
	maps.DeleteFunc(ours, func(name string, _ *sql.DB) bool { return !strings.HasPrefix(name, "pq/") })
	maps.DeleteFunc(native, func(name string, _ *sql.DB) bool { return ours[name] != nil })
	return theirs, ours, native
}

func TestNamedArgumentsAreBoundByPosition(t *testing.T) {
	theirs, ours, native := openPQ(t, "")
	const query = "SELECT $1::text || $2::text"
	args := []any{sql.Named("b", "x"), sql.Named("a", "y")}
	require.Equal(t, "string xy", read(theirs.QueryRow(query, args...)))
	agree(t, ours, "string xy", query, args...)
	agree(t, native, refused, query, args...)
	assert.Equal(t, "string x", stored(t, ours["pq/oneshot"], "text", pq.CopyIn("t"), args[0]))
}

func TestNilBytesInCopyAreEmptyOnlyWhereNullWouldFail(t *testing.T) {
	theirs, ours, native := openPQ(t, "")
	pgtest.SQL(t, `CREATE DOMAIN required_bytes AS bytea NOT NULL;
		CREATE FUNCTION fill_bytes() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.v = coalesce(NEW.v, 'a'); RETURN NEW; END$$`)
	t.Cleanup(func() { pgtest.SQL(t, `DROP DOMAIN required_bytes; DROP FUNCTION fill_bytes`) })
	// stored supplies the last parenthesis.
	const (
		empty       = `string \x`
		partitioned = `bytea NOT NULL) PARTITION BY LIST ((1 + length(v) * 0)); CREATE TEMP TABLE p PARTITION OF t DEFAULT; `
		trigger     = `CREATE TRIGGER fill BEFORE INSERT ON %s FOR EACH ROW EXECUTE FUNCTION fill_bytes(`
	)
	for _, c := range []struct{ column, theirs, ours, native string }{
		{"bytea NOT NULL", empty, empty, refused},
		{"required_bytes", empty, empty, refused},
		{partitioned + "SELECT (1", empty, empty, refused},
		{"bytea", empty, null, null},
		{"bytea NOT NULL); " + fmt.Sprintf(trigger, "t"), empty, `string \x61`, `string \x61`},
		{partitioned + fmt.Sprintf(trigger, "p"), empty, `string \x61`, `string \x61`},
		{"text", empty, null, null},
		{"text NOT NULL", empty, refused, refused},
		{"jsonb", refused, null, null},
	} {
		for _, arg := range []any{[]byte(nil), json.RawMessage(nil), new([]byte)} {
			assert.Equal(t, c.theirs, stored(t, theirs, c.column, pq.CopyIn("t"), arg), c.column)
			assert.Equal(t, c.ours, stored(t, ours["pq/oneshot"], c.column, pq.CopyIn("t", "v"), arg), c.column)
			assert.Equal(t, c.native, stored(t, native["pqwire/auto"], c.column, pq.CopyIn("t"), arg), c.column)
		}
	}
	for _, db := range []*sql.DB{theirs, ours["pq/oneshot"]} {
		assert.Equal(t, refused, stored(t, db, "bytea NOT NULL", pq.CopyIn("t"), nil))
		assert.Equal(t, refused, stored(t, db, "bytea NOT NULL", "INSERT INTO t VALUES ($1)", []byte(nil)))
	}
}

func TestCopyOfBytesNeedsNoAccessToPgType(t *testing.T) {
	pgtest.SQL(t, `CREATE ROLE no_types; REVOKE SELECT ON pg_type FROM PUBLIC`)
	t.Cleanup(func() { pgtest.SQL(t, `GRANT SELECT ON pg_type TO PUBLIC; DROP ROLE no_types`) })
	theirs, ours, _ := openPQ(t, "role=no_types")
	for _, db := range []*sql.DB{theirs, ours["pq/oneshot"]} {
		require.Equal(t, refused, affected(db, "SELECT FROM pg_type"))
		assert.Equal(t, `string \x61`, stored(t, db, "bytea NOT NULL", pq.CopyIn("t"), []byte("a")))
	}
}

func TestBinaryParametersTakeEveryTypesBinaryForm(t *testing.T) {
	connector, err := pq.NewConnector(pgtest.DSN(t) + " binary_parameters=yes")
	require.NoError(t, err)
	db := sql.OpenDB(connector)
	defer db.Close()
	theirs, err := sql.Open("postgres", pgtest.DSN(t)+" binary_parameters=yes")
	require.NoError(t, err)
	defer theirs.Close()
	ours := map[string]*sql.DB{"pq": db}
	for name, inputs := range samples {
		var send string
		require.NoError(t, theirs.QueryRow(`SELECT typsend FROM pg_type WHERE typname = $1`, name).Scan(&send))
		if send == "-" || name == "refcursor" { // which borrows a function that SQL cannot call with it
			continue
		}
		query := fmt.Sprintf("SELECT $1::%q::text", name)
		for input := range strings.SplitSeq(inputs, "|") {
			var raw []byte
			require.NoError(t, theirs.QueryRow(fmt.Sprintf("SELECT %s($1::%q)", send, name), input).Scan(&raw))
			agree(t, ours, read(theirs.QueryRow(query, raw)), query, raw)
			if name != "bytea" { // the text keeps working, which it does not in lib/pq
				agree(t, ours, read(theirs.QueryRow(query, input)), query, []byte(input))
			}
		}
	}
	one := []byte{0, 0, 0, 1}
	for _, arg := range []any{[]byte("ABCD"), namedBytes(one), &one, sql.Null[[]byte]{V: one, Valid: true}} {
		want := read(theirs.QueryRow("SELECT $1::int4", arg))
		require.NotEqual(t, refused, want)
		agree(t, ours, want, "SELECT $1::int4", arg)
	}
	agree(t, ours, "int64 1234", "SELECT $1::int4", []byte("1234"))
	agree(t, ours, "string true", "SELECT $1::jsonb::text", []byte("true"))
	assert.Equal(t, "string true", stored(t, db, "jsonb", pq.CopyIn("t"), []byte("true")))
	assert.Equal(t, `string \x00000001`, stored(t, db, "bytea", pq.CopyIn("t"), one))
	_, unset := open(t, "")
	agree(t, unset, refused, "SELECT $1::int4", one)
}

func TestDurationIsNanosecondsToOtherTypes(t *testing.T) {
	theirs, ours, native := openPQ(t, "")
	pgtest.SQL(t, `CREATE TYPE nanos AS ENUM ('1000000000'); CREATE DOMAIN span AS interval`)
	t.Cleanup(func() { pgtest.SQL(t, `DROP TYPE nanos; DROP DOMAIN span`) })
	second := time.Second
	for _, arg := range []any{second, &second, sql.Null[time.Duration]{V: second, Valid: true}} {
		for _, target := range []string{"nanos", "name", "information_schema.cardinal_number"} {
			query := "SELECT $1::" + target + "::text"
			require.Equal(t, "string 1000000000", read(theirs.QueryRow(query, arg)))
			agree(t, ours, "string 1000000000", query, arg)
			assert.Equal(t, "string 1000000000", stored(t, ours["pq/oneshot"], target, pq.CopyIn("t"), arg))
		}
		agree(t, ours, "string 00:00:01", "SELECT $1::span::text", arg)
		agree(t, native, refused, "SELECT $1::nanos::text", arg)
	}
}

type lineCopier interface {
	CopyData(ctx context.Context, line string) (driver.Result, error)
}

// copyLines loads strings by CopyData and slices by Exec, calls functions, and tells
// what came of it.
func copyLines(t *testing.T, open func(string) (driver.Conn, error), options string, steps ...any) string {
	c, err := open(pgtest.DSN(t))
	require.NoError(t, err)
	defer c.Close()
	_, err = c.(driver.ConnBeginTx).BeginTx(t.Context(), driver.TxOptions{})
	require.NoError(t, err)
	_, err = c.(driver.ExecerContext).ExecContext(t.Context(), "CREATE TEMP TABLE t (n int, s text)", nil)
	require.NoError(t, err)
	stmt, err := c.Prepare("COPY t FROM STDIN " + options)
	require.NoError(t, err)
	defer stmt.Close()
	var result driver.Result
	for _, step := range append(steps, []driver.Value{}) {
		switch step := step.(type) {
		case string:
			result, err = stmt.(lineCopier).CopyData(t.Context(), step)
		case []driver.Value:
			result, err = stmt.Exec(step) //nolint:staticcheck // lib/pq's statement has no ExecContext
		case func(driver.Conn):
			step(c)
		}
		if err != nil {
			return refused
		}
	}
	_, err = stmt.(lineCopier).CopyData(t.Context(), "9\tlate")
	require.Error(t, err)
	rows, err := c.(driver.QueryerContext).QueryContext(t.Context(), "SELECT array_agg(t)::text FROM t", nil)
	require.NoError(t, err)
	defer rows.Close()
	row := make([]driver.Value, 1)
	require.NoError(t, rows.Next(row))
	return fmt.Sprint(result, row)
}

func TestCopyDataLoadsRawLines(t *testing.T) {
	for _, c := range []struct {
		options string
		steps   []any
		fails   bool
	}{
		{"", []any{"1\ta\\tb", "2\t\\N\n3\tc", `\.`}, false},
		{"", []any{[]driver.Value{int64(1), "a"}, "2\tb", []driver.Value{int64(3), "c"}}, false},
		{"", []any{"1\t" + strings.Repeat("a", 300_000), "2\tb"}, false},
		{"CSV", []any{`1,"a`, `b"`, "2,"}, false},
		{"(FORMAT csv, HEADER, DELIMITER ';')", []any{"n;s", "1;a"}, false},
		{"(ENCODING 'LATIN1')", []any{"1\t\xe9"}, false},
		{"", []any{"x\ta"}, true},
	} {
		want := copyLines(t, libpq.Open, c.options, c.steps...)
		require.Equal(t, c.fails, want == refused, c.options)
		assert.Equal(t, want, copyLines(t, pq.Open, c.options, c.steps...), c.options)
	}

	// A statement splits the load in two, and the second part must not lose a row as its header.
	interrupt := func(c driver.Conn) {
		_, err := c.(driver.ExecerContext).ExecContext(t.Context(), "SELECT 1", nil)
		require.NoError(t, err)
	}
	assert.Equal(t, `2 [{"(1,a)","(2,b)"}]`, copyLines(t, pq.Open, "CSV", "1,a", interrupt, "2,b"))
	assert.Equal(t, refused, copyLines(t, pq.Open, "CSV HEADER", "n,s", "1,a", interrupt, "2,b"))
	assert.Equal(t, refused, copyLines(t, pq.Open, "CSV HEADER", []driver.Value{int64(1), "a"}))
}

func TestRefusedCallsKeepTheConnection(t *testing.T) {
	theirs, ours, _ := openPQ(t, "")
	db := ours["pq/oneshot"]
	_, err := db.Exec("CREATE TEMP TABLE t (n int)")
	require.NoError(t, err)
	for _, c := range []struct {
		query string
		args  []any
	}{
		{"SELECT $1::int", nil}, {"SELECT $1::int", []any{1, 2}}, {"SELECT $1::int, $2::int", []any{1}}, {"COPY nosuch TO STDOUT", nil},
	} {
		_, want := theirs.Exec(c.query, c.args...)
		_, got := db.Exec(c.query, c.args...)
		require.Error(t, want)
		require.Error(t, got)
		if server := libpq.As(want); server != nil {
			assert.EqualError(t, got, server.Error())
		} else {
			assert.Nil(t, pq.As(got), c.query)
		}
	}
	for _, query := range []string{"COPY t TO STDOUT", "COPY t FROM STDIN"} {
		_, err = db.Exec(query)
		require.Error(t, err)
	}
	assert.Equal(t, "int64 0", read(db.QueryRow("SELECT count(*) FROM t")))
}
