package conn_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/protocol"
)

func TestEverydayValuesReadTheSameOnEveryRun(t *testing.T) {
	moment := time.Date(2024, 2, 29, 12, 30, 45, 123456000, time.UTC)
	const uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		for range 4 { // one-shot, being named, named
			var (
				i                      int64
				f                      float64
				b                      bool
				text, number, id, json string
				raw                    []byte
				at, day                time.Time
				null                   *int
			)
			require.NoError(t, c.QueryRow(t.Context(),
				"SELECT $1::int8, $2::float8, $3::bool, $4::text, $5::numeric, $6::uuid, $7::jsonb, $8::bytea, $9::timestamptz, $10::date, $11::int",
				int64(-1<<63), 0.1, true, `é\`, "12345678901234567890.10", uuid, []byte(`{"a": "\n"}`), []byte{0, '\\', 255}, moment, moment, nil,
			).Scan(&i, &f, &b, &text, &number, &id, &json, &raw, &at, &day, &null))
			assert.Equal(t,
				[]any{int64(-1 << 63), 0.1, true, `é\`, "12345678901234567890.10", uuid, `{"a": "\n"}`, []byte{0, '\\', 255}, moment, "2024-02-29", (*int)(nil)},
				[]any{i, f, b, text, number, id, json, raw, at.UTC(), day.Format(time.DateOnly), null})
		}
	})
}

func TestEmptyIsNotNull(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		assert.True(t, value[bool](t, c, "SELECT $1::text = '' AND $2::bytea = '' AND $3::bytea IS NULL", "", []byte{}, []byte(nil)))
	})
}

func TestExecReturnsTheLastTag(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	assert.Equal(t, conn.CommandTag("INSERT 0 3"), run(t, c, "CREATE TABLE t (n int); INSERT INTO t VALUES (1), (2), (3)"))
	assert.EqualValues(t, 2, run(t, c, "UPDATE t SET n = 0 WHERE n > $1 RETURNING n", 1).RowsAffected())
	assert.Zero(t, run(t, c, "DROP TABLE t").RowsAffected())
	assert.Empty(t, run(t, c, " -- nothing"))
}

func TestScriptGivesEachResultSet(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	rows, err := c.Query(t.Context(), "SET application_name = x; SELECT 1 AS a UNION SELECT 2 ORDER BY 1; SELECT WHERE false; SELECT generate_series(1, 9); RESET ALL; SELECT 'z' AS b")
	require.NoError(t, err)
	assert.Equal(t, "a", rows.Columns()[0].Name)
	assert.Equal(t, []int{1, 2}, column[int](t, rows))
	require.True(t, rows.NextResultSet())
	assert.Empty(t, rows.Columns())
	require.True(t, rows.NextResultSet())
	require.True(t, rows.Next())
	require.True(t, rows.NextResultSet(), "skips the unread rows")
	assert.Equal(t, []string{"z"}, column[string](t, rows))
	assert.False(t, rows.NextResultSet())
	assert.Equal(t, conn.CommandTag("SELECT 1"), rows.CommandTag())
	require.NoError(t, rows.Close())
}

func TestErrorAfterTheRowsIsReported(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, "CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO t VALUES (1)")
		const insert = "INSERT INTO t VALUES ($1) RETURNING n"
		_, err := c.Exec(t.Context(), insert, 1)
		requireState(t, err, "23505")
		requireState(t, c.QueryRow(t.Context(), insert, 1).Scan(new(int)), "23505")
		rows, err := c.Query(t.Context(), insert, 1)
		require.NoError(t, err)
		requireState(t, rows.Close(), "23505")
		requireState(t, rows.Err(), "23505")
		requireUsable(t, c)
	})
}

func TestQueryRowDoesNotHoldTheConnection(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	small := c.QueryRow(t.Context(), "SELECT 'first'")
	large := c.QueryRow(t.Context(), "SELECT repeat('x', 40000)")
	none := c.QueryRow(t.Context(), "SELECT 1 WHERE false")
	run(t, c, "SELECT repeat('y', 40000) FROM generate_series(1, 9)")
	var raw sql.RawBytes
	var s string
	require.NoError(t, small.Scan(&raw))
	require.NoError(t, large.Scan(&s))
	assert.Equal(t, strings.Repeat("x", 40000), s)
	requireUsable(t, c)
	assert.Equal(t, "first", string(raw))
	require.ErrorIs(t, none.Scan(&s), conn.ErrNoRows)
	require.ErrorContains(t, small.Scan(&s), "scanned already")
}

func TestBadInputIsRefusedBeforeItIsSent(t *testing.T) {
	many := make([]any, 65536)
	cases := []struct {
		sql  string
		args []any
		want string
	}{
		{"SELECT 'a\x00b'", nil, "zero byte"},
		{"SELECT 1; SELECT 'a\x00b'", nil, "zero byte"},
		{"SELECT $1::bytea, 'a\x00b'", []any{[]byte{0}}, "zero byte"},
		{"SELECT $1::int, $2::int", []any{1}, "has 2 parameters"},
		{"SELECT $1::int", nil, "has 1 parameters"},
		{"SELECT '$1' -- $2", []any{1}, "has 0 parameters"},
		{"SELECT $65536", many, "allows 65535"},
		{"SELECT $1::int", []any{make(chan int)}, "argument $1"},
		{"SELECT $1::text", []any{"a\x00b"}, "argument $1"},
		{"COPY pg_class TO STDOUT", nil, "pgcopy.To"},
		{"SELECT 1; copy t (a) from /* here */ stdin", nil, "pgcopy.From"},
	}
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		for _, tc := range cases {
			tx, err := c.Begin(t.Context())
			require.NoError(t, err)
			_, err = tx.Exec(t.Context(), tc.sql, tc.args...)
			require.ErrorContains(t, err, tc.want)
			assert.True(t, conn.SafeToRetry(err), "%v", err)
			requireUsable(t, c)
			require.NoError(t, tx.Commit(t.Context()), "%q must not fail the transaction", tc.sql)
		}
	})
}

func TestLargestArgumentCountWorks(t *testing.T) {
	args, placeholders := make([]any, 65535), make([]string, 65535)
	for i := range args {
		args[i], placeholders[i] = i, fmt.Sprintf("$%d", i+1)
	}
	sql := "SELECT (ARRAY[" + strings.Join(placeholders, ",") + "])[65535]"
	assert.Equal(t, "65534", value[string](t, open(t, pgtest.DSN(t)), sql, args...))
}

func TestOversizedMessageIsRefused(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	_, err := c.Exec(t.Context(), "SELECT $1::bytea", make([]byte, 1<<30))
	require.ErrorIs(t, err, protocol.ErrTooLarge)
	requireUsable(t, c)
}

func TestWrongScanDestinationKeepsTheRows(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	rows, err := c.Query(t.Context(), "SELECT 'x' AS letter UNION ALL SELECT 'y'")
	require.NoError(t, err)
	var s string
	require.ErrorContains(t, rows.Scan(&s), "call Next first")
	require.True(t, rows.Next())
	require.ErrorContains(t, rows.Scan(new(int)), `column 1 ("letter")`)
	require.Error(t, rows.Scan(s))
	require.ErrorContains(t, rows.Scan(&s, &s), "1 columns")
	assert.Equal(t, [][]byte{[]byte("x")}, rows.RawValues())
	assert.Equal(t, []string{"y"}, column[string](t, rows))
	requireUsable(t, c)
}

type valuerFunc func() (driver.Value, error)

func (f valuerFunc) Value() (driver.Value, error) { return f() }

func TestPanickingValuerLeavesTheConnectionUsable(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	bug := valuerFunc(func() (driver.Value, error) { panic("bug") })
	// Inside an sql.Null, it is called only once the connection is in use.
	for _, arg := range []any{bug, sql.Null[valuerFunc]{V: bug, Valid: true}} {
		assert.Panics(t, func() { _, _ = c.Exec(t.Context(), "SELECT $1::bytea, $2::int", []byte{0}, arg) })
		requireUsable(t, c)
	}
}

func TestValuerIsCalledOnce(t *testing.T) {
	drainable := func() valuerFunc {
		source := strings.NewReader("\x00\\")
		return func() (driver.Value, error) { return io.ReadAll(source) }
	}
	const length = "SELECT length($1::bytea)" // bytes like these are encoded again once the type is known
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, "CREATE FUNCTION wipe() RETURNS void LANGUAGE plpgsql AS $$BEGIN DEALLOCATE ALL; END$$")
		for range 3 {
			assert.Equal(t, 2, value[int](t, c, length, drainable()))
		}
		run(t, c, "SELECT wipe()")
		args := []any{drainable()}
		assert.Equal(t, 2, value[int](t, c, length, args...), "across the retry of a stale statement")
		assert.IsType(t, valuerFunc(nil), args[0], "the caller's slice was written to")

		run(t, c, "BEGIN")
		portal, err := c.OpenPortal(t.Context(), length, drainable())
		require.NoError(t, err)
		rows, err := portal.Fetch(t.Context(), 9)
		require.NoError(t, err)
		assert.Equal(t, []int{2}, column[int](t, rows))
	})
}

func TestSecondGoroutineIsRefused(t *testing.T) {
	config, err := conn.ParseConfig(pgtest.DSN(t))
	require.NoError(t, err)
	inside, leave := make(chan struct{}), make(chan struct{})
	config.OnNotice = func(*conn.Notice) { close(inside); <-leave }
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer c.Close()

	first := make(chan error)
	go func() {
		_, err := c.Exec(context.Background(), "DO $$BEGIN RAISE NOTICE 'here'; END$$")
		first <- err
	}()
	<-inside
	_, err = c.Exec(t.Context(), "SELECT 1")
	close(leave)
	require.ErrorIs(t, err, conn.ErrBusy)
	require.NoError(t, <-first)
	requireUsable(t, c)
}

func TestRacingGoroutinesGetTheirOwnAnswerOrErrBusy(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			for i := range 500 {
				want := g*1000 + i
				rows, err := c.Query(context.Background(), "SELECT $1::int FROM generate_series(1, 3)", want)
				if err != nil {
					assert.ErrorIs(t, err, conn.ErrBusy)
					continue
				}
				assert.Equal(t, []int{want, want, want}, column[int](t, rows))
			}
		})
	}
	wg.Wait()
	requireUsable(t, c)
}

func TestClosedConnectionRefusesCalls(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	rows, err := c.Query(t.Context(), "SELECT generate_series(1, 1000000)")
	require.NoError(t, err)
	require.NoError(t, c.Close())
	require.NoError(t, c.Close())
	assert.True(t, c.IsClosed())
	require.ErrorIs(t, rows.Close(), conn.ErrClosed)
	err = c.Ping(t.Context())
	require.ErrorIs(t, err, conn.ErrClosed)
	assert.True(t, conn.SafeToRetry(err))
}
