package types

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// eachEdgeValue crosses the types that have shortcuts, and their neighbours, with
// values at the limits of each and with settings that change their meaning.
func eachEdgeValue(check func(s *Settings, oid OID, format Format, src []byte)) {
	values := [][]byte{nil, {}, {0}, {1}, {2}, {0, 1}, {0xff}, []byte("t"), []byte("é"), []byte("1234"), []byte("12345678")}
	for _, n := range []int64{
		0, 1, -1, -1_000_001, math.MaxInt32, math.MaxInt32 + 1, math.MinInt32, math.MinInt32 - 1,
		math.MaxInt64, math.MaxInt64 - 1, math.MinInt64, math.MinInt64 + 1,
	} {
		long := binary.BigEndian.AppendUint64(nil, uint64(n))
		values = append(values, long, long[4:], append(long, 0))
	}
	plain := NewSettings(nil)
	for _, s := range []*Settings{
		plain, plain.With("client_encoding", "LATIN1"),
		plain.With("TimeZone", "Asia/Kolkata"), plain.With("TimeZone", "Nowhere/Known"),
	} {
		for _, oid := range []OID{
			Int2OID, Int4OID, Int8OID, Float4OID, Float8OID, BoolOID,
			TextOID, VarcharOID, ByteaOID, DateOID, TimestampOID, TimestamptzOID,
		} {
			for _, src := range values {
				check(s, oid, Text, src)
				check(s, oid, Binary, src)
			}
		}
	}
}

// outcome is comparable even for a NaN, and shows a time's zone.
func outcome(v any, err error) string {
	if err != nil {
		return "refused"
	}
	return fmt.Sprintf("%T %v", v, v)
}

func TestShortcutsDecodeWhatTheGeneralPathDoes(t *testing.T) {
	eachEdgeValue(func(s *Settings, oid OID, format Format, src []byte) {
		for _, zero := range []any{int64(0), int32(0), 0, "", 0.0, false, time.Time{}} {
			want, got := reflect.New(reflect.TypeOf(zero)), reflect.New(reflect.TypeOf(zero))
			wantErr := s.decode(oid, format, src, want.Interface(), 0)
			gotErr := s.Decode(oid, format, src, got.Interface())
			require.Equal(t, outcome(want.Elem().Interface(), wantErr), outcome(got.Elem().Interface(), gotErr),
				"type %d, format %d, %x into %T", oid, format, src, zero)
			require.Error(t, s.Decode(oid, format, src, reflect.Zero(got.Type()).Interface()), "a nil pointer")
		}
	})
}

func TestShortcutsGiveTheValueThatTheGeneralPathDoes(t *testing.T) {
	eachEdgeValue(func(s *Settings, oid OID, format Format, src []byte) {
		want := outcome(nil, nil)
		if src != nil {
			want = outcome(s.value(oid, format, src, false))
		}
		require.Equal(t, want, outcome(s.Value(oid, format, src)), "type %d, format %d, %x", oid, format, src)
	})
}
