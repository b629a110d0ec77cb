package pqwire_test

import (
	"database/sql"
	"database/sql/driver"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/types"
)

// onNativeRoutes is onEachRoute without package pq, which has lib/pq's ways with arguments.
func onNativeRoutes(t *testing.T, test func(t *testing.T, do route, other *conn.Conn), except ...string) {
	t.Parallel()
	for name, start := range routes {
		if strings.HasPrefix(name, "pq") || slices.Contains(except, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn, other := quickSchema(t)
			test(t, start(t, dsn), other)
		})
	}
}

// takesNoNames is the route that prepares a text only as it is written.
const takesNoNames = "pipeline prepared"

// A counter is a Valuer that gives 1 the first time, then 2.
type counter struct{ calls int64 }

func (c *counter) Value() (driver.Value, error) { c.calls++; return c.calls, nil }

func TestNamesBindOnEveryRoute(t *testing.T) {
	type Audit struct{ Note *string }
	type order struct {
		*Audit
		UserID int
		Labels []string `db:"tags"`
	}
	onNativeRoutes(t, func(t *testing.T, do route, other *conn.Conn) {
		execNative(t, other, "CREATE TABLE t (user_id int, tags text[], note text); INSERT INTO t VALUES (1, '{a,b}'), (2, '{a}')")
		const query = `SELECT '@x' || sum(user_id) || coalesce(@note, '-') FROM t /* @y */
			WHERE user_id = @user_id AND tags @> @tags AND @user_id > 0 AND tags NOT IN ('{}') AND 'a' LIKE 'a' ESCAPE '\' AND @user_id < 9`
		for range 3 {
			for _, args := range [][]any{
				{conn.Args{"user_id": 2, "tags": []string{"a"}, "note": nil, "unused": make(chan int)}},
				{conn.Fields(order{UserID: 2, Labels: []string{"a"}})},
				{conn.Fields(&order{Audit: &Audit{}, UserID: 2, Labels: []string{}})},
				{sql.Named("tags", []string{"a"}), sql.Named("note", nil), sql.Named("user_id", 2)},
			} {
				var got string
				require.NoError(t, do(&got, query, args...))
				require.Equal(t, "@x2-", got)
			}
		}

		used, unused, got := new(counter), new(counter), 0
		require.NoError(t, do(&got, "SELECT @n::int + @n", conn.Args{"n": used, "m": unused}))
		assert.Equal(t, []int64{2, 1, 0}, []int64{int64(got), used.calls, unused.calls})
	}, takesNoNames)
}

func TestBadNamedArgumentsAreExplained(t *testing.T) {
	onNativeRoutes(t, func(t *testing.T, do route, _ *conn.Conn) {
		const query = "SELECT @a::int, @b::int"
		for want, args := range map[string][]any{
			`argument @b: conn.Args has no key "b"`:               {conn.Args{"a": 1}},
			`argument @b: no value has this name: add sql.Named(`: {sql.Named("a", 1)},
			"argument @b: struct { A int } has no such field":     {conn.Fields(struct{ A int }{})},
			"conn.Fields needs a struct":                          {conn.Fields((*struct{ A int })(nil))},
			"argument @b: cannot encode chan int":                 {conn.Args{"a": 1, "b": make(chan int)}},
			"argument @a is given twice":                          {sql.Named("a", 1), sql.Named("a", 2)},
			"argument 2 of 2 is int: pass one conn.Args":          {sql.Named("a", 1), 2},
			"argument $2: conn.Args binds by name":                {1, conn.Args{"b": 2}},
		} {
			assert.ErrorContains(t, do(nil, query, args...), want)
		}
		assert.ErrorContains(t, do(nil, "SELECT $1::int", conn.Args{"a": 1}), "the SQL has parameters such as $1")
		require.NoError(t, do(nil, query, conn.Args{"a": 1, "b": 2}))
	}, takesNoNames)
}

func TestWithoutNamesAnAtSignIsAnOperator(t *testing.T) {
	onNativeRoutes(t, func(t *testing.T, do route, _ *conn.Conn) {
		var got int
		require.NoError(t, do(&got, "SELECT @x FROM (SELECT -3 AS x) t"))
		assert.Equal(t, 3, got)
		require.NoError(t, do(&got, "SELECT (@x) + $1 FROM (SELECT -3 AS x) t", 1))
		assert.Equal(t, 4, got)
	})
}

func TestPrepareFallsBackToTheOperatorInATransaction(t *testing.T) {
	t.Parallel()
	_, c := quickSchema(t)
	tx, err := c.Begin(t.Context())
	require.NoError(t, err)
	stmt, err := c.Prepare(t.Context(), "SELECT (@x) + (@x) FROM (SELECT -3 AS x) t") // $1 + $1 has no type
	require.NoError(t, err)
	var got int
	require.NoError(t, stmt.QueryRow(t.Context()).Scan(&got))
	assert.Equal(t, 6, got)
	stmt, err = c.Prepare(t.Context(), "SELECT @x::int8")
	require.NoError(t, err)
	assert.Equal(t, []types.OID{types.Int8OID}, stmt.Description().Params)
	require.NoError(t, tx.Commit(t.Context()))

	_, err = c.Prepare(t.Context(), "SELECT @x::int FROM nowhere")
	assert.ErrorContains(t, err, "nowhere")
}

func TestNamesFollowTheSessionsStringSyntax(t *testing.T) {
	t.Parallel()
	dsn, _ := quickSchema(t)
	for name, start := range routes {
		if name == "pool" || name == "batch" || name == "prepared" {
			n, got := new(counter), ""
			require.NoError(t, start(t, dsn+" standard_conforming_strings=off")(&got, `SELECT 'it\'s @a ' || @b::int`, conn.Args{"b": n}), name)
			assert.Equal(t, "it's @a 1", got, name)
		}
	}
}

func TestNamesBindInAPortalAndInAReusedBatch(t *testing.T) {
	t.Parallel()
	_, c := quickSchema(t)
	execNative(t, c, "BEGIN")
	portal, err := c.OpenPortal(t.Context(), "SELECT generate_series(@from::int, @to)", conn.Args{"from": 4, "to": 9})
	require.NoError(t, err)
	rows, err := portal.Fetch(t.Context(), 1)
	require.NoError(t, err)
	var got int
	require.True(t, rows.Next())
	require.NoError(t, rows.Scan(&got))
	require.NoError(t, rows.Close())
	assert.Equal(t, 4, got)

	var b pipeline.Batch
	b.Add("SELECT @n::int", conn.Args{"n": new(counter)})
	for want := 1; want <= 2; want++ {
		require.NoError(t, b.Query(t.Context(), c, func(_ int, r *pipeline.Result) error { return scanResult(r, &got) }))
		assert.Equal(t, want, got)
	}
}

func TestSharedStatementsTakeNamesEncodersAndFormats(t *testing.T) {
	t.Parallel()
	dsn, _ := quickSchema(t)
	p := poolOfOne(t, dsn, true)
	for round := 0; round < 200 && p.Stats().Shared < 20; round++ {
		var wg sync.WaitGroup
		for i := range 16 {
			wg.Go(func() {
				rows, err := p.Query(t.Context(), "SELECT @a::int4 + @b", conn.Args{"a": ownInt(i), "b": 1}, integersInBinary)
				if assert.NoError(t, err) && assert.True(t, rows.Next()) {
					assert.Equal(t, [][]byte{{0, 0, 0, byte(i + 1)}}, rows.RawValues())
					assert.NoError(t, rows.Close())
				}
			})
		}
		wg.Wait()
	}
	assert.GreaterOrEqual(t, p.Stats().Shared, int64(20))
}

func TestPrepareTakesTheAbsoluteValueOperator(t *testing.T) {
	t.Parallel()
	const setup = "CREATE TABLE t (x int); INSERT INTO t VALUES (-3)"
	t.Run("description", func(t *testing.T) {
		t.Parallel()
		c, _ := withSetUp(t, setup)
		stmt, err := c.Prepare(t.Context(), "SELECT @x AS size FROM t")
		require.NoError(t, err)
		assert.Empty(t, stmt.Description().Params)
		assert.Equal(t, types.Int4OID, stmt.Description().Columns[0].TypeOID)
	})
	t.Run("pipeline", func(t *testing.T) {
		t.Parallel()
		c, _ := withSetUp(t, setup)
		p, err := pipeline.Start(t.Context(), c)
		require.NoError(t, err)
		defer p.Close()
		stmt, err := p.Prepare("SELECT @t.x FROM t")
		require.NoError(t, err)
		require.NoError(t, p.QueryPrepared(stmt))
		require.NoError(t, p.Sync())
		for p.Next() {
			_, err := p.Result().Finish()
			assert.NoError(t, err)
		}
	})
}

func TestTwoOpenStatementsCannotShareAName(t *testing.T) {
	t.Parallel()
	c, _ := withSetUp(t, "SELECT")
	ctx, named := t.Context(), conn.PrepareOptions{Name: "get"}
	first, err := c.PrepareWith(ctx, "SELECT 1", named)
	require.NoError(t, err)
	execNative(t, c, "DEALLOCATE get")
	_, err = c.PrepareWith(ctx, "SELECT 2", named)
	require.ErrorContains(t, err, `an open statement has the name "get"`)
	require.NoError(t, first.Close())
	second, err := c.PrepareWith(ctx, "SELECT 2", named)
	require.NoError(t, err)
	n, err := conn.One[int](second.Query(ctx))
	require.NoError(t, err)
	assert.Equal(t, 2, n)
}
