package types_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pqwire/pqwire/types"
)

type (
	userID   int64
	userIDs  []userID
	weight   float32
	plainKey [16]byte
)

// seen records what a Scanner is given.
type seen string

func (s *seen) Scan(src any) error {
	*s = seen(fmt.Sprintf("%T %v", src, src))
	return nil
}

// destinations are zero values of the types to scan into.
var destinations = []any{
	"", []byte(nil), json.RawMessage(nil), seen(""), int64(0), int16(0), float32(0), 0.0, false, time.Time{}, time.Duration(0),
	[16]byte{}, plainKey{}, types.Numeric{}, types.Interval{}, types.TimeOfDay(0), types.Timestamp{}, netip.Prefix{},
	(*string)(nil), (*int64)(nil), (*time.Time)(nil), sql.NullString{}, sql.NullInt64{}, sql.NullTime{}, sql.Null[time.Duration]{},
	[]int64(nil), []int16(nil), userIDs(nil), []float32(nil), []weight(nil), []float64(nil), []bool(nil), []string(nil), []label(nil),
	[][16]byte(nil), []plainKey(nil), []time.Time(nil), []time.Duration(nil), []types.Interval(nil), []types.Numeric(nil),
	[]*string(nil), []any(nil), []seen(nil), [][]byte(nil), [][]*string(nil), [2]string{}, types.Array[*string]{},
	types.Range[string]{}, types.Range[int]{}, types.Range[time.Time]{}, types.Multirange[string](nil), map[string]any(nil),
}

// show prints all of a value: what its pointers hold, and the zones of its times.
func show(v reflect.Value) string {
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice) && v.IsNil():
		return "nil"
	case kind == reflect.Pointer || kind == reflect.Interface:
		return v.Elem().Type().String() + ":" + show(v.Elem())
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		text := "["
		for i := range v.Len() {
			text += show(v.Index(i)) + "|"
		}
		return text
	}
	if a, ok := v.Interface().(types.Array[*string]); ok {
		return fmt.Sprint(a.Dims, show(reflect.ValueOf(a.Elements)))
	}
	return fmt.Sprintf("%+v", v)
}

func (s *session) readEveryWay(c column) (results []string) {
	for _, zero := range destinations {
		dest := reflect.New(reflect.TypeOf(zero))
		if s.Decode(c.oid, c.format, c.data, dest.Interface()) == nil {
			results = append(results, show(dest))
		}
	}
	v, err := s.Value(c.oid, c.format, c.data)
	return append(results, fmt.Sprintf("%T %v %v", v, v, err != nil))
}

// arraysOf draws arrays of up to two dimensions, some with NULLs and odd bounds.
func arraysOf(values *rapid.Generator[any]) *rapid.Generator[any] {
	return rapid.OneOf(rapid.SliceOfN(values, 0, 5).AsAny(), rapid.Custom(func(t *rapid.T) any {
		a := types.Array[any]{Dims: []types.Dimension{{Len: 2, Lower: rapid.IntRange(0, 1).Draw(t, "lower")}}}
		n := 2
		if rapid.Bool().Draw(t, "square") {
			a.Dims, n = append(a.Dims, types.Dimension{Len: 2, Lower: 1}), 4
		}
		a.Elements = rapid.SliceOfN(rapid.OneOf(values, values, rapid.Just[any](nil)), n, n).Draw(t, "elements")
		return a
	}))
}

func rangesOf(values *rapid.Generator[any]) *rapid.Generator[any] {
	return rapid.Custom(func(t *rapid.T) any {
		r := types.Range[any]{Empty: rapid.IntRange(0, 9).Draw(t, "empty") == 9}
		for _, bound := range []*types.Bound[any]{&r.Lower, &r.Upper} {
			bound.Value, bound.Kind = values.Draw(t, "bound"), types.BoundKind(rapid.Uint8Range(0, 2).Draw(t, "kind"))
		}
		return r
	})
}

func TestEveryDestinationGetsTheSameInEitherFormat(t *testing.T) {
	s := open(t)
	dates := rapid.OneOf(instants(1.6e9, 1.8e9, time.Microsecond).AsAny(), rapid.SampledFrom([]any{"infinity", "-infinity", morning}))
	special := rapid.SampledFrom([]any{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)})
	scalars := map[string]*rapid.Generator[any]{
		"bool": rapid.Bool().AsAny(), "int2": rapid.Int16().AsAny(), "int4": rapid.Int32().AsAny(), "int8": rapid.Int64().AsAny(),
		"float4": rapid.OneOf(rapid.Float32().AsAny(), special), "float8": rapid.OneOf(doubles.AsAny(), special),
		"numeric": decimals.AsAny(), "text": texts.AsAny(), "varchar": texts.AsAny(), "bpchar": texts.AsAny(),
		"bytea": octets.AsAny(), "uuid": rapid.Make[[16]byte]().AsAny(), "inet": addresses.AsAny(),
		"date": dates, "timestamp": dates, "timestamptz": dates,
		"time":     rapid.Map(rapid.Int64Range(0, 86400e6), func(n int64) any { return types.TimeOfDay(n * 1000) }),
		"interval": rapid.OneOf(intervals(s.version).AsAny(), rapid.Make[time.Duration]().AsAny()),
	}
	cases := map[string]*rapid.Generator[any]{
		"int4range": rangesOf(scalars["int4"]), "int8range": rangesOf(scalars["int8"]), "numrange": rangesOf(scalars["numeric"]),
		"daterange": rangesOf(dates), "tsrange": rangesOf(dates), "tstzrange": rangesOf(dates),
	}
	for name, values := range scalars {
		cases[name], cases[name+"[]"] = values, arraysOf(values)
	}
	for typeName, values := range cases {
		t.Run(typeName, func(t *testing.T) {
			oid := s.oid(t, typeName)
			check(t, func(t *rapid.T) {
				s.exec(t, "RESET ALL")
				param := must(s.encode("typed", oid, values.Draw(t, "value")))
				// Under the default styles binary is always right, even where it is not asked for.
				format := types.Binary
				if rapid.Bool().Draw(t, "other settings") {
					s.drawSettings(t)
					s.exec(t, "SET client_encoding = "+rapid.SampledFrom([]string{"UTF8", "UTF8", "LATIN1", "SJIS"}).Draw(t, "encoding"))
					format = s.ResultFormat(oid)
				}
				text, err := s.selectOne(t, "$1::"+typeName, types.Text, param)
				if err == nil { // not bounds in the wrong order, nor bytes of another encoding
					require.Equal(t, s.readEveryWay(text), s.readEveryWay(must(s.selectOne(t, "$1::"+typeName, format, param))))
				}
			})
		})
	}
}

func TestBinaryIsAskedForOnlyWhereItPrintsAsTheServerWould(t *testing.T) {
	plain := types.NewSettings(nil).With("IntervalStyle", "postgres")
	for oid, change := range map[types.OID][2]string{
		types.IntervalOID: {"IntervalStyle", "iso_8601"}, types.IntervalArrayOID: {"IntervalStyle", "sql_standard"},
		types.DateArrayOID: {"DateStyle", "German, DMY"}, types.TstzrangeOID: {"TimeZone", "Nowhere/Known"},
		types.TextArrayOID: {"client_encoding", "SJIS"},
	} {
		assert.Equal(t, types.Binary, plain.ResultFormat(oid), types.Name(oid))
		assert.Equal(t, types.Text, plain.With(change[0], change[1]).ResultFormat(oid), types.Name(oid))
		assert.Equal(t, types.Text, plain.Unsettled().ResultFormat(oid), types.Name(oid))
	}
}

func TestEmptyVectorIsAnEmptyArrayInEitherFormat(t *testing.T) {
	s := open(t)
	for _, format := range formats {
		var list []int16
		var text string
		require.NoError(t, s.scan(t, "''::int2vector::int2[]", format, &list))
		require.NoError(t, s.scan(t, "''::int2vector::int2[]", format, &text))
		assert.Equal(t, []any{[]int16{}, "{}"}, []any{list, text})
	}
}

func slicesOf[T any](values *rapid.Generator[T]) *rapid.Generator[any] {
	return rapid.SliceOfN(values, 0, 4).AsAny()
}

func TestSlicesAreStoredAlikeByEveryRoute(t *testing.T) {
	s := open(t)
	ints := rapid.OneOf(slicesOf(rapid.Int64()), slicesOf(rapid.Int32()), slicesOf(rapid.Int16()), slicesOf(rapid.Int()), slicesOf(rapid.Make[userID]()))
	// Halfway between two float32s, the digits and not the float64 decide.
	halfway := rapid.Map(rapid.Float32(), func(f float32) float64 { return math.Float64frombits(math.Float64bits(float64(f)) | 1<<28) })
	edges := rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 1e-40, 1e-46, 1e39, math.MaxFloat32})
	floats := rapid.OneOf(slicesOf(rapid.Float32()), slicesOf(rapid.Make[weight]()), slicesOf(rapid.OneOf(doubles, halfway, edges)))
	words := slicesOf(rapid.OneOf(texts, rapid.SampledFrom([]string{"\x00", "\xff", uuidText, "{" + uuidText + "}"})))
	times := slicesOf(rapid.Custom(func(t *rapid.T) time.Time {
		return instants(firstTimestamp-1e5, lastTimestamp+1e5, 1).Draw(t, "instant").In(time.FixedZone("", rapid.IntRange(-17*3600, 17*3600).Draw(t, "offset")))
	}))
	for typeName, values := range map[string]*rapid.Generator[any]{
		"int2[]": ints, "int4[]": ints, "int8[]": ints, "numeric[]": ints, "float4[]": floats, "float8[]": floats,
		"float4": rapid.OneOf(halfway, edges).AsAny(), "bool[]": slicesOf(rapid.Bool()), "text[]": words, "bpchar[]": words,
		"uuid": rapid.Make[plainKey]().AsAny(), "interval[]": slicesOf(rapid.Make[time.Duration]()),
		"uuid[]": rapid.OneOf(words, slicesOf(rapid.Just(uuidText)), slicesOf(rapid.Make[[16]byte]()), slicesOf(rapid.Make[plainKey]())),
		"date[]": times, "timestamp[]": times, "timestamptz[]": times,
	} {
		t.Run(typeName, func(t *testing.T) {
			check(t, func(t *rapid.T) { s.stored(t, typeName, values.Draw(t, "value")) })
		})
	}
}
