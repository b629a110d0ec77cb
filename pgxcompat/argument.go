package pgxcompat

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

// An argument is a value that pgtype encodes, once pqwire knows its parameter's type.
type argument struct {
	value      any
	m          *typeMap
	remembered types.OID // what NarrowedBy was last asked about
}

var _ types.Encoder = (*argument)(nil)

// bind returns pqwire's arguments for pgx's. formats may be nil. They are valid until
// the next bind or unbind.
func (m *typeMap) bind(values []any, formats any) []any {
	m.unbind()
	m.wrapped = slices.Grow(m.wrapped, len(values)) // so that none of them moves
	for _, value := range values {
		if needsEncoder(value) {
			m.wrapped = append(m.wrapped, argument{value: value, m: m})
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
