package types_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/types"
)

type (
	label   string
	count   uint16
	blob    []byte
	octet   uint8
	id      [16]byte
	instant time.Time
	item    struct {
		Name string `json:"name"`
	}
	wraps     struct{ inner any }
	endless   struct{}
	byPointer struct{}
	failing   struct{ err error }
	overrides struct{ types.Range[int] }
)

func (w wraps) Value() (driver.Value, error)    { return w.inner, nil }
func (e endless) Value() (driver.Value, error)  { return e, nil }
func (*byPointer) Value() (driver.Value, error) { return "by pointer", nil }
func (f failing) Value() (driver.Value, error)  { return nil, f.err }
func (overrides) Value() (driver.Value, error)  { return "[7,8)", nil }

func ptr[T any](v T) *T { return &v }

func numeric(text string) types.Numeric {
	n, err := types.ParseNumeric(text)
	if err != nil {
		panic(err)
	}
	return n
}

func halfOpen[T any](lower, upper T) types.Range[T] {
	return types.Range[T]{
		Lower: types.Bound[T]{Value: lower, Kind: types.Inclusive},
		Upper: types.Bound[T]{Value: upper, Kind: types.Exclusive},
	}
}

const uuidText = "00010203-0405-0607-0809-0a0b0c0d0e0f"

var (
	uuidBytes = [16]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	morning   = time.Date(2024, 1, 2, 3, 4, 5, 600_000_000, time.UTC)
	lastNano  = time.Date(2024, 1, 2, 23, 59, 59, 999_999_999, time.UTC)
	endOfDay  = time.Date(0, 1, 2, 0, 0, 0, 0, time.UTC)
)

const argumentTypes = `CREATE TYPE pg_temp.mood AS ENUM ('calm', 'a\b');
	CREATE TYPE pg_temp.pair AS (a text, b bytea, c interval, d int[])`

type argumentCase struct {
	v          any
	to, stored string
}

func argumentCases() []argumentCase {
	loop := []any{nil}
	loop[0] = &loop
	return []argumentCase{
		{[]byte(`{"a": "\n"}`), "json", `{"a": "\n"}`},
		{[]byte(`{"a": 1}`), "jsonb", `{"a": 1}`},
		{[]byte(`{"a": "\n"}`), "text", `{"a": "\n"}`},
		{[]byte("1234"), "int4", "1234"},
		{[]byte(uuidText), "uuid", uuidText},
		{[]byte("0123456789abcdef"), "uuid", "30313233-3435-3637-3839-616263646566"},
		{[]byte("hi"), "text", "hi"},
		{[]byte(nil), "bytea", "(null)"},
		{[]byte{}, "bytea", `\x`},
		{blob{0, 255}, "bytea", `\x00ff`},
		{[]octet{0, 255}, "bytea", `\x00ff`},
		{[]octet{1, 2}, "int2[]", "{1,2}"},
		{time.Nanosecond, "bytea", `\x31`},
		{byPointer{}, "text", refused},
		{[]byPointer{{}}, "jsonb[]", refused},
		{struct{ hidden int }{1}, "jsonb", refused},
		{errors.New("hidden"), "text", refused},
		{struct{}{}, "jsonb", "{}"},
		{[]any{map[string]*item{"a": {"\uFFFD"}}}, "json", "[{\"a\":{\"name\":\"\uFFFD\"}}]"},
		{[]any{map[string]int{"\xff": 1}}, "json", refused},
		{struct{ N big.Int }{*big.NewInt(7)}, "jsonb", `{"N": 7}`},
		{`a\b`, "bytea", `\x615c62`},
		{`\x41`, "bytea", `\x5c783431`},
		{"é", "bytea", `\xc3a9`},
		{42, "bytea", `\x3432`},
		{"a\x00b", "text", refused},
		{"\xff", "text", refused},
		{label(""), "text", ""},
		{int64(42), "text", "42"},
		{1.9, "int8", refused},
		{math.NaN(), "int8", refused},
		{2.0, "int2", "2"},
		{float64(1 << 62), "int8", "4611686018427387904"},
		{40000, "int2", refused},
		{count(7), "int2", "7"},
		{" 7", "int4", "7"},
		{uint64(math.MaxUint64), "numeric", "18446744073709551615"},
		{uint64(math.MaxUint64), "int8", refused},
		{uint32(math.MaxUint32), "oid", "4294967295"},
		{1e300, "float4", refused},
		{1e-300, "float4", refused},
		{math.Inf(-1), "float8", "-Infinity"},
		{float32(0.1), "float4", "0.1"},
		{"1.50e1", "numeric", "15.0"},
		{numeric("NaN"), "numeric", "NaN"},
		{types.Numeric{}, "numeric", "0"},
		{new(big.Int).Lsh(big.NewInt(1), 70), "numeric", "1180591620717411303424"},
		{big.NewRat(1, 8), "numeric", "0.125"},
		{big.NewRat(1, 3), "numeric", refused},
		{big.NewFloat(1.5), "numeric", "1.5"},
		{true, "bool", "t"},
		{"yes", "bool", "t"},
		{true, "int4", refused},

		{time.Second, "interval", "00:00:01"},
		{time.Second, "int8", "1000000000"},
		{-1500 * time.Nanosecond, "interval", "-00:00:00.000002"},
		{25 * time.Hour, "time", refused},
		{sql.Null[time.Duration]{V: time.Second, Valid: true}, "interval", "00:00:01"},
		{types.Interval{Months: -14, Days: 3, Microseconds: -1}, "interval", "-1 years -2 mons +3 days -00:00:00.000001"},
		{time.Date(586600, 1, 1, 0, 0, 0, 0, time.UTC), "timestamptz", refused},
		{time.Unix(math.MaxInt64, 0), "timestamptz", refused},
		{time.Unix(math.MinInt64, 0), "date", refused},
		{lastNano, "timestamptz", "2024-01-03 00:00:00+00"},
		{lastNano, "date", "2024-01-02"},
		{lastNano, "time", "24:00:00"},
		{lastNano, "text", "2024-01-02 23:59:59.999999999Z"},
		{morning.In(time.FixedZone("", -5*3600)), "timestamp", "2024-01-01 22:04:05.6"},
		{morning.In(time.FixedZone("", 3725)), "timetz", "04:06:10.6+01:02:05"},
		{time.Date(-43, 3, 15, 0, 0, 0, 0, time.UTC), "date", "0044-03-15 BC"},
		{time.Time{}, "timestamptz", "0001-01-01 00:00:00+00"},
		{ptr(instant(morning)), "date", "2024-01-02"},
		{endOfDay, "time", "24:00:00"},
		{endOfDay, "timetz", "24:00:00+00"},
		{endOfDay, "date", "0001-01-02 BC"},
		{types.TimeOfDay(24 * time.Hour), "time", "24:00:00"},
		{types.Timestamp{Infinity: -1}, "date", "-infinity"},
		{types.Timestamp{Infinity: 1}, "timestamptz", "infinity"},
		{"January 2, 2024", "timestamptz", "2024-01-02 00:00:00+00"},
		{"2023-02-29", "date", refused},

		{uuidBytes, "uuid", uuidText},
		{id(uuidBytes), "uuid", uuidText},
		{uuidBytes, "bytea", `\x000102030405060708090a0b0c0d0e0f`},
		{[2]byte{1, 2}, "bytea", `\x0102`},
		{netip.MustParseAddr("::ffff:1.2.3.4"), "inet", "::ffff:1.2.3.4"},
		{netip.MustParseAddr("fe80::1%eth0"), "inet", refused},
		{netip.Addr{}, "inet", "(null)"},
		{netip.MustParsePrefix("10.0.0.1/8"), "inet", "10.0.0.1/8"},
		{netip.MustParsePrefix("10.0.0.1/8"), "cidr", refused},
		{net.IPv4(1, 2, 3, 4), "inet", "1.2.3.4"},
		{net.IP{1, 2, 3, 4}, "bytea", `\x01020304`},
		{&net.IPNet{IP: net.IPv4(10, 0, 0, 0), Mask: net.CIDRMask(8, 32)}, "cidr", "10.0.0.0/8"},
		{net.HardwareAddr{1, 2, 3, 4, 5, 6}, "macaddr", "01:02:03:04:05:06"},
		{net.HardwareAddr{1, 2, 3, 4, 5, 6}, "macaddr8", "01:02:03:ff:fe:04:05:06"},
		{types.Bits{Bytes: []byte{0xa0}, Len: 3}, "varbit", "101"},
		{types.Bits{Len: 3}, "varbit", refused},

		{json.RawMessage(`["\t"]`), "json", `["\t"]`},
		{map[string]int{"a": 1}, "jsonb", `{"a": 1}`},
		{map[string]int(nil), "jsonb", "(null)"},
		{&item{"x"}, "json", `{"name":"x"}`},
		{item{"\xff"}, "json", refused},
		{item{"\ufffd"}, "jsonb", "{\"name\": \"\ufffd\"}"},
		{item{"x"}, "int4", refused},
		{[]int{1, 2}, "json", "[1,2]"},
		{[]item{{"x"}}, "jsonb[]", `{"{\"name\": \"x\"}"}`},

		{[][]int64{{1}, {2, 3}}, "int8[]", refused},
		{[][]int64{{1, 2}, {3}}, "int8[]", refused},
		{[][]int64{{}, {}}, "int8[]", "{}"},
		{[][]int64{{}, {1}}, "int8[]", refused},
		{time.Second, "oid", "1000000000"},
		{[]any{1, []int{2}}, "int8[]", refused},
		{[][]int64{{1, 2}, {3, 4}}, "int8[]", "{{1,2},{3,4}}"},
		{[2]*int{ptr(1)}, "int4[]", "{1,NULL}"},
		{[]int{}, "int4[]", "{}"},
		{[]int(nil), "int4[]", "(null)"},
		{[]int{1}, "bytea", refused},
		{[]string{"", "null", `a"\`, "a b", "{,}"}, "text[]", `{"","null","a\"\\","a b","{,}"}`},
		{[]string{`a\b`}, "bytea[]", `{"\\x615c62"}`},
		{[][]byte{{0}, nil}, "bytea[]", `{"\\x00",NULL}`},
		{[]time.Duration{time.Second}, "interval[]", "{00:00:01}"},
		{[]string{"(1,1),(0,0)", "(2,2),(0,0)"}, "box[]", "{(1,1),(0,0);(2,2),(0,0)}"},
		{"{ 1, 2 }", "int4[]", "{1,2}"},
		{types.Array[int]{Elements: []int{1, 2}, Dims: []types.Dimension{{Len: 2, Lower: -1}}}, "int4[]", "[-1:0]={1,2}"},
		{types.Array[int]{Elements: []int{1}, Dims: []types.Dimension{{Len: 2, Lower: 1}}}, "int4[]", refused},
		{halfOpen(1, 5), "int4range", "[1,5)"},
		{halfOpen(morning, morning.AddDate(0, 0, 1)), "daterange", "[2024-01-02,2024-01-03)"},
		{halfOpen[*int](nil, nil), "int4range", refused},
		{types.Range[int]{}, "int8range", "(,)"},
		{[]types.Range[int]{{Empty: true}, halfOpen(1, 2)}, "int4range[]", `{empty,"[1,2)"}`},
		{overrides{}, "int4range", "[7,8)"},
		{label(`a\b`), "pg_temp.mood", `a\b`},
		{[]label{"calm", `a\b`}, "pg_temp.mood[]", `{calm,"a\\b"}`},
		{types.Composite{"", []byte{0}, time.Second, []int{1, 2}}, "pg_temp.pair", `("","\\x00",00:00:01,"{1,2}")`},
		{types.Composite{`"`, nil, nil, nil}, "pg_temp.pair", `("""",,,)`},

		{nil, "int4", "(null)"},
		{(*int)(nil), "int4", "(null)"},
		{(*wraps)(nil), "int4", "(null)"},
		{(*byPointer)(nil), "text", "by pointer"},
		{ptr(ptr("x")), "text", "x"},
		{&morning, "date", "2024-01-02"},
		{wraps{wraps{ptr(int64(3))}}, "int4", "3"},
		{sql.NullString{}, "text", "(null)"},
		{sql.NullInt64{Int64: 1, Valid: true}, "int4", "1"},
		{sql.Null[[]int]{V: []int{1}, Valid: true}, "int4[]", "{1}"},
		{endless{}, "text", refused},
		{loop, "text[]", refused},
		{make(chan int), "text", refused},
	}
}

func TestArgumentsAreStoredExactlyOrRefusedByEveryRoute(t *testing.T) {
	s := open(t)
	s.exec(t, argumentTypes)
	for _, c := range argumentCases() {
		assert.Equal(t, c.stored, s.stored(t, c.to, c.v), "%T to %s", c.v, c.to)
	}
}

func TestArgumentsAreStoredAlikeInEveryStatementMode(t *testing.T) {
	for _, mode := range []string{"oneshot", "auto", "named"} {
		session, err := conn.Connect(t.Context(), pgtest.DSN(t)+" timezone=UTC statement_mode="+mode)
		require.NoError(t, err)
		t.Cleanup(func() { session.Close() })
		_, err = session.Exec(t.Context(), argumentTypes)
		require.NoError(t, err)
		for _, c := range argumentCases() {
			query := "SELECT CASE num_nulls($1::" + c.to + ") WHEN 1 THEN '(null)' ELSE format('%s', $1) END"
			for range 3 { // a statement that repeats is prepared
				stored := refused
				err := session.QueryRow(t.Context(), query, c.v).Scan(&stored)
				assert.Equal(t, c.stored, stored, "%T to %s in %s mode (%v)", c.v, c.to, mode, err)
			}
		}
	}
}

func TestOnlyArgumentsThatDependOnTheTypeAskForIt(t *testing.T) {
	s := types.NewSettings(nil)
	for _, v := range []any{1, 1.5, "é", []byte("plain"), true, morning, nil, numeric("1"), halfOpen(1, 2)} {
		_, format, _, err := s.Encode(nil, 0, v)
		require.NoError(t, err, "%T", v)
		assert.Equal(t, types.Text, format)
	}
	for _, v := range []any{`\`, "\x00", []byte{0xff}, time.Second, []int{1}, uuidBytes, item{}, endOfDay} {
		_, _, _, err := s.Encode(nil, 0, v)
		assert.ErrorIs(t, err, types.ErrNeedsType, "%T", v)
	}
}

func TestPlainStringsGetBinaryAndFreeFormOnesDoNot(t *testing.T) {
	s := types.NewSettings(nil)
	for oid, text := range map[types.OID]string{
		types.Int4OID: "-1", types.Float8OID: "1.5e3", types.BoolOID: "true", types.NumericOID: "1.50",
		types.UUIDOID: uuidText, types.TimestamptzOID: "2024-01-02T03:04:05Z", types.Int4ArrayOID: "{1,NULL}",
	} {
		_, _, err := s.EncodeBinary(nil, oid, text)
		assert.NoError(t, err, types.Name(oid))
	}
	for oid, text := range map[types.OID]string{
		types.TimestamptzOID: "2024-01-02 03:04:05", types.DateOID: "01/02/2024", types.IntervalOID: "-1 2:03:04",
		types.PointOID: "(1,2)", 99999: "x",
	} {
		_, _, err := s.EncodeBinary(nil, oid, text)
		assert.ErrorIs(t, err, types.ErrNeedsText, types.Name(oid))
	}
}

func TestEncodeErrorNamesBothTypesAndKeepsItsCause(t *testing.T) {
	cause := errors.New("no value today")
	_, _, _, err := types.NewSettings(nil).Encode(nil, types.Int4ArrayOID, []failing{{cause}})
	require.ErrorIs(t, err, cause)
	assert.EqualError(t, err, "cannot encode []types_test.failing as int4[]: element 1: no value today")
}
