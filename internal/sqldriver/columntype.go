package sqldriver

import (
	"math"
	"reflect"
	"time"

	"github.com/pqwire/pqwire/types"
)

// scanType returns a Go type that a column's values can be scanned into.
func scanType(oid types.OID) reflect.Type {
	switch oid {
	case types.BoolOID:
		return reflect.TypeFor[bool]()
	case types.Int2OID:
		return reflect.TypeFor[int16]()
	case types.Int4OID:
		return reflect.TypeFor[int32]()
	case types.Int8OID:
		return reflect.TypeFor[int64]()
	case types.Float4OID:
		return reflect.TypeFor[float32]()
	case types.Float8OID:
		return reflect.TypeFor[float64]()
	case types.TextOID, types.VarcharOID, types.BitOID, types.VarbitOID:
		return reflect.TypeFor[string]()
	case types.ByteaOID:
		return reflect.TypeFor[[]byte]()
	case types.DateOID, types.TimeOID, types.TimetzOID, types.TimestampOID, types.TimestamptzOID:
		return reflect.TypeFor[time.Time]()
	}
	return reflect.TypeFor[any]()
}

// The modifiers of character types and numeric include this header size.
const varHeaderSize = 4

// columnLength returns the greatest length of a variable-length column, which is
// math.MaxInt64 if it has no limit. It reports false for other columns.
func columnLength(oid types.OID, modifier int32) (int64, bool) {
	switch oid {
	case types.TextOID, types.ByteaOID:
		return math.MaxInt64, true
	case types.VarcharOID, types.BPCharOID:
		if modifier < varHeaderSize {
			return math.MaxInt64, true
		}
		return int64(modifier - varHeaderSize), true
	case types.BitOID, types.VarbitOID:
		if modifier < 0 {
			return math.MaxInt64, true
		}
		return int64(modifier), true
	}
	return 0, false
}

// columnPrecision returns the declared precision and scale of a column of numeric or
// numeric[]. It reports false for other columns and where none was declared.
func columnPrecision(oid types.OID, modifier int32) (precision, scale int64, ok bool) {
	if (oid != types.NumericOID && oid != types.NumericArrayOID) || modifier < varHeaderSize {
		return 0, 0, false
	}
	modifier -= varHeaderSize
	// The scale is an 11-bit signed number.
	return int64(modifier >> 16), int64((modifier&0x7ff)^0x400) - 0x400, true
}
