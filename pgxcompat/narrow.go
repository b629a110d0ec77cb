package pgxcompat

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/types"
)

// Another session can alter a column, and the server then casts from the parameter's old
// type. So a write does not rely on a remembered type that holds less than its argument.

func (a *argument) NarrowedBy(oid types.OID) bool {
	a.remembered = oid
	return narrows(oid, a.value)
}

// encodeUntyped writes all of a value that its remembered type would narrow. That saves
// asking for the type, but only where the remembered one would store what pgtype sends.
func (a *argument) encodeUntyped(dst []byte) ([]byte, types.Format, bool, error) {
	oid := a.remembered
	if a.m.hasUsersCodec(oid) {
		return nil, 0, false, types.ErrNeedsType
	}
	switch v := plain(a.value).(type) {
	case string:
		return append(dst, v...), types.Text, false, nil
	case []byte:
		if oid == pgtype.ByteaOID {
			return append(dst, v...), types.Binary, v == nil, nil
		}
	case int, int64:
		if n := reflect.ValueOf(v).Int(); (oid == pgtype.Float4OID || oid == pgtype.Float8OID) && n >= -1<<53 && n <= 1<<53 {
			return strconv.AppendInt(dst, n, 10), types.Text, false, nil
		}
	case float64:
		// The digits of a float64 that lies halfway between two reals can round the other way.
		out := strconv.AppendFloat(dst, v, 'g', -1, 64)
		if read, _ := strconv.ParseFloat(string(out[len(dst):]), 32); oid == pgtype.Float4OID && checkFloat4(v) == nil && float32(read) == float32(v) {
			return out, types.Text, false, nil
		}
	case time.Time:
		// The server takes offsets below 16 hours. The format cuts nanoseconds off, as pgx does.
		dropsZone := oid == pgtype.TimestampOID || oid == pgtype.DateOID || oid == pgtype.TimeOID
		if _, offset := v.Zone(); dropsZone && v.Year() >= 1 && v.Year() <= 9999 && max(offset, -offset) < 16*3600 {
			return v.AppendFormat(dst, "2006-01-02 15:04:05.999999-07:00:00"), types.Text, false, nil
		}
	}
	return nil, 0, false, types.ErrNeedsType
}

// narrows reports whether type oid may hold less than value does.
func narrows(oid types.OID, value any) bool {
	switch oid {
	case pgtype.TimestampOID, pgtype.TimestampArrayOID, pgtype.TsrangeOID, pgtype.TsrangeArrayOID, pgtype.TsmultirangeOID, types.TsmultirangeArrayOID:
		return holdsOtherThan(value, exactInTimestamp)
	case pgtype.DateOID, pgtype.DateArrayOID, pgtype.DaterangeOID, pgtype.DaterangeArrayOID, pgtype.DatemultirangeOID, types.DatemultirangeArrayOID:
		return holdsOtherThan(value, exactInDate)
	case pgtype.TimeOID, pgtype.TimeArrayOID, pgtype.TimetzOID, pgtype.TimetzArrayOID:
		return holdsOtherThan(value, exactInTime)
	case pgtype.Float4OID, pgtype.Float4ArrayOID:
		return holdsOtherThan(value, exactInFloat4)
	case pgtype.Float8OID, pgtype.Float8ArrayOID:
		return holdsOtherThan(value, exactInFloat8)
	case pgtype.ByteaOID, pgtype.ByteaArrayOID, // bytea is cast to text as hexadecimal
		pgtype.NameOID, pgtype.NameArrayOID, pgtype.QCharOID, pgtype.QCharArrayOID, types.MoneyOID, types.MoneyArrayOID:
		return plain(value) != nil
	case pgtype.BPCharOID, pgtype.BPCharArrayOID: // is cast without its trailing spaces
		return mayEndInSpace(plain(value))
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Int2ArrayOID, pgtype.Int4ArrayOID, pgtype.Int8ArrayOID: // "007" would become "7"
		return mayBeText(value)
	}
	return oid >= firstUserOID && mayBeDomainArray(plain(value))
}

var (
	exactInTimestamp = []reflect.Type{reflect.TypeFor[pgtype.Timestamp]()}
	exactInDate      = []reflect.Type{reflect.TypeFor[pgtype.Date]()}
	exactInTime      = []reflect.Type{reflect.TypeFor[pgtype.Time]()}
	exactInFloat4    = []reflect.Type{reflect.TypeFor[float32](), reflect.TypeFor[pgtype.Float4]()}
	exactInFloat8    = append([]reflect.Type{reflect.TypeFor[float64](), reflect.TypeFor[pgtype.Float8](), reflect.TypeFor[int32]()}, exactInFloat4...)
)

func holdsOtherThan(value any, exact []reflect.Type) bool {
	value = plain(value)
	return value != nil && !slices.Contains(exact, elementOf(reflect.TypeOf(value)))
}

func mayEndInSpace(value any) bool {
	switch v := value.(type) {
	case nil:
		return false
	case pgtype.Text:
		return strings.HasSuffix(v.String, " ")
	case []string:
		return slices.ContainsFunc(v, func(text string) bool { return strings.HasSuffix(text, " ") })
	}
	v := reflect.ValueOf(value)
	return v.Kind() != reflect.String || strings.HasSuffix(v.String(), " ")
}

// mayBeText is false for NULL, numbers and lists of numbers.
func mayBeText(value any) bool {
	switch value.(type) {
	case int, int32, int64, pgtype.Int64Valuer:
		return false
	}
	if value = plain(value); value == nil {
		return false
	}
	t := reflect.TypeOf(value)
	element := elementOf(t)
	if element.Kind() == reflect.Uint8 {
		return element != t // bytes
	}
	isNumber := element.Kind() >= reflect.Int && element.Kind() <= reflect.Float64
	return !isNumber && !element.Implements(reflect.TypeFor[pgtype.Int64Valuer]())
}

// mayBeDomainArray spares the usual arguments for arrays of enums and for vectors a round trip.
func mayBeDomainArray(value any) bool {
	if value == nil {
		return false
	}
	t := reflect.TypeOf(value)
	element := elementOf(t)
	isList := t.Kind() == reflect.Slice || t.Kind() == reflect.Array || t.Implements(reflect.TypeFor[pgtype.ArrayGetter]())
	return isList && element.Kind() != reflect.String && element.Kind() != reflect.Float32
}

// elementOf looks through pointers, slices, and pgtype's arrays and ranges.
func elementOf(t reflect.Type) reflect.Type {
	for range 8 { // a type can be its own element
		switch kind := t.Kind(); {
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
			t = t.Elem()
		case kind == reflect.Struct && t.PkgPath() == pgtypePath && strings.Contains(t.Name(), "["):
			t = t.Field(0).Type
		default:
			return t
		}
	}
	return t
}
