package pgxcompat

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

// An argument is a value that pgtype encodes, once pqwire knows its parameter's type.
type argument struct {
	value any
	m     *typeMap
}

var _ types.Encoder = (*argument)(nil)

// bind returns pqwire's arguments for pgx's. formats may be nil. They are valid until
// the next bind or unbind.
func (m *typeMap) bind(values []any, formats any) []any {
	m.unbind()
	m.wrapped = slices.Grow(m.wrapped, len(values)) // so that none of them moves
	for _, value := range values {
		if needsEncoder(value) {
			m.wrapped = append(m.wrapped, argument{value, m})
			value = &m.wrapped[len(m.wrapped)-1]
		}
		m.args = append(m.args, value)
	}
	if formats != nil {
		m.args = append(m.args, formats)
	}
	return m.args
}

// unbind lets go of the caller's values.
func (m *typeMap) unbind() {
	clear(m.args)
	clear(m.wrapped)
	m.args, m.wrapped = m.args[:0], m.wrapped[:0]
}

// needsEncoder is false for what both drivers send alike to every type. pgx has the
// server read the backslashes in a string for a bytea, where pqwire would store them.
func needsEncoder(value any) bool {
	text, isString := value.(string)
	return value != nil && (!isString || strings.Contains(text, `\`))
}

func (a *argument) EncodeParam(dst []byte, oid types.OID) (out []byte, format types.Format, null bool, err error) {
	if oid == 0 {
		return a.encodeUntyped(dst)
	}
	out, format, err = a.m.encode(dst, oid, a.m.formatFor(oid, a.value), a.value)
	return out, format, out == nil, err
}

// formatFor is the format that pgx tries first.
func (m *typeMap) formatFor(oid types.OID, value any) types.Format {
	switch value.(type) {
	case string, *string:
		return types.Text
	}
	return m.FormatCodeForOID(oid)
}

// encode appends value in the format first, or else in the other, as some values have
// only one. It returns nil for NULL.
func (m *typeMap) encode(dst []byte, oid types.OID, first types.Format, value any) ([]byte, types.Format, error) {
	if err := checkArray(value); err != nil {
		return nil, 0, err
	}
	switch matrix, err := m.asMatrix(oid, first, value); {
	case err == nil:
		value = matrix
	case reflect.TypeOf(value).Elem().Elem().Kind() == reflect.Uint8: // they can still be the elements' texts
		first = types.Text
	default:
		return nil, 0, err
	}
	out, err := m.Encode(oid, first, value, dst)
	if err == nil || errors.As(err, new(inexactError)) {
		return out, first, err
	}
	second := types.Binary - first
	if out, other := m.Encode(oid, second, value, dst); other == nil {
		return out, second, nil
	}
	return nil, 0, err
}

// encodeUntyped writes all of a value that its remembered type would narrow.
func (a *argument) encodeUntyped(dst []byte) ([]byte, types.Format, bool, error) {
	switch v := plain(a.value).(type) {
	case string:
		return append(dst, v...), types.Text, false, nil
	case []byte:
		return append(dst, v...), types.Binary, v == nil, nil
	case int:
		return strconv.AppendInt(dst, int64(v), 10), types.Text, false, nil
	case int64:
		return strconv.AppendInt(dst, v, 10), types.Text, false, nil
	case float64:
		if checkFloat4(v) == nil {
			return strconv.AppendFloat(dst, v, 'g', -1, 64), types.Text, false, nil
		}
	case time.Time:
		// The server takes offsets below 16 hours. The format cuts nanoseconds off, as pgx does.
		if _, offset := v.Zone(); v.Year() >= 1 && v.Year() <= 9999 && max(offset, -offset) < 16*3600 {
			return v.AppendFormat(dst, "2006-01-02 15:04:05.999999-07:00:00"), types.Text, false, nil
		}
	}
	return nil, 0, false, types.ErrNeedsType
}

func (a *argument) NarrowedBy(oid types.OID) bool { return narrows(oid, a.value) }

// String shows the value to pqwire's tracers.
func (a *argument) String() string { return tracing.Operation{Args: []any{a.value}}.ArgTexts()[0] }

// plain returns what the usual forms of a nullable value hold, or nil for NULL.
func plain(value any) any {
	v := reflect.ValueOf(value)
	switch t := reflect.TypeOf(value); {
	case t == nil:
	case t.Kind() == reflect.Pointer && v.IsNil() && (t.NumMethod() == 0 || t.NumMethod() == t.Elem().NumMethod() || isStandard(t.Elem())):
		return nil
	case t.Kind() == reflect.Pointer && (t.NumMethod() == 0 || isStandard(t.Elem())):
		return plain(v.Elem().Interface())
	case t.Kind() == reflect.Struct && t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null"):
		if !v.Field(1).Bool() {
			return nil
		}
		return v.Field(0).Interface()
	}
	return value
}

var pgtypePath = reflect.TypeFor[pgtype.Date]().PkgPath()

func isStandard(t reflect.Type) bool {
	return t.PkgPath() == "time" || t.PkgPath() == "database/sql" || t.PkgPath() == pgtypePath
}

// narrows reports whether type oid may hold less than value does.
func narrows(oid types.OID, value any) bool {
	var exact []reflect.Type
	switch oid {
	case pgtype.TimestampOID, pgtype.TimestampArrayOID, pgtype.TsrangeOID, pgtype.TsrangeArrayOID, pgtype.TsmultirangeOID:
		exact = exactInTimestamp
	case pgtype.DateOID, pgtype.DateArrayOID, pgtype.DaterangeOID, pgtype.DaterangeArrayOID, pgtype.DatemultirangeOID:
		exact = exactInDate
	case pgtype.TimeOID, pgtype.TimeArrayOID, pgtype.TimetzOID, pgtype.TimetzArrayOID:
		exact = exactInTime
	case pgtype.Float4OID, pgtype.Float4ArrayOID:
		exact = exactInFloat4
	case pgtype.Float8OID, pgtype.Float8ArrayOID:
		exact = exactInFloat8
	case pgtype.ByteaOID: // it is cast to text as hexadecimal
		return plain(value) != nil
	case pgtype.BPCharOID, pgtype.NameOID, pgtype.QCharOID, types.MoneyOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		text, isString := plain(value).(string)
		return isString && (oid != pgtype.BPCharOID || strings.HasSuffix(text, " "))
	default:
		return false
	}
	if value = plain(value); value == nil {
		return false
	}
	return !slices.Contains(exact, elementOf(reflect.TypeOf(value)))
}

var (
	exactInTimestamp = []reflect.Type{reflect.TypeFor[pgtype.Timestamp]()}
	exactInDate      = []reflect.Type{reflect.TypeFor[pgtype.Date]()}
	exactInTime      = []reflect.Type{reflect.TypeFor[pgtype.Time]()}
	exactInFloat4    = []reflect.Type{reflect.TypeFor[float32](), reflect.TypeFor[pgtype.Float4]()}
	exactInFloat8    = append([]reflect.Type{reflect.TypeFor[float64](), reflect.TypeFor[pgtype.Float8](), reflect.TypeFor[int32]()}, exactInFloat4...)
)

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
