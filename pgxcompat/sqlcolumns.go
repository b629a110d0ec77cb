package pgxcompat

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// The modifiers of character types and numeric include this header size.
const varHeaderSize = 4

func (r *sqlRows) ColumnTypeDatabaseTypeName(i int) string {
	if t, ok := r.c.m.TypeForOID(r.columns[i].TypeOID); ok {
		return strings.ToUpper(t.Name)
	}
	return strconv.FormatUint(uint64(r.columns[i].TypeOID), 10)
}

func (r *sqlRows) ColumnTypeLength(i int) (int64, bool) {
	oid, length := r.columns[i].TypeOID, int64(r.columns[i].TypeModifier)
	switch oid {
	case pgtype.VarcharOID, pgtype.BPCharOID:
		length -= varHeaderSize
	case pgtype.TextOID, pgtype.ByteaOID, pgtype.VarbitOID:
	default:
		return 0, false
	}
	if length < 0 {
		return math.MaxInt64, true
	}
	return length, true
}

func (r *sqlRows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	modifier := int64(r.columns[i].TypeModifier)
	switch r.columns[i].TypeOID {
	case pgtype.NumericOID:
		if modifier -= varHeaderSize; modifier >= 0 {
			return modifier >> 16, (modifier&0x7ff ^ 0x400) - 0x400, true // the scale is an 11-bit signed number
		}
	case pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.IntervalOID:
		return 0, min(modifier&0xffff, 6), true // all ones stand for the default
	}
	return 0, 0, false
}

func (r *sqlRows) ColumnTypeScanType(i int) reflect.Type {
	switch r.columns[i].TypeOID {
	case pgtype.BoolOID:
		return reflect.TypeFor[bool]()
	case pgtype.Int2OID:
		return reflect.TypeFor[int16]()
	case pgtype.Int4OID:
		return reflect.TypeFor[int32]()
	case pgtype.Int8OID:
		return reflect.TypeFor[int64]()
	case pgtype.Float4OID:
		return reflect.TypeFor[float32]()
	case pgtype.Float8OID, pgtype.NumericOID:
		return reflect.TypeFor[float64]()
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return reflect.TypeFor[time.Time]()
	case pgtype.ByteaOID:
		return reflect.TypeFor[[]byte]()
	}
	return reflect.TypeFor[string]()
}
