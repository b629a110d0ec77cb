package pqwire_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/sqlstate"
	"github.com/pqwire/pqwire/types"
)

// readEachWay reads one value by QueryRow and by Query, in and outside a transaction.
func readEachWay[T any](t *testing.T, c *conn.Conn, query string, check func(T, error)) {
	t.Helper()
	read := func(q conn.Querier) {
		var got T
		err := q.QueryRow(t.Context(), query).Scan(&got)
		check(got, err)
		check(conn.One[T](q.Query(t.Context(), query)))
	}
	tx := must(c.Begin(t.Context()))
	read(tx)
	require.NoError(t, tx.Commit(t.Context()))
	read(c)
}

func TestACompositeIsNotReadIntoFieldsThatAreTaggedForOthers(t *testing.T) {
	t.Parallel()
	c, other := connAfter(t, `CREATE TABLE transfers (payer text, payee text); INSERT INTO transfers VALUES ('ann', 'bob');
		CREATE TYPE day AS (transfers transfers[])`)
	type right struct {
		From string `db:"payer"`
		To   string `db:"payee"`
	}
	type swapped struct {
		To   string `db:"payee"`
		From string `db:"payer"`
	}
	const one, nested = "SELECT t FROM transfers t", "SELECT row(array_agg(t))::day FROM transfers t"
	readEachWay(t, c, one, func(got right, err error) {
		require.NoError(t, err)
		assert.Equal(t, right{"ann", "bob"}, got)
	})
	readEachWay(t, c, one, func(_ swapped, err error) { assert.ErrorContains(t, err, "same order") })
	readEachWay(t, c, nested, func(_ struct{ All []*swapped }, err error) { assert.ErrorContains(t, err, "same order") })

	batch := routes["batch"](t, pgtest.DSN(t)+" search_path="+textOf(t, c, "SHOW search_path"))
	var inOrder right
	require.NoError(t, batch(&inOrder, one))
	assert.Equal(t, right{"ann", "bob"}, inOrder)
	require.NoError(t, batch(new(right), "SELECT row(payer, payee) FROM transfers"))

	execNative(t, other, "ALTER TABLE transfers DROP payer, ADD payer text DEFAULT 'ann'")
	readEachWay(t, c, one, func(_ right, err error) { assert.ErrorContains(t, err, "same order") })
}

func comesBack[T any](fieldType string, v T) func(*testing.T) {
	return func(t *testing.T) {
		t.Parallel()
		c, other := connAfter(t, "CREATE TYPE box1 AS (v "+fieldType+"); CREATE TYPE crate AS (boxes box1[]); CREATE TABLE t (v "+fieldType+")")
		execNative(t, other, "INSERT INTO t VALUES ($1)", v)
		type box struct{ V T }
		for _, output := range []string{"hex", "escape"} {
			execNative(t, c, "SET bytea_output = "+output)
			readEachWay(t, c, "SELECT row(v)::box1 FROM t", func(got box, err error) {
				require.NoError(t, err)
				assert.Equal(t, v, got.V)
			})
			readEachWay(t, c, "SELECT row(ARRAY[row(v)::box1])::crate FROM t", func(got struct{ Boxes []box }, err error) {
				require.NoError(t, err)
				assert.Equal(t, []box{{v}}, got.Boxes)
			})
		}
	}
}

func TestAFieldComesBackAsItWasWritten(t *testing.T) {
	t.Parallel()
	t.Run("json in bytes", comesBack("jsonb", []byte(`{"path": "C:\\new"}`)))
	t.Run("text in bytes", comesBack("text", []byte(`\x41`)))
	t.Run("text in a string", comesBack("text", `\x41`))
	t.Run("bytea in a string", comesBack("bytea", "abc\\\x01"))
	t.Run("bytea in a null string", comesBack("bytea", sql.NullString{String: "abc", Valid: true}))
	t.Run("bytea in an array of bytes", comesBack("bytea", [2]byte{0, 1}))
	t.Run("list of text in bytes", comesBack("text[]", [][]byte{[]byte(`\x41`)}))
	t.Run("list of bytea in strings", comesBack("bytea[]", []string{"abc"}))
	t.Run("int8 in a duration", comesBack("int8", 5*time.Microsecond))
	t.Run("json list of strings", comesBack("jsonb", []string{`a\`}))
	t.Run("text in any", comesBack("text", any(`\7`)))
}

func TestAStringRefusesWhatMayBeByteaInARecord(t *testing.T) {
	t.Parallel()
	c := connectNative(t, pgtest.DSN(t))
	readEachWay(t, c, "SELECT row('abc'::bytea)", func(_ struct{ V *string }, err error) { assert.ErrorContains(t, err, "may be text or bytea") })
	var text string
	require.NoError(t, c.QueryRow(t.Context(), `SELECT row('\x41'::text)`).Scan(types.Composite{&text}))
	assert.Equal(t, `\x41`, text)
}

func TestRowsGoOnAfterTheirTypeIsDescribed(t *testing.T) {
	t.Parallel()
	c, _ := connAfter(t, "CREATE TYPE item AS (n int, name text)")
	type item struct {
		N    int `db:"n"`
		Name string
	}
	const query = "SELECT (i, repeat('x', 100) || 1 / (i - $1))::item FROM generate_series(1, 5000) i"
	items, err := conn.Collect[item](c.Query(t.Context(), query, 0))
	require.NoError(t, err)
	require.Len(t, items, 5000)
	for i := range items {
		require.Equal(t, i+1, items[i].N)
	}
	execNative(t, c, "BEGIN")
	_, err = conn.Collect[item](c.Query(t.Context(), query, 4000))
	assert.Equal(t, sqlstate.DivisionByZero, sqlstate.Of(err))
}

func TestOnlyAValueThatNeedsItsTypeDescribedPaysForIt(t *testing.T) {
	t.Parallel()
	dsn, other := quickSchema(t)
	execNative(t, other, customerTypes)
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	c := connectNative(t, proxy.DSN(dsn))
	proxy.ResetStats()
	assert.Equal(t, "sad", textOf(t, c, "SELECT 'sad'::mood"))
	assert.Equal(t, []address{{Street: "a b"}}, must(conn.One[[]address](c.Query(t.Context(), "SELECT ARRAY[('a b', NULL)::address]"))))
	assert.Equal(t, 2, proxy.Stats().RoundTrips)
}

func TestAMapHasSlicesForArraysOfUserTypes(t *testing.T) {
	t.Parallel()
	c, _ := connAfter(t, "CREATE TYPE mood AS ENUM ('sad', 'so so', '{sad}'); CREATE DOMAIN age AS int; CREATE TYPE pair AS (a int, b int)")
	const query = `SELECT '{sad,"so so",NULL}'::mood[] AS moods, '{sad}'::mood AS mood, '{}'::mood[] AS none,
		'{{1},{2}}'::age[] AS ages, ARRAY[(1, 2)::pair] AS pairs`
	want := conn.Map{
		"moods": []any{"sad", "so so", nil}, "mood": "{sad}", "none": []any{},
		"ages": []any{[]any{int64(1)}, []any{int64(2)}}, "pairs": []any{"(1,2)"},
	}
	execNative(t, c, "BEGIN")
	for range 3 {
		assert.Equal(t, want, must(conn.One[conn.Map](c.Query(t.Context(), query))))
	}
	assert.Equal(t, "COMMIT", string(must(c.Exec(t.Context(), "COMMIT"))))
}

func TestAnErrorTellsWhichCompositeItIsAbout(t *testing.T) {
	t.Parallel()
	c, _ := connAfter(t, "CREATE TYPE address AS (street text, zip int)")
	assert.ErrorContains(t, errOf(c.Exec(t.Context(), "SELECT $1::address[]", []address{{Street: "\x00"}})), `as an array of the composite ("street", "zip")`)
}

func TestATransactionSurvivesARefusalToDescribeAResult(t *testing.T) {
	t.Parallel()
	c, other := connAfter(t, "CREATE TYPE mood AS ENUM ('sad')")
	execNative(t, c, "BEGIN")
	rows, err := c.Query(t.Context(), "SELECT '{sad}'::mood[] AS moods")
	execNative(t, other, "DROP TYPE mood")
	assert.Equal(t, "1", textOf(t, c, "SELECT count(*) FROM pg_type WHERE oid = 23")) // takes a lock, so the session sees the drop
	assert.Equal(t, conn.Map{"moods": "{sad}"}, must(conn.One[conn.Map](rows, err)))
	assert.Equal(t, "COMMIT", string(must(c.Exec(t.Context(), "COMMIT"))))
}
