package pgxcompat_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

type mood string

type address struct {
	Street string
	Mood   mood
	Floors []int32
}

const ownTypes = `CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE address AS (street text, mood mood, floors int4[]);
	CREATE DOMAIN positive AS int4 CHECK (VALUE > 0); CREATE TYPE span AS RANGE (subtype = float8)`

// samples has values of every type that pgtype has a codec for, as text.
var samples = map[string][]string{
	"bool": {"t"}, "int2": {"-7"}, "int4": {"70000"}, "int8": {"-9007199254740993"}, "oid": {"4000000000"}, "xid": {"7"}, "xid8": {"7"}, "cid": {"7"},
	"float4": {"0.1", "NaN"}, "float8": {"0.1", "-Infinity"}, "numeric": {"12.50", "12", "NaN"}, "numeric(5,2)": {"1.5"}, "money": {"1.50"},
	"text": {`é\`, "", "12"}, "varchar(5)": {"ab"}, "varchar": {"ab"}, "char(3)": {"a"}, "name": {"n"}, `"char"`: {"c"}, "bytea": {`\x00ff5c`, ""},
	"uuid": {"01234567-89ab-cdef-0123-456789abcdef"}, "json": {`{"a": [1]}`, "null"}, "jsonb": {`{"a": [1]}`, `"s"`}, "jsonpath": {"$.a"}, "xml": {"<a>b</a>"},
	"date": {"2024-02-29", "infinity", "0044-03-15 BC"}, "time": {"23:59:59.5"}, "timetz": {"01:02:03+04"}, "time(2)": {"01:02:03"},
	"timestamp": {"2024-02-29 01:02:03.456789", "-infinity"}, "timestamptz": {"2024-02-29 01:02:03.456789+05:30", "infinity"}, "timestamptz(0)": {"2024-01-01"},
	"interval": {"1 year 2 days 03:04:05.6", "-00:00:01"}, "interval(3)": {"1s"}, "interval day": {"1 day"},
	"inet": {"10.0.0.1", "::1/64"}, "cidr": {"10.0.0.0/8"}, "macaddr": {"01:02:03:04:05:06"}, "macaddr8": {"01:02:03:04:05:06:07:08"},
	"bit(3)": {"101"}, "varbit": {"10110"}, "varbit(9)": {"1"}, "tid": {"(1,2)"}, "tsvector": {"'a':1A 'b'"},
	"point": {"(1,2.5)"}, "line": {"{1,2,3}"}, "lseg": {"[(1,2),(3,4)]"}, "box": {"(3,4),(1,2)"}, "path": {"[(1,2),(3,4)]"}, "polygon": {"((1,2),(3,4),(5,0))"}, "circle": {"<(1,2),3>"},
	"int4range": {"[1,5)", "empty"}, "int8range": {"[1,)"}, "numrange": {"(1.5,2]"}, "daterange": {"[2024-01-01,2024-02-01)"},
	"tsrange": {"[2024-01-01,2024-02-01)"}, "tstzrange": {"[2024-01-01,2024-02-01)"}, "int4multirange": {"{[1,3),[5,7)}"},
	"int4[]": {"{1,2}", "{1,NULL}", "{{1},{2}}", "{}", "[0:1]={1,2}"}, "text[]": {`{a,"b c","\\"}`}, "float4[]": {"{0.1}"}, "bool[]": {"{t}"}, "bytea[]": {`{"\\x00"}`},
	"uuid[]": {"{01234567-89ab-cdef-0123-456789abcdef}"}, "timestamp[]": {"{2024-01-01 01:02:03}"}, "timestamptz[]": {"{2024-01-01}"}, "numeric[]": {"{1.50}"}, "jsonb[]": {`{1}`},
	"hstore": {"a=>1", "b=>NULL"}, "ltree": {"a.b"},
	"mood": {"ok"}, "mood[]": {"{ok,sad}"}, "address": {`(High,ok,"{1,2}")`}, "address[]": {`{"(High,ok,{1})"}`}, "positive": {"3"}, "span": {"[1.5,2.5)"},
}

// destinations has every pgtype type, and the Go types that pgx's users scan into.
var destinations = []any{
	pgtype.Bits{}, pgtype.Bool{}, pgtype.Box{}, pgtype.Circle{}, pgtype.Date{}, pgtype.Float4{}, pgtype.Float8{}, pgtype.Hstore{},
	pgtype.Int2{}, pgtype.Int4{}, pgtype.Int8{}, pgtype.Interval{}, pgtype.Line{}, pgtype.Lseg{}, pgtype.Numeric{}, pgtype.Path{},
	pgtype.Point{}, pgtype.Polygon{}, pgtype.TID{}, pgtype.TSVector{}, pgtype.Text{}, pgtype.Time{}, pgtype.Timestamp{}, pgtype.Timestamptz{},
	pgtype.UUID{}, pgtype.Uint32{}, pgtype.Uint64{}, pgtype.UndecodedBytes{}, pgtype.PreallocBytes{},
	pgtype.Array[pgtype.Int4]{}, pgtype.FlatArray[int32]{}, pgtype.Range[pgtype.Int8]{}, pgtype.Range[pgtype.Numeric]{}, pgtype.Range[pgtype.Date]{},
	pgtype.Range[pgtype.Timestamp]{}, pgtype.Range[time.Time]{}, pgtype.Range[float64]{}, pgtype.Multirange[pgtype.Range[pgtype.Int4]]{},
	zeronull.Text(""), zeronull.Int8(0), zeronull.Timestamp{}, zeronull.UUID{},
	false, int16(0), int32(0), 0, uint64(0), float32(0), 0.0, "", new(string), []byte{}, [16]byte{}, json.RawMessage{}, map[string]any{},
	time.Time{}, new(time.Time), time.Duration(0), netip.Addr{}, netip.Prefix{}, net.IP{}, net.HardwareAddr{},
	sql.NullString{}, sql.NullInt64{}, sql.NullTime{}, sql.NullFloat64{},
	[]int32{}, []*int64{}, [][]int{}, []string{}, []float64{}, []bool{}, [][]byte{}, []time.Time{}, []pgtype.UUID{}, []pgtype.Numeric{}, []any{},
	mood(""), []mood{}, address{}, []address{},
}

// typesDatabase returns a database that has the types of the samples, and the names of those that the server has.
func typesDatabase(t *testing.T) (dsn string, names []string) {
	dsn = pgtest.Database(t, "") + " timezone=Asia/Tehran synchronous_commit=off"
	c := connect(t, dsn)
	exec(t, c, ownTypes+"; CREATE EXTENSION hstore; CREATE EXTENSION ltree")
	for name := range samples {
		if name != "int4multirange" || c.Native().ServerVersion() >= 140000 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return dsn, names
}

// connectBoth connects with each library, and has each load the database's own types in its own way.
func connectBoth(t *testing.T, dsn string) (peer, own db) {
	peerConn, c := connectPgx(t, dsn), connect(t, dsn)
	for name, codec := range map[string]pgtype.Codec{"hstore": pgtype.HstoreCodec{}, "ltree": pgtype.LtreeCodec{}} {
		peerConn.TypeMap().RegisterType(&pgtype.Type{Name: name, OID: value[uint32](t, peerConn, "SELECT $1::text::regtype::oid", name), Codec: codec})
		require.NoError(t, c.LoadCodec(t.Context(), name, codec))
	}
	for _, name := range []string{"mood", "_mood", "address", "_address", "positive", "span"} {
		loaded, err := peerConn.LoadType(t.Context(), name)
		require.NoError(t, err)
		peerConn.TypeMap().RegisterType(loaded)
	}
	require.NoError(t, c.LoadTypes(t.Context(), "address[]", "positive", "public.span"))
	return peerConn, c
}

func literal(name string, text *string) string {
	if text == nil {
		return "NULL::" + name
	}
	return "'" + strings.ReplaceAll(*text, "'", "''") + "'::" + name
}

func textsOf(name string) []*string {
	var texts []*string
	for _, text := range samples[name] {
		texts = append(texts, &text)
	}
	return append(texts, nil)
}

// show prints what v points to as well, and tells NaN from an error.
func show(v any, err error) string {
	if err != nil {
		return "error"
	}
	if text, err := json.Marshal(v); err == nil {
		return fmt.Sprintf("%T %s", v, text)
	}
	return fmt.Sprintf("%T %+v", v, reflect.ValueOf(v).Elem())
}

// Each sample is scanned into each destination. What pgx has read is then an argument for
// the same type, in a query, a write and a COPY.
func TestEveryTypeConvertsAsInPgx(t *testing.T) {
	t.Parallel()
	dsn, names := typesDatabase(t)
	peer, own := connectBoth(t, dsn)
	ctx, used := t.Context(), map[reflect.Type]bool{}
	for i, name := range names {
		table := fmt.Sprint("t", i)
		exec(t, own, fmt.Sprintf("CREATE UNLOGGED TABLE %s (v %s)", table, name))
		suits := map[reflect.Type]bool{}
		for _, text := range textsOf(name) {
			query := "SELECT " + literal(name, text)
			var want, got wholeRow
			assert.Equal(t, show(&want.values, peer.QueryRow(ctx, query).Scan(&want)), show(&got.values, own.QueryRow(ctx, query).Scan(&got)), query)
			assert.Equal(t, fmt.Sprintf("%T", want.values...), fmt.Sprintf("%T", got.values...), query)
			args := want.values
			for _, destination := range destinations {
				goType := reflect.TypeOf(destination)
				if text == nil && !suits[goType] { // pgx takes or refuses that NULL at random
					continue
				}
				if strings.Contains(goType.Name(), "Multirange") && !strings.Contains(name, "multirange") { // pgx can panic
					continue
				}
				want, got := reflect.New(goType), reflect.New(goType)
				err := peer.QueryRow(ctx, query).Scan(want.Interface())
				assert.Equal(t, show(want.Interface(), err), show(got.Interface(), own.QueryRow(ctx, query).Scan(got.Interface())), "%s into %T", query, destination)
				if err == nil {
					args, suits[goType], used[goType] = append(args, want.Elem().Interface()), true, true
				}
			}
			for _, arg := range args {
				if v := reflect.ValueOf(arg); v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Slice && name != "mood[]" {
					// What pgx makes of a slice of slices depends on what the connection has sent before.
					fresh := connectPgx(t, dsn)
					compareArgument(t, fresh, own, name, table, arg)
					require.NoError(t, fresh.Close(ctx))
				} else {
					compareArgument(t, peer, own, name, table, arg)
				}
			}
		}
	}
	for _, destination := range destinations {
		if goType := reflect.TypeOf(destination); slices.Contains(names, "int4multirange") || !strings.Contains(goType.Name(), "Multirange") {
			assert.True(t, used[goType], "no sample suits %v", goType)
		}
	}
}

func compareArgument(t *testing.T, peer, own db, name, table string, arg any) {
	ctx := t.Context()
	textOf := func(d db, sql string, args ...any) string {
		var text *string
		return show(&text, d.QueryRow(ctx, sql, args...).Scan(&text))
	}
	write := "INSERT INTO " + table + " VALUES ($1) RETURNING v::text"
	want := textOf(peer, write, arg)
	assert.Equal(t, want, textOf(own, write, arg), "%#v written to %s", arg, name)
	read := "SELECT $1::" + name + "::text"
	assert.Equal(t, textOf(peer, read, arg), textOf(own, read, arg), "%#v as %s", arg, name)
	if want != "error" { // pgx's own COPY takes less than its statements
		exec(t, own, "DELETE FROM "+table)
		_, err := own.CopyFrom(ctx, pgx.Identifier{table}, []string{"v"}, pgx.CopyFromRows([][]any{{arg}}))
		if assert.NoError(t, err, "%#v copied to %s", arg, name) {
			assert.Equal(t, want, textOf(own, "SELECT v::text FROM "+table), "%#v copied to %s", arg, name)
		}
	}
}

func TestValuesThatTheirColumnNarrowsAreStoredAsInPgx(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Schema(t) + " timezone=Asia/Tehran"
	peer, own := connectPgx(t, dsn), connect(t, dsn)
	moment := time.Date(2024, 12, 31, 23, 59, 59, 999999999, time.FixedZone("", -7*3600-30))
	times := []any{moment, &moment, sql.NullTime{Time: moment, Valid: true}, (*time.Time)(nil), moment.AddDate(-3000, 0, 0)}
	for name, args := range map[string][]any{
		"timestamp": times, "date": times, "time": times, "timestamptz": times, "jsonb": times[:4], "text": times[:1],
		"timestamp[]": {[]time.Time{moment}}, "float4": {0.1, 1<<24 + 1, math.Inf(1), math.NaN()}, "float8": {int64(1<<53 + 1)},
		"bytea": {`\x41`, "plain", []byte(`\x41`), []byte{}, []byte(nil)}, "int4": {2.0, "007", 1 << 40, true}, "numeric": {pgtype.Numeric{Int: big.NewInt(-5), Exp: 3, Valid: true}, pgtype.Numeric{Int: big.NewInt(50), Exp: -9, Valid: true}},
		"interval": {1500 * time.Nanosecond},
	} {
		table := "t_" + strings.ReplaceAll(name, "[]", "s")
		exec(t, own, fmt.Sprintf("CREATE TABLE %s (v %s)", table, name))
		for range 3 {
			for _, arg := range args {
				compareArgument(t, peer, own, name, table, arg)
			}
		}
	}
}

func TestWhatPgxWouldChangeIsRefused(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Schema(t)
	peer, own := connectPgx(t, dsn), connect(t, dsn)
	exec(t, own, "CREATE TYPE pair AS (a int4, b int4)")
	require.NoError(t, own.LoadTypes(t.Context(), "pair"))
	loaded, err := peer.LoadType(t.Context(), "pair")
	require.NoError(t, err)
	peer.TypeMap().RegisterType(loaded)
	far := time.Date(11761000, 1, 1, 0, 0, 0, 0, time.UTC)
	for i, c := range []struct {
		name string
		arg  any
	}{
		{"int8", 1.9}, {"int2", float32(1.9)}, {"int8", math.NaN()}, {"int8", float64(1 << 63)}, {"oid", 1.9},
		{"int4", pgtype.Float8{Float64: 1.9, Valid: true}}, {"int4", &pgtype.Float4{Float32: 1.9, Valid: true}}, {"int4", sql.NullFloat64{Float64: 1.9, Valid: true}},
		{"int4[]", []float64{1.9}}, {"pair", struct{ A, B float64 }{1, 1.9}},
		{"int4range", pgtype.Range[float64]{Lower: 1.9, LowerType: pgtype.Inclusive, UpperType: pgtype.Unbounded, Valid: true}},
		{"float4", 1e300}, {"float4", 1e-300}, {"float4[]", []float64{1e300}},
		{"timestamptz", far.AddDate(-11174400, 0, 0)}, {"timestamp", far.AddDate(-11174400, 0, 0)}, {"date", far},
		{"uuid", make([]byte, 15)}, {"inet", netip.MustParseAddr("fe80::1%eth0")}, {`"char"`, rune(-1)},
		{"int4[]", pgtype.Array[int]{Elements: []int{1, 2, 3}, Dims: []pgtype.ArrayDimension{{Length: 2, LowerBound: 1}}, Valid: true}},
	} {
		table := fmt.Sprint("t", i)
		exec(t, own, fmt.Sprintf("CREATE TABLE %s (v %s)", table, c.name))
		write := "INSERT INTO " + table + " VALUES ($1)"
		for range 3 {
			assert.ErrorContains(t, errOf(own.Exec(t.Context(), write, c.arg)), "argument $1", "%#v to %s", c.arg, c.name)
			assert.Error(t, errOf(own.CopyFrom(t.Context(), pgx.Identifier{table}, []string{"v"}, pgx.CopyFromRows([][]any{{c.arg}}))), "%#v to %s", c.arg, c.name)
		}
		assert.NoError(t, errOf(peer.Exec(t.Context(), write, c.arg)), "pgx now refuses %#v to %s, so the docs need not list it", c.arg, c.name)
	}
}

func TestMatricesDoNotDependOnEarlierArguments(t *testing.T) {
	t.Parallel()
	c := connect(t, pgtest.Schema(t))
	exec(t, c, "CREATE TYPE grid AS (cells int8[])")
	require.NoError(t, c.LoadTypes(t.Context(), "grid"))
	type grid struct{ Cells [][]int }
	const array, composite = "SELECT $1::int4[]::text", "SELECT $1::grid::text"
	for range 3 {
		assert.Equal(t, "{NULL}", value[string](t, c, array, []*int64{nil}))
		assert.Equal(t, "{{1},{2}}", value[string](t, c, array, [][]int{{1}, {2}}))
		assert.Equal(t, `("{{1},{2}}")`, value[string](t, c, composite, grid{[][]int{{1}, {2}}}))
		assert.Equal(t, `{[1],"[2, 3]"}`, value[string](t, c, "SELECT $1::jsonb[]::text", [][]int{{1}, {2, 3}}))
		assert.ErrorContains(t, errOf(c.Exec(t.Context(), array, [][]int{{1}, {2, 3}})), "rectangular")
		assert.ErrorContains(t, errOf(c.Exec(t.Context(), array, [][][]int{{{1}}, {{2, 3}}})), "rectangular")
		assert.ErrorContains(t, errOf(c.Exec(t.Context(), composite, grid{[][]int{{1}, {2, 3}}})), "argument $1")
	}
	peer := connectPgx(t, pgtest.DSN(t))
	exec(t, peer, array, [][]int{{1}, {2}})
	assert.Equal(t, "{{1},{2}}", value[string](t, peer, array, [][]int{{1}, {2, 3}}), "the docs say so")
}
