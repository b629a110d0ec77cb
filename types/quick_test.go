package types

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var arraySamples = []struct {
	oid  OID
	text string
}{
	{Int8ArrayOID, "{1,-2,9223372036854775807}"}, {Int2ArrayOID, "{{1,2},{3,NULL}}"}, {Float4ArrayOID, "{0.1,NaN,1e+20}"},
	{Float8ArrayOID, "[0:1]={0.1,-0}"}, {BoolArrayOID, "{t,f}"}, {TextArrayOID, `{a,"b,\"c","",1.5,"NULL"}`}, {TextArrayOID, "{}"},
	{UUIDArrayOID, "{00010203-0405-0607-0809-0a0b0c0d0e0f}"}, {TimestamptzArrayOID, `{"2024-01-02 03:04:05+00",infinity}`},
	{IntervalArrayOID, "{P1DT2H}"}, {NumericArrayOID, "{1.50,2}"},
}

func addArraySamples(f *testing.F) {
	for i, sample := range arraySamples {
		binary, _, err := NewSettings(nil).EncodeBinary(nil, sample.oid, sample.text)
		require.NoError(f, err)
		f.Add(uint8(i), false, []byte(sample.text))
		f.Add(uint8(i), true, binary)
	}
}

func formatOf(binary bool) Format {
	if binary {
		return Binary
	}
	return Text
}

// agreesWithArray compares a slice with an Array, which takes no short cut.
func agreesWithArray[T any](t *testing.T, oid OID, format Format, src []byte) {
	s := NewSettings(nil)
	var list []T
	var array Array[T]
	listErr, arrayErr := s.Decode(oid, format, src, &list), s.Decode(oid, format, src, &array)
	require.Equal(t, outcome(array.Elements, arrayErr), outcome(list, listErr))
}

func FuzzQuickListsReadWhatTheGeneralPathDoes(f *testing.F) {
	addArraySamples(f)
	f.Fuzz(func(t *testing.T, sample uint8, binary bool, src []byte) {
		for _, agrees := range []func(*testing.T, OID, Format, []byte){
			agreesWithArray[int64], agreesWithArray[int16], agreesWithArray[float32], agreesWithArray[float64], agreesWithArray[bool],
			agreesWithArray[string], agreesWithArray[[16]byte], agreesWithArray[time.Time], agreesWithArray[time.Duration],
		} {
			agrees(t, arraySamples[int(sample)%len(arraySamples)].oid, formatOf(binary), append([]byte{}, src...))
		}
	})
}

func FuzzClaimedLengthsCannotCauseLargeAllocations(f *testing.F) {
	addArraySamples(f)
	for _, dims := range [][]Dimension{{{Len: math.MaxInt32}}, {{Len: 1 << 16}, {Len: 1 << 16}}, {{Len: -1}, {Len: -1 << 24}}, {{Len: 1 << 24}, {}}} {
		for i, sample := range arraySamples {
			f.Add(uint8(i), true, appendInt32(appendArrayHeader(nil, catalog[sample.oid].elem, dims...), math.MaxInt32))
		}
	}
	f.Add(uint8(0), false, []byte("[1:2000000000]={1}"))
	s := NewSettings(nil)
	f.Fuzz(func(t *testing.T, sample uint8, binary bool, src []byte) {
		oid := arraySamples[int(sample)%len(arraySamples)].oid
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, dest := range []any{new([]int64), new([]float32), new([]string), new([]time.Time), new([][]*string), new(Array[any]), new(string)} {
			_ = s.Decode(oid, formatOf(binary), src, dest)
		}
		runtime.ReadMemStats(&after)
		// A few bytes of a numeric, or text such as 1e99999, honestly stand for many digits.
		if oid != NumericArrayOID && (binary || oid != TextArrayOID) {
			require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20+1000*len(src)))
		}
	})
}

func FuzzQuickObjectReadsWhatEncodingJSONDoes(f *testing.F) {
	for _, text := range []string{
		`{}`, ` {"a": [1, -0, 2.50, true, null, [], {"b": "é\n\ud800"}], "a": false} `, `{"a": 01}`, `{"a": 1.}`, `{"a": 1e2}`, `{"a": 1,}`,
		`{"a": 9007199254740993}`, `{"a": -0.30000000000000004}`, `{"a": "\`, "{\"a\": \"\t\"}", `{"a": tru`, "{}\x00", `{"a": [1,]}`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if got, ok := quickObject(text); ok && utf8.Valid(text) {
			var want map[string]any
			require.NoError(t, json.Unmarshal(text, &want))
			require.Equal(t, fmt.Sprintf("%#v", want), fmt.Sprintf("%#v", got))
			require.True(t, numbersFitFloats(text))
		}
	})
}

func FuzzQuickNumbersReadWhatTheGeneralPathDoes(f *testing.F) {
	for _, text := range []string{"0", "-0", "-0.00", "0.1", ".5", "5.", "007", "1.2.3", "16777217", "-0.012345678", "999999999999999", "1.50"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, bits := range []int{32, 64} {
			if got, ok := parseShortFloat([]byte(text), bits); ok {
				want, err := strconv.ParseFloat(text, bits)
				require.NoError(t, err)
				require.Equal(t, math.Float64bits(want), math.Float64bits(got))
			}
		}
		if isPrintedNumeric([]byte(text)) {
			want, err := ParseNumeric(text)
			require.NoError(t, err)
			require.Equal(t, want, Numeric{text})
		}
	})
}

func TestNullableShortcutsDecodeWhatTheGeneralPathDoes(t *testing.T) {
	printed := func(dest reflect.Value, err error) string {
		if v := reflect.Indirect(dest.Elem()); v.IsValid() {
			return outcome(v.Interface(), err)
		}
		return outcome(nil, err)
	}
	eachEdgeValue(func(s *Settings, oid OID, format Format, src []byte) {
		for _, held := range []any{
			new(string), new(int64), new(int32), new(int), new(float64), new(bool), new(time.Time),
			sql.Null[string]{V: "x", Valid: true}, sql.Null[int64]{V: 1}, sql.Null[time.Time]{}, sql.NullString{String: "x", Valid: true},
			sql.NullInt64{}, sql.NullInt32{}, sql.NullFloat64{}, sql.NullBool{}, sql.NullTime{},
		} {
			want, got := reflect.New(reflect.TypeOf(held)), reflect.New(reflect.TypeOf(held))
			want.Elem().Set(reflect.ValueOf(held))
			got.Elem().Set(reflect.ValueOf(held))
			wantErr, gotErr := s.decode(oid, format, src, want.Interface(), 0), s.Decode(oid, format, src, got.Interface())
			require.Equal(t, printed(want, wantErr), printed(got, gotErr), "type %d, format %d, %x into %T", oid, format, src, held)
		}
	})
}

// UUID stands for the type of a well-known package. Its methods show if they are called.
type UUID [16]byte

var errCalled = errors.New("the method was called")

func (*UUID) Scan(any) error              { return errCalled }
func (UUID) Value() (driver.Value, error) { return nil, errCalled }

func TestOnlyWellKnownUUIDsAreSparedTheirMethods(t *testing.T) {
	s, id := NewSettings(nil), UUID{1, 2, 15: 3}
	array, _, err := s.EncodeBinary(nil, UUIDArrayOID, [][16]byte{id})
	require.NoError(t, err)
	var one UUID
	var many []UUID
	convert := func() []error {
		_, _, oneErr := s.EncodeBinary(nil, UUIDOID, id)
		_, _, manyErr := s.EncodeBinary(nil, UUIDArrayOID, []UUID{id})
		return []error{oneErr, manyErr, s.Decode(UUIDOID, Binary, id[:], &one), s.Decode(UUIDArrayOID, Binary, array, &many)}
	}
	for _, err := range convert() {
		require.ErrorIs(t, err, errCalled)
	}
	uuidPackages[ownPackage] = true
	defer delete(uuidPackages, ownPackage)
	require.NoError(t, errors.Join(convert()...))
	assert.Equal(t, []UUID{id, id}, append(many, one))
}

func TestKeepingOneStringDoesNotKeepALargeValue(t *testing.T) {
	long := strings.Repeat("x", 8<<20)
	var kept []string
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	func() {
		var list []string
		var object map[string]any
		require.NoError(t, NewSettings(nil).Decode(TextArrayOID, Text, []byte("{ab,"+long+"}"), &list))
		require.NoError(t, NewSettings(nil).Decode(JSONOID, Text, []byte(`{"a":"ab","b":"`+long+`"}`), &object))
		kept = append(kept, list[0], object["a"].(string))
	}()
	assert.Less(t, heap()-before, int64(4<<20))
	runtime.KeepAlive(long)
	runtime.KeepAlive(kept)
}
