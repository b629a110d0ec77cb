package pgcopy_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/internal/testing/race"
	"github.com/pqwire/pqwire/types"
)

func readAll(t *testing.T, c *conn.Conn, query string) (all [][]any) {
	t.Helper()
	r, err := pgcopy.NewReader(t.Context(), c, query)
	require.NoError(t, err)
	for r.Next() {
		row, dest := make([]any, len(r.Columns())), make([]any, len(r.Columns()))
		for i := range row {
			dest[i] = &row[i]
		}
		require.NoError(t, r.Scan(dest...))
		all = append(all, row)
	}
	require.NoError(t, r.Close())
	return all
}

func pointerTo(v any) any {
	if v == nil {
		return (*int64)(nil)
	}
	p := reflect.New(reflect.TypeOf(v))
	p.Elem().Set(reflect.ValueOf(v))
	return p.Interface()
}

// A column of type point has no binary codec, and so forces a row into text.
var layouts = map[string]string{"binary": "int", "text": "point"}

// TestRowsStoreAndReadWhatStatementsDo takes an INSERT and a SELECT for the truth.
func TestRowsStoreAndReadWhatStatementsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	instant := time.Date(2024, 2, 29, 23, 59, 59, 999_999_999, time.FixedZone("", 5*3600+1800))
	samples := map[string][]any{
		"int2":        {int16(math.MinInt16), 7, "8"},
		"int4":        {int32(math.MinInt32), []byte("1234"), sql.NullInt64{}, " 5 "},
		"int8":        {int64(math.MaxInt64), time.Second, 2.0},
		"float4":      {float32(0.1), float32(math.Inf(1)), float32(math.NaN()), float32(1e-45), 0.1},
		"float8":      {math.Inf(-1), math.Inf(1), math.NaN(), math.Copysign(0, -1), 5e-324, float32(0.1)},
		"numeric":     {uint64(math.MaxUint64), 42, "1.50", 0.1},
		"bool":        {true, false, "yes"},
		"text":        {"", `\N`, `\.`, "\b\f\n\r\t\v\\", "naïve ☃ and long", []byte("hi"), []byte(nil), int64(42), strings.Repeat("\\", 300_000)},
		"char(3)":     {"a", "abc  "},
		"bytea":       {[]byte{}, []byte(nil), []byte{0, '\\', '\n', 255}, `a\b`},
		"json":        {[]byte(`{"a": "\n"}`), `[1]`},
		"jsonb":       {[]byte(`{"a": 1}`), map[string]int{"b": 2}},
		"uuid":        {[16]byte{1, 15: 255}, []byte("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")},
		"timestamptz": {instant, time.Time{}, types.Timestamp{Infinity: 1}, instant.AddDate(200_000, 0, 0), "epoch"},
		"timestamp":   {instant},
		"date":        {instant, "January 8, 1999"},
		"time":        {instant, "24:00"},
		"interval":    {time.Second},
		"text[]":      {[]string{"a\tb", `"\`, ""}, []string{}},
		"int8[]":      {[][]int64{{1}, {2}}},
	}
	for range 100 {
		samples["timestamptz"] = append(samples["timestamptz"], time.Unix(random.Int64N(1<<38)-1<<37, random.Int64N(4e6)*250+random.Int64N(2)))
		samples["float8"] = append(samples["float8"], math.Float64frombits(random.Uint64()))
	}
	c := open(t, pgtest.Schema(t))
	for typ, values := range samples {
		values = append(values, nil)
		run(t, c, fmt.Sprintf("create table truth (i int, v %s)", typ))
		for i, v := range values {
			run(t, c, "insert into truth values ($1, $2)", i, v)
		}
		want := value[[]*string](t, c, "select array_agg(v::text order by i) from truth")
		for layout, extra := range layouts {
			for _, pass := range []func(any) any{func(v any) any { return v }, pointerTo} {
				run(t, c, fmt.Sprintf("create table copied (i int, v %s, extra %s)", typ, extra))
				w := newWriter(t, c, pgcopy.Table{Name: "copied"})
				for i, v := range values {
					write(t, w, i, pass(v), nil)
				}
				requireClose(t, w, len(values))
				assert.Equal(t, want, value[[]*string](t, c, "select array_agg(v::text order by i) from copied"), "%s in %s", typ, layout)
				run(t, c, "drop table copied")
			}
			query := fmt.Sprintf("select v, null::%s from truth order by i;", extra)
			rows, err := c.Query(t.Context(), query)
			require.NoError(t, err)
			for _, row := range readAll(t, c, query) {
				var v any
				require.True(t, rows.Next())
				require.NoError(t, rows.Scan(&v, nil))
				assert.Equal(t, fmt.Sprintf("%T %[1]v", v), fmt.Sprintf("%T %[1]v", row[0]), "%s in %s", typ, layout)
			}
			assert.False(t, rows.Next())
		}
		run(t, c, "drop table truth")
	}
}

func TestInexactValuesAreRefused(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	for typ, values := range map[string][]any{
		"int2":        {1 << 15},
		"int8":        {1.9, math.NaN()},
		"int8[]":      {[][]int64{{1}, {2, 3}}},
		"timestamptz": {time.Date(586600, 1, 1, 0, 0, 0, 0, time.UTC)},
		"text":        {"a long text with a \x00 in it", "\xff"},
		"varchar(2)":  {"abc"},
	} {
		for _, extra := range layouts {
			run(t, c, fmt.Sprintf("drop table if exists items; create table items (v %s, extra %s)", typ, extra))
			for _, v := range values {
				w := newWriter(t, c, items)
				_ = w.Write(v, nil)
				requireLine(t, closeError(w), 1, "v")
				requireNothingStored(t, c)
			}
		}
	}
}

func TestRowsAreBinaryWhereTheyCanBeAndDoNotAllocate(t *testing.T) {
	dsn := pgtest.Schema(t)
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	c := open(t, dsn)
	small, id, name, at, score, flag, raw := int32(1000), int64(1<<40), "né\t", time.Now(), 0.1, true, []byte("raw")
	row := []any{&small, &id, &name, &at, &score, &flag, &raw, nil}
	for layout, extra := range layouts {
		run(t, c, "drop table if exists items; create table items (a int4, b int8, c text, d timestamptz, e float8, f bool, g bytea, extra "+extra+")")
		watched := open(t, proxy.DSN(dsn)) // a second small load would go in text
		proxy.Record()
		w := newWriter(t, watched, items)
		write(t, w, row...)
		requireClose(t, w, 1)
		require.Len(t, readAll(t, watched, "table items"), 1)
		up, down := proxy.Recorded()
		assert.Equal(t, layout == "binary", bytes.Contains(up, []byte("PGCOPY")))
		assert.Equal(t, layout == "binary", bytes.Contains(down, []byte("PGCOPY")))

		const rows = 2500
		w = newWriter(t, c, items)
		writing := testing.AllocsPerRun(rows, func() { _ = w.Write(&small, &id, &name, &at, &score, &flag, &raw, nil) })
		boxed := []any{small, id, name, at, score, flag, raw, nil}
		writing += testing.AllocsPerRun(rows, func() { _ = w.Write(boxed...) })
		requireClose(t, w, 2*(rows+1))
		r, err := pgcopy.NewReader(t.Context(), c, "table items")
		require.NoError(t, err)
		var borrowed sql.RawBytes
		reading := testing.AllocsPerRun(rows, func() {
			r.Next()
			err = r.Scan(&small, &id, &borrowed, &at, &score, &flag, nil, nil)
		})
		require.NoError(t, err)
		require.NoError(t, r.Close())
		if !race.Enabled {
			assert.Zero(t, writing, layout)
			assert.Zero(t, reading, layout)
		}
	}
}

func TestReaderMakesWayAndReportsErrors(t *testing.T) {
	c := openItems(t)
	r, err := pgcopy.NewReader(t.Context(), c, "select 1 / (i - 20000) + i from generate_series(1, 20000) i")
	require.NoError(t, err)
	var n, count int
	require.ErrorContains(t, r.Scan(&n), "call Next")
	for r.Next() {
		if count++; count%5000 == 0 {
			assert.Zero(t, value[int](t, c, countItems))
			require.NoError(t, r.Scan(&n))
			assert.Equal(t, count, n)
		}
	}
	assert.Equal(t, 19999, count)
	requireState(t, r.Err(), "22012")

	ctx, cancel := context.WithCancel(t.Context())
	r, err = pgcopy.NewReader(ctx, c, "select generate_series(1, 1e15::int8)")
	require.NoError(t, err)
	require.True(t, r.Next())
	cancel()
	require.False(t, r.Next())
	require.ErrorIs(t, r.Close(), context.Canceled)

	assert.Empty(t, readAll(t, c, "table items"))
	assert.Len(t, readAll(t, c, "select from generate_series(1, 2)"), 2)
	for _, query := range []string{"copy items to stdout", "select 1; select 2", "select missing", "select $1::int", "insert into items values (1)"} {
		_, err = pgcopy.NewReader(t.Context(), c, query)
		require.Error(t, err, query)
		requireNothingStored(t, c)
	}
}

func TestReaderReadsRoundedFloats(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	run(t, c, "set extra_float_digits = 0")
	assert.Equal(t, [][]any{{1.0 / 3}}, readAll(t, c, "select 1 / 3::float8"))
	r, err := pgcopy.NewReader(t.Context(), c, "select 1 / 3::float8, null::point")
	require.NoError(t, err)
	defer r.Close()
	require.True(t, r.Next())
	var third string
	require.NoError(t, r.Scan(&third, nil))
	assert.Equal(t, "0.333333333333333", third)
}

func TestReaderKeepsABackslashInsideACharacter(t *testing.T) {
	c := open(t, pgtest.DSN(t)+" client_encoding=SJIS")
	assert.Equal(t, [][]any{{"\x95\\n\n\\", nil}}, readAll(t, c, `select U&'\8868n\000A\\', null::point`))
}

func TestReaderFeedsAWriterOnTheSameConnection(t *testing.T) {
	c := openItems(t)
	r, err := pgcopy.NewReader(t.Context(), c, "select i, i::text from generate_series(1, 10000) i")
	require.NoError(t, err)
	w := newWriter(t, c, items)
	var id int
	var name string
	for r.Next() {
		require.NoError(t, r.Scan(&id, &name))
		write(t, w, &id, &name)
	}
	require.NoError(t, r.Err())
	requireClose(t, w, 10000)
}
