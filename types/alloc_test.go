package types_test

import (
	"database/sql"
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
