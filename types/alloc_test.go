package types_test

import (
	"database/sql"
	"encoding/json"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/types"
)

var everyday = []struct {
	oid     types.OID
	v, dest any
	copies  float64
}{
	{types.Int4OID, int32(1234567), new(int32), 0},
	{types.Int8OID, int64(1234567890123), new(int64), 0},
	{types.Int2OID, 1234, new(int), 0},
	{types.Float8OID, 1234.5678, new(float64), 0},
	{types.Float4OID, float32(1.5), new(float64), 0},
	{types.NumericOID, "19.99", new(string), 1},
	{types.BoolOID, "t", new(bool), 0},
	{types.TextOID, "some text of everyday length", new(string), 1},
	{types.VarcharOID, ptr("borrowed"), new(sql.RawBytes), 0},
	{types.ByteaOID, make([]byte, 100), new([]byte), 1},
	{types.UUIDOID, uuidBytes, new([16]byte), 0},
	{types.TimestamptzOID, morning.In(time.FixedZone("", 19800)), new(time.Time), 0},
	{types.DateOID, morning, new(time.Time), 0},
	{types.NumericOID, numeric("12345.6789"), new(types.Numeric), 2},
	{types.IntervalOID, 90 * time.Minute, new(time.Duration), 0},
	{types.TextOID, "nullable", new(*string), 2},
	{types.Int8OID, int64(1234567), new(sql.NullInt64), 0},
	{types.JSONBOID, `{"n": 1}`, new(json.RawMessage), 1},
}

func listOf[T any](n int, item func(i int) T) []T {
	list := make([]T, n)
	for i := range list {
		list[i] = item(i)
	}
	return list
}

var lists = []struct {
	oid     types.OID
	v, dest any
}{
	{types.Float4ArrayOID, listOf(1536, func(i int) float32 { return float32(math.Sin(float64(i))) }), new([]float32)},
	{types.Float8ArrayOID, listOf(1536, func(i int) float64 { return float64(i) / 8 }), new([]float64)},
	{types.Int8ArrayOID, listOf(1000, func(i int) userID { return userID(i * 7919) }), new(userIDs)},
	{types.UUIDArrayOID, listOf(1000, func(i int) plainKey { return plainKey{byte(i)} }), new([]plainKey)},
	{types.TextArrayOID, listOf(20, func(i int) string { return "tag " + strconv.Itoa(i) }), new([]string)},
	{types.TimestamptzArrayOID, listOf(100, func(i int) time.Time { return morning.AddDate(0, 0, i) }), new([]time.Time)},
}

func TestSlicesDoNotAllocateForEachElement(t *testing.T) {
	s := types.NewSettings(nil)
	buf := make([]byte, 0, 64<<10)
	for _, c := range lists {
		for format, src := range wireForms(t, s, c.oid, c.v) {
			var err error
			allocations := testing.AllocsPerRun(5, func() { err = s.Decode(c.oid, types.Format(format), src, c.dest) })
			require.NoError(t, err)
			assert.LessOrEqual(t, allocations, 2.0, "decoding %s in format %d", types.Name(c.oid), format)
		}
		assert.Zero(t, testing.AllocsPerRun(5, func() { _, _, _ = s.EncodeBinary(buf, c.oid, c.v) }), "encoding %s", types.Name(c.oid))
	}
}

func BenchmarkSlices(b *testing.B) {
	s := types.NewSettings(nil)
	buf := make([]byte, 0, 64<<10)
	for _, c := range lists {
		encoders := [2]func([]byte, types.OID, any) ([]byte, bool, error){s.EncodeText, s.EncodeBinary}
		forms := wireForms(b, s, c.oid, c.v)
		// The server prints fewer digits than an argument has.
		require.NoError(b, s.Decode(c.oid, types.Binary, forms[types.Binary], &forms[types.Text]))
		for format, src := range forms {
			name := types.Name(c.oid) + []string{"/text", "/binary"}[format]
			b.Run("decode/"+name, func(b *testing.B) {
				for b.Loop() {
					if err := s.Decode(c.oid, types.Format(format), src, c.dest); err != nil {
						b.Fatal(err)
					}
				}
			})
			b.Run("encode/"+name, func(b *testing.B) {
				for b.Loop() {
					if _, _, err := encoders[format](buf, c.oid, c.v); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// wireForms returns a value's bytes, indexed by format.
func wireForms(t testing.TB, s *types.Settings, oid types.OID, v any) [2][]byte {
	text, _, err := s.EncodeText(nil, oid, v)
	require.NoError(t, err)
	binary, _, err := s.EncodeBinary(nil, oid, v)
	require.NoError(t, err)
	return [2][]byte{text, binary}
}

func TestEverydayTypesAllocateOnlyTheirCopy(t *testing.T) {
	s := types.NewSettings(nil).With("TimeZone", "America/New_York")
	buf := make([]byte, 0, 1024)
	for _, c := range everyday {
		forms := wireForms(t, s, c.oid, c.v)
		for _, format := range formats {
			var err error
			allocations := testing.AllocsPerRun(20, func() { err = s.Decode(c.oid, format, forms[format], c.dest) })
			require.NoError(t, err)
			assert.LessOrEqual(t, allocations, c.copies, "decoding %s in format %d", types.Name(c.oid), format)
		}
		assert.Zero(t, testing.AllocsPerRun(20, func() {
			_, _, _, _ = s.Unsettled().Encode(buf, c.oid, c.v)
			_, _, _ = s.EncodeText(buf, c.oid, c.v)
			_, _, _ = s.EncodeBinary(buf, c.oid, c.v)
		}), "encoding %s", types.Name(c.oid))
	}
}

func BenchmarkDecode(b *testing.B) {
	s := types.NewSettings(nil)
	for _, c := range everyday {
		for format, src := range wireForms(b, s, c.oid, c.v) {
			b.Run(types.Name(c.oid)+[]string{"/text", "/binary"}[format], func(b *testing.B) {
				for b.Loop() {
					if err := s.Decode(c.oid, types.Format(format), src, c.dest); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkEncodeBinary(b *testing.B) {
	s := types.NewSettings(nil)
	buf := make([]byte, 0, 1024)
	for _, c := range everyday {
		b.Run(types.Name(c.oid), func(b *testing.B) {
			for b.Loop() {
				if _, _, err := s.EncodeBinary(buf, c.oid, c.v); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
