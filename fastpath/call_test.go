package fastpath_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/types"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var (
	background = context.Background()
	divide     = fastpath.BySignature("int4div(int, int)")
	concat     = fastpath.BySignature("textcat(text, text)")
)

// scaled returns short under -short, and otherwise full.
func scaled[T any](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}

// bothWays runs a test over fastpath and over SQL, each in a schema of its own.
func bothWays(t *testing.T, test func(t *testing.T, dsn string)) {
	t.Helper()
	for _, setting := range []string{"fastpath=on", "fastpath=off"} {
		t.Run(setting, func(t *testing.T) {
			// On a loaded machine, the default grace period can run out.
			test(t, pgtest.Schema(t)+" cancel_grace_period=20s "+setting)
		})
	}
}

func connect(t *testing.T, dsn string) *conn.Conn {
	t.Helper()
	c, err := conn.Connect(background, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func connectByProxy(t *testing.T, dsn string) (*conn.Conn, *netfault.Proxy) {
	t.Helper()
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	return connect(t, proxy.DSN(dsn)), proxy
}

func exec(t *testing.T, c *conn.Conn, sql string) {
	t.Helper()
	_, err := c.Exec(background, sql)
	require.NoError(t, err)
}

func ask[T any](t *testing.T, c *conn.Conn, sql string, args ...any) (answer T) {
	t.Helper()
	require.NoError(t, c.QueryRow(background, sql, args...).Scan(&answer))
	return answer
}

func get[T any](t *testing.T, c *conn.Conn, f fastpath.Func, args ...any) T {
	t.Helper()
	result, err := fastpath.Get[T](background, c, f, args...)
	require.NoError(t, err)
	return result
}

// own names a function in the test's schema, which @ stands for.
func own(t *testing.T, c *conn.Conn, signature string) fastpath.Func {
	t.Helper()
	return fastpath.BySignature(strings.ReplaceAll(signature, "@", ask[string](t, c, "SELECT current_schema()")))
}

func requireCode(t *testing.T, err error, code string) {
	t.Helper()
	var e *conn.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, code, e.Code, "%v", err)
}

func TestRawValuesGoAsTheyAre(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		byOID := fastpath.ByOID(ask[uint32](t, c, "SELECT 'int4div'::regproc::oid"))
		for _, f := range []fastpath.Func{byOID, divide} {
			for _, want := range []fastpath.Value{fastpath.Text("42"), fastpath.Binary([]byte{0, 0, 0, 42})} {
				got := fastpath.Value{Format: want.Format}
				require.NoError(t, fastpath.Do(background, c, f, &got, fastpath.Text("84"), fastpath.Binary([]byte{0, 0, 0, 2})))
				require.Equal(t, want, got)
			}
			requireCode(t, fastpath.Do(background, c, f, nil, fastpath.Text("many"), fastpath.Text("2")), "22P02")
		}
	})
}

func TestNullIsNotEmpty(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		for _, null := range []any{nil, (*string)(nil), sql.NullString{}, fastpath.Binary(nil), (*fastpath.Value)(nil)} {
			require.Nil(t, get[*string](t, c, concat, null, "a"))
			require.Nil(t, get[fastpath.Value](t, c, concat, null, "a").Data)
		}
		for _, empty := range []any{"", []byte{}, fastpath.Text(""), &fastpath.Value{Data: []byte{}}} {
			require.Equal(t, sql.NullString{Valid: true}, get[sql.NullString](t, c, concat, empty, empty))
			require.Equal(t, []byte{}, get[fastpath.Value](t, c, concat, empty, empty).Data)
		}
		_, err := fastpath.Get[string](background, c, concat, nil, nil)
		require.ErrorContains(t, err, "NULL")
		require.False(t, conn.SafeToRetry(err))
	})
}

func TestValuesFollowTheDeclaredTypes(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		exec(t, c, `CREATE DOMAIN blob AS bytea CHECK (VALUE <> ''); CREATE DOMAIN photo AS blob;
			CREATE FUNCTION "odd ""name"(a photo, b interval, c photo) RETURNS photo LANGUAGE sql AS 'SELECT (a || b::text::bytea || c)::photo';
			CREATE FUNCTION total(VARIADIC n int[]) RETURNS bigint LANGUAGE sql AS 'SELECT sum(x) FROM unnest(n) x';
			CREATE FUNCTION third() RETURNS point LANGUAGE sql AS 'SELECT point(1/3::float8, 0)';
			CREATE FUNCTION pair(OUT a int, OUT b text) LANGUAGE sql AS $$SELECT 1, 'x'$$;
			SET extra_float_digits = -5`)
		odd := own(t, c, `@."odd ""name"(@.photo, interval, @.photo)`)
		require.Equal(t, "\x00\\00:00:01\xff", string(get[[]byte](t, c, odd, "\x00\\", time.Second, []byte{0xff})))
		requireCode(t, fastpath.Do(background, c, odd, nil, "", time.Second, "a"), "23514")
		require.Equal(t, 6, get[int](t, c, own(t, c, "@.total(int[])"), []int{1, 2, 3}))
		require.Equal(t, "(0.3333333333,0)", get[string](t, c, own(t, c, "@.third()")))
		require.NoError(t, fastpath.Do(background, c, fastpath.BySignature("set_config(text, text, bool)"), nil, "extra_float_digits", 1, false))
		require.Equal(t, "(0.3333333333333333,0)", get[string](t, c, own(t, c, "@.third()")))
		require.Equal(t, "(1,x)", get[string](t, c, own(t, c, "@.pair()")))
		require.Equal(t, 617, get[int](t, c, divide, []byte("1234"), 2))
		require.NoError(t, fastpath.Do(background, c, fastpath.BySignature("pg_sleep(float8)"), nil, 0))

		noon := time.Date(2024, 2, 28, 12, 0, 0, 0, time.UTC)
		later := get[time.Time](t, c, fastpath.BySignature("timestamptz_pl_interval(timestamptz, interval)"), noon, time.Hour)
		require.True(t, later.Equal(noon.Add(time.Hour)), later)

		require.Error(t, fastpath.Do(background, c, divide, nil, 1.9, 1))
		_, err := fastpath.Get[int8](background, c, divide, 1000, 1)
		require.ErrorContains(t, err, "it ran, but")
	})
}

func TestMistakesAreRefusedAndTheTransactionGoesOn(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		exec(t, c, "BEGIN")
		for want, call := range map[string]fastpath.Call{
			"no such function: check":   {Func: fastpath.BySignature("nothing(int)")},
			"function 1: no such":       {Func: fastpath.ByOID(1), Dest: new(int)},
			"needs its argument types":  {Func: fastpath.BySignature("now")},
			"zero byte":                 {Func: concat, Args: []any{"a\x00", "b"}},
			"it takes 2, but 1":         {Func: divide, Args: []any{1}},
			"argument 2":                {Func: divide, Args: []any{1, make(chan int)}},
			"argument 1: format 7":      {Func: divide, Args: []any{fastpath.Value{Format: 7}, 1}},
			"format 8":                  {Func: divide, Args: []any{1, 1}, Dest: &fastpath.Value{Format: 8}},
			"nil *Value":                {Func: divide, Args: []any{1, 1}, Dest: (*fastpath.Value)(nil)},
			"generate_series(int,int):": {Func: fastpath.BySignature("generate_series(int,int)"), Args: []any{1, 2}},
			"only be called in SQL":     {Func: fastpath.BySignature("sum(int)"), Args: []any{1}},
		} {
			err := fastpath.Do(background, c, call.Func, call.Dest, call.Args...)
			require.ErrorContains(t, err, want)
			require.True(t, conn.SafeToRetry(err), want)
			require.Equal(t, conn.TxOpen, c.TxStatus(), want)
		}
	})
}

func TestCallByOIDNeedsNoLookup(t *testing.T) {
	t.Parallel()
	c, proxy := connectByProxy(t, pgtest.DSN(t))
	proxy.ResetStats()
	pid := fastpath.Value{Format: types.Text}
	require.NoError(t, fastpath.Do(background, c, fastpath.ByOID(2026), &pid))
	require.Equal(t, 1, proxy.Stats().RoundTrips)
	require.Equal(t, ask[string](t, c, "SELECT pg_backend_pid()"), string(pid.Data))
	requireCode(t, fastpath.Do(background, c, fastpath.ByOID(1), nil), "42883")
	requireCode(t, fastpath.Do(background, c, fastpath.ByOID(2026), nil, nil), "08P01")
}

func TestSignatureIsLookedUpOncePerConnection(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, proxy := connectByProxy(t, dsn)
		exec(t, c, "CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1'")
		one := own(t, c, "@.one()")
		for range 2 {
			proxy.ResetStats()
			require.Equal(t, 1, get[int](t, c, one))
			require.Equal(t, 2, get[int](t, c, divide, 4, 2))
		}
		require.Equal(t, 2, proxy.Stats().RoundTrips)
	})
}

func TestSearchPathCannotRedirectASignature(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		for _, start := range []string{"SELECT", "BEGIN"} {
			c := connect(t, dsn)
			exec(t, c, `CREATE OR REPLACE FUNCTION textcat(pg_catalog.text, pg_catalog.text) RETURNS text LANGUAGE sql AS $$SELECT 'wrong'$$;
				CREATE OR REPLACE FUNCTION local() RETURNS int LANGUAGE sql AS 'SELECT 1';
				CREATE TEMP TABLE text (); CREATE TEMP TABLE oid (); CREATE TEMP TABLE pg_proc ()`)
			path := ask[string](t, c, "SELECT set_config('search_path', current_schema() || ', pg_catalog', false)")
			exec(t, c, start)
			require.Equal(t, "ab", get[string](t, c, concat, "a", "b"))
			require.ErrorIs(t, fastpath.Do(background, c, fastpath.BySignature("local()"), nil), fastpath.ErrNotFound)
			require.Equal(t, path, ask[string](t, c, "SHOW search_path"))
			exec(t, c, "COMMIT")
			require.Equal(t, path, ask[string](t, c, "SHOW search_path"))
		}
	})
}

func TestReplacedFunctionIsFoundAgain(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		replace := func(by *conn.Conn, result string) {
			exec(t, by, "DROP FUNCTION IF EXISTS f; CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT "+result+"'")
		}
		f := own(t, c, "@.f()")
		replace(c, "1")
		require.Equal(t, 1, get[int](t, c, f))
		replace(c, "2")
		require.Equal(t, 2, get[int](t, c, f))

		replace(connect(t, dsn), "3")
		if err := fastpath.Do(background, c, f, nil); strings.HasSuffix(dsn, "=on") {
			requireCode(t, err, "42883")
		}
		require.Equal(t, 3, get[int](t, c, f))
	})
}

func TestCallWaitsForTheSyncOfOpenRows(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		exec(t, c, "CREATE TABLE t (n int)")
		require.Equal(t, 2, get[int](t, c, divide, 4, 2))
		rows, err := c.Query(background, "INSERT INTO t SELECT generate_series(1, $1::int) RETURNING n", 20000)
		require.NoError(t, err)
		require.True(t, rows.Next())
		requireCode(t, fastpath.Do(background, c, divide, nil, 1, 0), "22012")
		count := 1
		for rows.Next() {
			count++
		}
		require.NoError(t, rows.Err())
		require.Equal(t, 20000, count)
		require.Equal(t, 20000, ask[int](t, c, "SELECT count(*) FROM t"))
	})
}

type valuerFunc func() (driver.Value, error)

func (f valuerFunc) Value() (driver.Value, error) { return f() }

type scannerFunc func(any) error

func (f scannerFunc) Scan(src any) error { return f(src) }

func TestConvertersMayUseTheConnectionOrPanic(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		var got any
		require.NoError(t, fastpath.Do(background, c, divide,
			scannerFunc(func(src any) error { got = src; return c.Ping(background) }),
			valuerFunc(func() (driver.Value, error) { return get[int64](t, c, divide, 12, 2), nil }), 2))
		require.Equal(t, int64(3), got)
		require.Panics(t, func() {
			_ = fastpath.Do(background, c, divide, nil, 1, valuerFunc(func() (driver.Value, error) { panic("boom") }))
		})
		require.Panics(t, func() { _ = fastpath.Do(background, c, divide, scannerFunc(func(any) error { panic("boom") }), 1, 1) })
		require.NoError(t, c.Ping(background))
	})
}
