package pipeline_test

import (
	"database/sql/driver"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

func TestArgumentsAreStoredAsThroughConn(t *testing.T) {
	cases := []struct {
		typ string
		arg any
	}{
		{"jsonb", []byte(`{"a": "\n"}`)}, {"text", []byte(`a\b`)}, {"int4", []byte("1234")}, {"bytea", `a\b`},
		{"bytea", []byte{0, 255}}, {"bytea", []byte(nil)}, {"text", 42}, {"int8", 1.9}, {"numeric", uint64(math.MaxUint64)},
		{"interval", time.Second}, {"int8", time.Second}, {"span", time.Minute}, {"int8[]", [][]int64{{1}, {2, 3}}},
		{"timestamptz", time.Date(2024, 2, 29, 23, 59, 59, 999999999, time.UTC)}, {"text", "é"}, {"float8", 0.1},
	}
	inEachSetUp(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, "CREATE DOMAIN span AS interval")
		sql := func(typ string) string { return "SELECT coalesce($1::" + typ + "::text, 'null')" }
		p := start(t.Context(), t, c)
		for _, tc := range cases {
			queued(t, p.Query("SELECT generate_series(1, 10)"), p.Query(sql(tc.typ), tc.arg), p.Query(sql(tc.typ), tc.arg), p.Sync())
		}
		for _, tc := range cases {
			var want, got string
			wantErr := c.QueryRow(t.Context(), sql(tc.typ)+" -- directly", tc.arg).Scan(&want)
			require.True(t, p.Next())
			for range 2 {
				require.Equal(t, wantErr == nil, scanNext(t, p, &got) == nil, "%v", tc)
				require.Equal(t, want, got, "%v", tc)
			}
			require.True(t, p.Next())
		}
	})
}

func TestAFailedTypeLookupIsTheStatementsError(t *testing.T) {
	c, _ := openTable(t)
	p := start(t.Context(), t, c)
	queued(t, p.Query(insert, 1), p.Query("SELECT nothing($1)", time.Second), p.Query("SELECT $1::interval", time.Second), p.Sync(),
		p.Query("SELECT 1/0"), p.Query("SELECT $1::int8", time.Second), p.Sync())
	require.Equal(t, []string{inserted, "42883", "aborted", "42883", "22012", "aborted", "22012"}, outcomes(&p.Receiver))
	require.Empty(t, stored(t, c))
}

func TestADefinitionInThePipelineIsSeenByLaterStatements(t *testing.T) {
	inEachSetUp(t, func(t *testing.T, c *conn.Conn) {
		const add, read = "INSERT INTO t VALUES ($1)", "SELECT * FROM t"
		run(t, c, "CREATE TABLE t (v int8)")
		p := start(t.Context(), t, c)
		for _, typ := range []string{"interval", "int8"} {
			for range 3 {
				queued(t, p.Query(add, time.Second), p.Query(read), p.Query("DELETE FROM t"))
			}
			queued(t, p.Query("ALTER TABLE t ALTER v TYPE "+typ+" USING NULL"))
		}
		queued(t, p.Query("DEALLOCATE ALL"), p.Query(add, time.Second), p.Sync(), p.Close())
		require.Equal(t, "1000000000", value[string](t, c, "SELECT v::text FROM t"))
	})
}

func TestAnotherSessionsChangeDoesNotFailALaterGroup(t *testing.T) {
	c, dsn := openTable(t)
	p := start(t.Context(), t, c)
	for i, change := range []string{"ALTER TABLE t ADD extra text", "ALTER TABLE t ALTER id TYPE text", "SELECT"} {
		for j := range 3 {
			queued(t, p.Query(insert, 3*i+j), p.Query("SELECT * FROM t"))
		}
		queued(t, p.Sync())
		require.Equal(t, "Sync", outcomes(&p.Receiver)[6])
		run(t, open(t, dsn), change)
	}
}

func TestAPreparedStatementFollowsTheSearchPath(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, "CREATE TABLE t (id text); CREATE TEMP TABLE t (id int)")
	tempLast := value[string](t, c, "SELECT current_schema()") + ", pg_temp"
	for name, move := range map[string]func(*pipeline.Pipeline) error{
		"SET": func(p *pipeline.Pipeline) error { return p.Query("SET search_path = " + tempLast) },
		"set_config": func(p *pipeline.Pipeline) error {
			return p.Query("SELECT set_config('search_path', $1, false)", tempLast)
		},
		"beside": func(*pipeline.Pipeline) error { run(t, c, "SET search_path = "+tempLast); return nil },
	} {
		p := start(t.Context(), t, c)
		stmt, err := p.Prepare(insert)
		queued(t, err, p.Sync(), move(p), p.QueryPrepared(stmt, "007"), p.Sync(), p.Close())
		require.Equal(t, "007", stored(t, c), name)
		run(t, c, "DELETE FROM t; RESET search_path")
	}

	run(t, c, "SET search_path = "+tempLast)
	run(t, c, "BEGIN; SET LOCAL search_path = pg_temp")
	p := start(t.Context(), t, c)
	stmt, err := p.Prepare(insert)
	queued(t, err, p.Query("COMMIT"), p.QueryPrepared(stmt, "007"), p.Sync(), p.Close())
	require.Equal(t, "007", stored(t, c))
}

func TestAWrongRememberedTypeIsForgotten(t *testing.T) {
	dsn := pgtest.Schema(t)
	c := open(t, dsn)
	run(t, c, "CREATE TABLE t (v interval)")
	var b pipeline.Batch
	b.Add(insert, time.Second)
	_, err := b.Exec(t.Context(), c)
	require.NoError(t, err)
	run(t, open(t, dsn), "DROP TABLE t; CREATE TABLE t (v int8)")
	_, err = b.Exec(t.Context(), c)
	requireState(t, err, "42804")
	_, err = b.Exec(t.Context(), c)
	require.NoError(t, err)
	require.Equal(t, int64(time.Second), value[int64](t, c, "SELECT v FROM t"))
}

func TestFloatsAreReadWhateverTheirDigits(t *testing.T) {
	var f float64
	p := start(t.Context(), t, open(t, pgtest.DSN(t)+" extra_float_digits=0"))
	queued(t, p.Query("SELECT 1.5::float8"))
	require.NoError(t, scanNext(t, p, &f))
	require.Equal(t, math.Float64bits(1.5), math.Float64bits(f))
}

func TestASettingChangedInAGroupCannotGarbleValues(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	p := start(t.Context(), t, c)
	queued(t, p.Query("SET LOCAL DateStyle = 'SQL, MDY'"), p.Query("SET DateStyle = 'SQL, DMY'"), p.Query("SELECT date '2024-02-03'"), p.Sync())
	skip(t, p, 2)
	var day time.Time
	if scanNext(t, p, &day) == nil {
		require.Equal(t, "2024-02-03", day.Format(time.DateOnly))
	}
	require.True(t, p.Next())

	queued(t, p.Query("SET client_encoding = LATIN1"), p.Query("SELECT chr(195) || chr(169)"), p.Query("SELECT length($1)", "é"), p.Sync())
	require.True(t, p.Next())
	var s string
	require.NoError(t, scanNext(t, p, &s))
	require.Equal(t, "\xc3\xa9", s)
	require.NoError(t, scanNext(t, p, &s))
	require.Equal(t, "2", s)
}

func TestALongRunTurnsToBinaryAndStoresTheSameValues(t *testing.T) {
	const echo = "SELECT ROW($1::int4, $2::int8, $3::float8, $4::bool, $5::timestamptz, $6::text)::text"
	zone := time.FixedZone("", 5*3600+30*60+7)
	rows := [][]any{
		{math.MinInt32, int64(math.MaxInt64), 0.1, true, time.Date(2024, 2, 29, 23, 59, 59, 999999999, zone), 1},
		{int32(-1), 7, math.Copysign(0, -1), false, time.Date(1999, 1, 1, 0, 0, 0, 500, time.UTC), 2.5},
		{nil, "8", math.NaN(), "t", time.Date(-43, 3, 15, 0, 0, 0, 1500, zone), true},
		{0, nil, math.Inf(-1), nil, time.Time{}, "x"},
		{0, 0, math.SmallestNonzeroFloat64, nil, time.Date(2001, 1, 1, 0, 0, 0, 2500, time.UTC), nil},
	}
	c, proxy := openWatched(t, pgtest.DSN(t))
	var want []string
	for _, args := range rows {
		want = append(want, value[string](t, c, echo, args...))
	}
	p := start(t.Context(), t, c)
	for range 40 {
		queued(t, p.Query(echo, rows[0]...))
	}
	require.Len(t, outcomes(&p.Receiver), 40)
	proxy.Record()
	for i, args := range rows {
		queued(t, p.Query(echo, args...))
		var got string
		require.NoError(t, scanNext(t, p, &got))
		require.Equal(t, want[i], got)
	}
	sent, _ := proxy.Recorded()
	require.NotContains(t, string(sent), "2147483648")
	queued(t, p.Query(echo, int64(math.MaxInt32)+1, 0, 0, nil, nil, nil), p.Sync())
	requireState(t, p.Close(), "22003")
}

func TestConfirmedTypesDoNotOutliveTheirParse(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, `CREATE TABLE t (v int4);
		CREATE FUNCTION retype() RETURNS void LANGUAGE plpgsql AS $$BEGIN ALTER TABLE t ALTER v TYPE float4; END$$`)
	const add = "INSERT INTO t VALUES ($1) RETURNING 1"
	p := start(t.Context(), t, c)
	for range 40 {
		queued(t, p.Query(add, 7))
	}
	require.Len(t, outcomes(&p.Receiver), 40)
	queued(t, p.Query("SELECT retype()"), p.Query(add, 7), p.Query(add, 7), p.Sync(), p.Close())
	require.Equal(t, "7", value[string](t, c, "SELECT string_agg(DISTINCT v::text, ' ') FROM t"))
}

// A drained Valuer has its bytes only once.
type drained struct{ rest []byte }

func (d *drained) Value() (v driver.Value, _ error) {
	v, d.rest = d.rest, []byte{}
	return v, nil
}

func TestAValuerIsCalledOnce(t *testing.T) {
	p := start(t.Context(), t, open(t, pgtest.DSN(t)))
	queued(t, p.Query("SELECT $1::bytea", &drained{[]byte{0, 255}}))
	var got []byte
	require.NoError(t, scanNext(t, p, &got))
	require.Equal(t, []byte{0, 255}, got)
}

func TestABatchKeepsItsStatementsOnlyWithoutTheGuard(t *testing.T) {
	for setting, want := range map[string]int{"on": 2, "off": 0} {
		c, proxy := openWatched(t, pgtest.DSN(t)+" stale_guard="+setting)
		var b pipeline.Batch
		b.Add("SELECT $1::int", 1)
		b.Add("SELECT $1::text", "a")
		send := func() {
			_, err := b.Exec(t.Context(), c)
			require.NoError(t, err)
		}
		for range 4 {
			send()
		}
		parses, roundTrips := watch(proxy, send)
		require.Equal(t, [2]int{want, 1}, [2]int{parses, roundTrips}, setting)
	}
}
