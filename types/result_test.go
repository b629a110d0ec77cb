package types_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/types"
)

// formatsOf returns the formats in which the expression's type can be read.
func (s *session) formatsOf(t require.TestingT, expression string) []types.Format {
	if s.HasBinary(s.exec(t, "SELECT "+expression)[0].oid) {
		return formats
	}
	return formats[:1]
}

// assertReads scans the expression into a new value of want's type.
func (s *session) assertReads(t *testing.T, expression string, want any) {
	t.Helper()
	for _, format := range s.formatsOf(t, expression) {
		dest := reflect.New(reflect.TypeOf(want))
		if assert.NoError(t, s.scan(t, expression, format, dest.Interface()), "%s in format %d", expression, format) {
			assert.Equal(t, want, dest.Elem().Interface(), "%s in format %d", expression, format)
		}
	}
}

func TestResultsAreExactFromBothFormats(t *testing.T) {
	s := open(t)
	for _, c := range []struct {
		expression string
		want       any
	}{
		{"(-9223372036854775808)::int8", int64(math.MinInt64)},
		{"1::int8", int8(1)},
		{"7::int2", count(7)},
		{"2.00", 2},
		{"'42'::text", int32(42)},
		{"(2 ^ 62)::float8", int64(1 << 62)},
		{"18446744073709551615", uint64(math.MaxUint64)},
		{"4294967295::oid", uint32(math.MaxUint32)},
		{"0.1::float4", 0.1},
		{"0.1::float8", float32(0.1)},
		{"19.990", 19.99},
		{"(2 ^ 62)::int8", float64(1 << 62)},
		{"'-Infinity'::float4", math.Inf(-1)},
		{"1e23::float8", "9.999999999999999e+22"},
		{"1180591620717411303424", new(big.Int).Lsh(big.NewInt(1), 70)},
		{"0.125", big.NewRat(1, 8)},
		{"0.00001230", numeric("1.230e-5")},
		{"0.0::numeric(1)", types.Numeric{}},
		{"true", true},
		{"0", false},
		{"true", "t"},
		{"12", label("12")},
		{"12", []byte("12")},
		{"''", []byte{}},
		{"''::bytea", []byte{}},
		{`'\x00ff'::bytea`, "\x00\xff"},
		{`'\x00ff'::bytea`, blob{0, 255}},
		{`'\x00ff'::bytea`, [2]byte{0, 255}},
		{"'" + uuidText + "'::uuid", uuidBytes},
		{"'" + uuidText + "'::uuid", uuidText},
		{"'2024-01-02 03:04:05.6'::timestamp", morning},
		{"'2024-01-02 04:04:05.6+01'::timestamptz", instant(morning)},
		{"'2024-01-02 03:04:05.6'::timestamptz", "2024-01-02 03:04:05.6+00"},
		{"'0044-03-15 BC'::date", time.Date(-43, 3, 15, 0, 0, 0, 0, time.UTC)},
		{"'-infinity'::date", types.Timestamp{Infinity: -1}},
		{"'infinity'::timestamp", "infinity"},
		{"'24:00'::time", endOfDay},
		{"'24:00'::time", types.TimeOfDay(24 * time.Hour)},
		{"'01:00'::time", time.Hour},
		{"'1 day -1 second'::interval", 24*time.Hour - time.Second},
		{"1000000000", time.Second},
		{"'1.2.3.4'::inet", netip.MustParseAddr("1.2.3.4")},
		{"'1.2.3.4'::inet", net.IP{1, 2, 3, 4}},
		{"'10.0.0.1/8'::inet", netip.MustParsePrefix("10.0.0.1/8")},
		{"'10/8'::cidr", net.IPNet{IP: net.IP{10, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}},
		{"'01:02:03:04:05:06'::macaddr", net.HardwareAddr{1, 2, 3, 4, 5, 6}},
		{"B'101'", types.Bits{Bytes: []byte{0xa0}, Len: 3}},
		{`'{"name":"x"}'::jsonb`, item{"x"}},
		{`'{"a":1.5,"b":"\"9007199254740993"}'::json`, map[string]any{"a": 1.5, "b": `"9007199254740993`}},
		{`'[9007199254740993]'::jsonb`, []any{json.Number("9007199254740993")}},
		{`'[1]'::jsonb`, json.RawMessage("[1]")},
		{`ARRAY['{"name":"x"}'::jsonb]`, []item{{"x"}}},
		{"'{}'::int[]", [][]int{}},
		{"'{{1,2},{3,4}}'::int[]", [][2]int{{1, 2}, {3, 4}}},
		{`ARRAY[NULL, 'NULL', '', 'a"\']`, []*string{nil, ptr("NULL"), ptr(""), ptr(`a"\`)}},
		{"ARRAY[1, NULL]", []any{int64(1), nil}},
		{`ARRAY['\x00'::bytea, NULL]`, [][]byte{{0}, nil}},
		{"'1 2'::int2vector", []int16{1, 2}},
		{"'{(1,1),(0,0);(2,2),(0,0)}'::box[]", []string{"(1,1),(0,0)", "(2,2),(0,0)"}},
		{"'[0:1]={1,2}'::int[]", types.Array[int]{Elements: []int{1, 2}, Dims: []types.Dimension{{Len: 2}}}},
		{"'[1,4]'::int4range", halfOpen(1, 5)},
		{"ARRAY['empty'::int4range, '(,)']", []types.Range[int]{{Empty: true}, {}}},
		{"'[2024-01-02 03:04:05.6,infinity)'::tsrange", halfOpen(types.Timestamp{Time: morning}, types.Timestamp{Infinity: 1})},
		{"NULL::int", (*int)(nil)},
		{"NULL::bytea", []byte(nil)},
		{"NULL::int", sql.Null[int]{}},
		{"1", ptr(ptr(1))},
		{"1", sql.NullString{String: "1", Valid: true}},
		{"'1s'::interval", sql.Null[time.Duration]{V: time.Second, Valid: true}},
		{"ARRAY[1]", sql.Null[[]int]{V: []int{1}, Valid: true}},
	} {
		s.assertReads(t, c.expression, c.want)
	}
}

func TestDestinationSaysWhatIsWanted(t *testing.T) {
	s := open(t)
	for _, c := range []struct {
		expression string
		want       any
	}{
		{"avg(n) FROM unnest('{3,3,4}'::int[]) n", 10.0 / 3},
		{"9007199254740993", float64(1 << 53)},
		{"16777217", float32(1 << 24)},
		{"1e-400", 0.0},
		{"pi()", float32(math.Pi)},
		{"'Infinity'::float8", float32(math.Inf(1))},
		{"ARRAY[1 / 3.0]", []float64{1.0 / 3}},
		{"ARRAY[pi()]", []float32{math.Pi}},
		{"'1 2'::int2vector::int4[]", []int32{1, 2}},
		{"'[0:1][-1:-1]={{1},{2}}'::int[]", [][]int{{1}, {2}}},
		{"'{{1,2},{3,4}}'::int[]", []int{1, 2, 3, 4}},
		{"'2024-01-02 03:04:05.6'::text", morning},
		{`'"2024-01-02T03:04:05.6Z"'::jsonb`, morning},
		{"'01:00:00'::text", time.Hour},
		{"'null'::jsonb", (*item)(nil)},
		{"' null '::json", (*map[string]int)(nil)},
		{"'null'::jsonb", (*int)(nil)},
		{"'null'::text", (*item)(nil)},
		{"'null'::jsonb", sql.Null[item]{}},
		{`ARRAY['null'::jsonb, '{"name":"x"}']`, []*item{nil, {"x"}}},
		{"'null'::jsonb", ptr("null")},
		{"'null'::jsonb", ptr(json.RawMessage("null"))},
		{"'null'::jsonb", &sql.NullString{String: "null", Valid: true}},
	} {
		s.assertReads(t, c.expression, c.want)
	}
}

func TestBooleansAreSpeltAsTheServerReadsThem(t *testing.T) {
	s := open(t)
	for _, text := range []string{"true", "FALSE", " tR\n", "y", "Yes", "n", "no", "on", "of", "OFF", "1", "0", "", "o", "10", "truee", "offf"} {
		var got bool
		err := s.Decode(types.BoolOID, types.Text, []byte(text), &got)
		want, refusal := s.selectOne(t, "$1::bool", types.Text, column{data: []byte(text)})
		require.Equal(t, refusal == nil, err == nil, "%q", text)
		assert.Equal(t, string(want.data) == "t", got, "%q", text)
	}
}

func TestOtherServersSpellingsAreRead(t *testing.T) {
	for _, c := range []struct {
		oid  types.OID
		text string
		want any
	}{
		{types.Int4OID, " +7", int64(7)},
		{types.Float8OID, "1.0E10", 1e10},
		{types.Float8OID, "-inf", math.Inf(-1)},
		{types.TimestamptzOID, "2024-01-02T03:04:05.600000Z", morning},
		{types.TimestamptzOID, "2024-01-02 03:04:05.6-0530", time.Date(2024, 1, 2, 3, 4, 5, 6e8, time.FixedZone("", -19800))},
		{types.DateOID, "Infinity", []byte("infinity")},
	} {
		got, err := types.NewSettings(nil).Value(c.oid, types.Text, []byte(c.text))
		require.NoError(t, err, c.text)
		assert.Equal(t, c.want, got)
	}
}

func TestInexactResultsAreRefused(t *testing.T) {
	s := open(t)
	for _, c := range []struct {
		expression string
		dest       any
		message    string
	}{
		{"3000000000", new(int32), "cannot scan int8 into *int32: the value is out of range"},
		{"128", new(int8), "out of range"},
		{"-1", new(uint64), "out of range"},
		{"18446744073709551616", new(uint64), "out of range"},
		{"1.5", new(int), "not a whole number"},
		{"1.5::float8", new(big.Int), "not a whole number"},
		{"'NaN'::float8", new(int), "out of range"},
		{"'x'", new(int), "not a number"},
		{"B'101'", new(int), "do not match"},
		{"'1'::bytea", new(int), "do not match"},
		{"1e400", new(float64), "out of range"},
		{"1e39::float8", new(float32), "out of range"},
		{"1e39", new(float32), "out of range"},
		{"'0x10p0'", new(float64), "not a number"},
		{"'o'", new(bool), "do not match"},
		{"'13/02/2024'", new(time.Time), "do not match"},
		{"'null'::jsonb", new(int), "not a number"},
		{"2", new(bool), "do not match"},
		{"NULL::text", new(string), "NULL"},
		{"NULL::numeric", new(types.Numeric), "NULL"},
		{"NULL::record", types.Composite{nil}, "NULL"},
		{"ARRAY[1, NULL]", new([]int), "element 2: the value is NULL"},
		{"'infinity'::timestamptz", new(time.Time), "infinite"},
		{"1", new(time.Time), "do not match"},
		{"'1 mon'::interval", new(time.Duration), "months"},
		{"'200000 days'::interval", new(time.Duration), "out of range"},
		{"'01:00+02'::timetz", new(types.TimeOfDay), "do not match"},
		{"'10.0.0.1/8'::inet", new(netip.Addr), "netmask"},
		{"'x'::bytea", new([16]byte), "do not match"},
		{"'{{{1},{2}}}'::int[]", new([][]int), "3 dimensions"},
		{"'{1}'::int[]", new([][]int), "do not match"},
		{"'{1}'::int[]", new([2]int), "length 1"},
		{"ROW(1, 2)", types.Composite{new(int)}, "2 fields"},
		{"'[1]'::json", new(item), "JSON"},
		{"1", 0, "must be a pointer"},
		{"1", (*int)(nil), "must be a pointer"},
		{"1", (*sql.NullInt64)(nil), "must be a pointer"},
		{"1", new(chan int), "do not match"},
	} {
		for _, format := range s.formatsOf(t, c.expression) {
			err := s.scan(t, c.expression, format, c.dest)
			assert.ErrorContains(t, err, c.message, "%s in format %d", c.expression, format)
			assert.NotErrorIs(t, err, types.ErrMalformed, c.expression)
		}
	}
}

func TestValueHasTheTypesThatDatabaseSQLProgramsExpect(t *testing.T) {
	s := open(t)
	unnamed := time.FixedZone("", 0)
	for expression, want := range map[string]any{
		"1::int2": int64(1), "1::oid": []byte("1"), "0.1::float4": 0.1, "true": true, "1.50": []byte("1.50"),
		"'a'::char(2)": "a ", `'a'::"char"`: "a", "'a'::name": []byte("a"), "'a'::bytea": []byte("a"),
		"'{}'::jsonb": []byte("{}"), "'1 day'::interval": []byte("1 day"), "ARRAY[1]": []byte("{1}"), "NULL::int": nil,
		"'2024-01-02 03:04:05.6'::timestamp":   morning.In(unnamed),
		"'2024-01-02 03:04:05.6'::timestamptz": morning,
		"'infinity'::date":                     []byte("infinity"),
		"'03:00+02'::timetz":                   time.Date(0, 1, 1, 3, 0, 0, 0, time.FixedZone("", 7200)),
	} {
		for _, format := range s.formatsOf(t, expression) {
			c, err := s.selectOne(t, expression, format)
			require.NoError(t, err)
			got, err := s.Value(c.oid, c.format, c.data)
			require.NoError(t, err)
			assert.Equal(t, want, got, "%s in format %d", expression, format)
		}
	}
}

func TestCompositeFieldsScanIntoTheirDestinations(t *testing.T) {
	s := open(t)
	var (
		text, empty string
		null        = ptr(1)
		raw         []byte
		when        sql.NullTime
		list        []string
		inner       int
	)
	require.NoError(t, s.scan(t,
		`ROW('a"\,', '', NULL, '\x00'::bytea, '2024-01-02 03:04:05.6'::timestamptz, ARRAY['b "c'], ROW(7), 'skipped')`,
		types.Text, types.Composite{&text, &empty, &null, &raw, &when, &list, types.Composite{&inner}, nil}))
	assert.Equal(t, []any{`a"\,`, "", (*int)(nil), []byte{0}, morning, []string{`b "c`}, 7},
		[]any{text, empty, null, raw, when.Time, list, inner})
}

func TestDestinationsDoNotKeepTheSourceOrTheLastRow(t *testing.T) {
	s := types.NewSettings(nil)
	src := []byte(`{"a":1}`)
	var (
		raw    []byte
		boxed  any
		object = map[string]int{"stale": 1}
	)
	for _, dest := range []any{&raw, &boxed, &object} {
		require.NoError(t, s.Decode(types.JSONOID, types.Text, src, dest))
	}
	clear(src)
	assert.Equal(t, []any{[]byte(`{"a":1}`), []byte(`{"a":1}`), map[string]int{"a": 1}}, []any{raw, boxed, object})
}

func TestBytesThatNoServerSendsAreMalformed(t *testing.T) {
	s := types.NewSettings(nil)
	for _, oid := range []types.OID{
		types.Int2OID, types.Int4OID, types.Int8OID, types.Float8OID, types.BoolOID, types.NumericOID, types.UUIDOID,
		types.DateOID, types.TimestamptzOID, types.TimetzOID, types.IntervalOID, types.InetOID, types.JSONBOID,
		types.VarbitOID, types.Int4ArrayOID, types.Int4rangeOID, types.Int4multirangeOID,
	} {
		for _, dest := range []any{new(any), new(string)} {
			assert.ErrorIs(t, s.Decode(oid, types.Binary, []byte{2, 2, 2}, dest), types.ErrMalformed, types.Name(oid))
		}
	}
	for _, oid := range []types.OID{types.Int4OID, types.Float8OID, types.BoolOID, types.ByteaOID} {
		assert.ErrorIs(t, s.Decode(oid, types.Text, []byte(`\xZ`), new(any)), types.ErrMalformed, types.Name(oid))
	}
}

func TestValueTypesWorkThroughValueAndScanAlone(t *testing.T) {
	s := open(t)
	for _, c := range []struct {
		typeName string
		v        any
	}{
		{"numeric", numeric("-1.50")},
		{"interval", types.Interval{Months: 1, Days: -2, Microseconds: 3}},
		{"time", types.TimeOfDay(24 * time.Hour)},
		{"timestamptz", types.Timestamp{Time: morning}},
		{"date", types.Timestamp{Infinity: 1}},
		{"varbit", types.Bits{Bytes: []byte{0x80}, Len: 1}},
		{"tstzrange", halfOpen(morning, morning.Add(time.Hour))},
		{"text", types.Multirange[int]{halfOpen(1, 2), {Empty: true}}},
		{"bytea[]", types.Array[[]byte]{Elements: [][]byte{{0}, []byte("a")}, Dims: []types.Dimension{{Len: 2, Lower: 1}}}},
	} {
		param, err := s.encode("typed", s.oid(t, c.typeName), wraps{must(c.v.(driver.Valuer).Value())})
		require.NoError(t, err)
		result, err := s.selectOne(t, "$1::"+c.typeName, types.Text, param)
		require.NoError(t, err)
		dest := reflect.New(reflect.TypeOf(c.v))
		require.NoError(t, dest.Interface().(sql.Scanner).Scan(must(s.Value(result.oid, types.Text, result.data))))
		assert.Equal(t, c.v, dest.Elem().Interface())
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestNamesAreTheCatalogs(t *testing.T) {
	s := open(t)
	var oids []types.OID
	var names []string
	require.NoError(t, s.scan(t, "ROW(array_agg(oid), array_agg(typname)) FROM pg_type WHERE oid < 10000 AND typtype = 'b' AND typname !~ '^_pg_'",
		types.Text, types.Composite{&oids, &names}))
	require.NotEmpty(t, oids)
	for i, oid := range oids {
		assert.Equal(t, names[i], types.Name(oid))
	}
}

func TestBoxesOfUnknownTypeAreNotSplitAtTheirCommas(t *testing.T) {
	var list types.Array[*string]
	for _, text := range []string{"{(1,1),(0,0)}", "[0:1]={NULL;(1,1),(0,0)}", "{NULL;NULL}"} {
		assert.ErrorContains(t, list.Scan(text), "text[]", text)
	}
	for _, text := range []string{`{"(1,1),(0,0)"}`, "{(1),(2)}", "{a;b}", "{;}", "{NULL}"} {
		assert.NoError(t, list.Scan(text), text)
	}
}
