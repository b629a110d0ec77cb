package types

import (
	"bytes"
	"cmp"
	"database/sql"
	"database/sql/driver"
	"encoding"
	"errors"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pqwire/pqwire/internal/pqarg"
)

// Encode appends a statement's argument to dst. An oid of 0 says that the
// parameter's type is not known; the result is then text, or [ErrNeedsType].
// For NULL and on an error, out is dst.
func (s *Settings) Encode(dst []byte, oid OID, v any) (out []byte, format Format, null bool, err error) {
	if raw, ok := v.(pqarg.MaybeBinary); ok {
		if oid == untyped {
			return dst, Text, false, ErrNeedsType
		}
		if s.isBinaryForm(oid, raw) {
			return append(dst, raw...), Binary, false, nil
		}
	}
	out, null, err = s.render(dst, oid, v, 0)
	switch {
	case err != nil:
	case null:
		return dst, Text, true, nil
	case oid == ByteaOID:
		return out, Binary, false, nil
	case oid == untyped:
		if !s.readsAlike(out[len(dst):]) {
			err = ErrNeedsType
		}
	default:
		err = s.checkSent(out[len(dst):])
	}
	if err != nil {
		return dst, Text, false, s.encodeError(oid, v, err)
	}
	return out, Text, false, nil
}

// EncodeText appends the text that the type's input function reads as v. It
// adds none of COPY's escapes, and refuses a character that they could split,
// which only client encodings such as SJIS have. For NULL and on an error, out is dst.
func (s *Settings) EncodeText(dst []byte, oid OID, v any) (out []byte, null bool, err error) {
	if oid == untyped {
		if raw, ok := v.(pqarg.MaybeBinary); ok { // only text can be sent here
			v = []byte(raw)
		}
		out, _, null, err = s.Encode(dst, oid, v)
		return out, null, err
	}
	out, null, err = s.appendText(dst, oid, v, 0)
	if err == nil && !null {
		err = cmp.Or(s.checkSent(out[len(dst):]), s.checkEscapable(out[len(dst):], copyMarks))
	}
	if err != nil {
		return dst, false, s.encodeError(oid, v, err)
	}
	return out, null, nil
}

func containsByte(text []byte, b byte) bool { return bytes.IndexByte(text, b) >= 0 }

// readsAlike reports whether bytea and the text types would store the same
// bytes from this text.
func (s *Settings) readsAlike(text []byte) bool {
	if containsByte(text, '\\') || containsByte(text, 0) {
		return false
	}
	if s.verbatim {
		return utf8.Valid(text)
	}
	return isASCII(text)
}

func (s *Settings) checkSent(text []byte) error {
	switch {
	case containsByte(text, 0):
		return errZeroByte
	case s.utf8 && !utf8.Valid(text):
		return errNotUTF8
	}
	return nil
}

// appendText is render for text that will be escaped, with a bytea in its text form.
func (s *Settings) appendText(dst []byte, oid OID, v any, depth int) (out []byte, null bool, err error) {
	switch out, null, err = s.render(dst, oid, v, depth); {
	case err != nil || null:
		return out, null, err
	case oid == ByteaOID:
		return hexTail(out, len(dst)), false, nil
	}
	return out, false, s.checkEscapable(out[len(dst):], escapeMarks)
}

// textEncoder is a container of this package, whose parts need the session.
type textEncoder interface {
	encodeText(dst []byte, s *Settings, oid OID, depth int) (out []byte, null bool, err error)
}

// render appends the content of v, unchecked: its text, or for a bytea its
// bytes. Every format starts from here, which is why they all agree.
func (s *Settings) render(dst []byte, oid OID, v any, depth int) (out []byte, null bool, err error) {
	switch v := v.(type) {
	case nil:
		return dst, true, nil
	case int64:
		return strconv.AppendInt(dst, v, 10), false, nil
	case int:
		return strconv.AppendInt(dst, int64(v), 10), false, nil
	case int32:
		return strconv.AppendInt(dst, int64(v), 10), false, nil
	case string:
		return append(dst, v...), false, nil
	case []byte:
		// No text of a uuid is this short, so these can only be its bytes.
		if len(v) == 16 && (oid == UUIDOID || oid == untyped) {
			return appendSixteen(dst, oid, [16]byte(v))
		}
		return appendBytes(dst, oid, v), v == nil, nil
	case bool:
		return strconv.AppendBool(dst, v), false, nil
	case float64:
		return appendFloat(dst, v), false, nil
	case time.Time:
		out, err = appendTime(dst, oid, v)
		return out, false, err
	case time.Duration:
		out, err = appendDuration(dst, oid, v)
		return out, false, err
	case pqarg.Duration:
		out, err = appendPQDuration(dst, oid, v)
		return out, false, err
	case pqarg.MaybeBinary:
		return s.render(dst, oid, []byte(v), depth)
	case [16]byte:
		return appendSixteen(dst, oid, v)
	case Numeric:
		return append(dst, v.String()...), false, nil
	case Interval:
		return v.appendISO(dst), false, nil
	case netip.Addr:
		return appendAddr(dst, v)
	case netip.Prefix:
		return appendPrefix(dst, v)
	case net.IP:
		return appendAddressBytes(dst, oid, v, false)
	case net.HardwareAddr:
		return appendAddressBytes(dst, oid, v, true)
	case net.IPNet:
		if v.IP == nil {
			return dst, true, nil
		}
		return append(dst, v.String()...), false, nil
	case big.Int:
		return v.Append(dst, 10), false, nil
	case big.Rat:
		out, err = appendRat(dst, &v)
		return out, false, err
	case big.Float:
		return v.Append(dst, 'f', -1), false, nil
	}
	return s.renderIndirect(dst, oid, v, depth+1)
}

// renderIndirect follows pointers and Valuers.
func (s *Settings) renderIndirect(dst []byte, oid OID, v any, depth int) (out []byte, null bool, err error) {
	if depth > maxDepth {
		return nil, false, errTooDeep
	}
	// The cases for pointers and sql's Null types only spare an allocation.
	switch v := v.(type) {
	case *string:
		if v != nil {
			return append(dst, *v...), false, nil
		}
	case *time.Time:
		if v != nil {
			out, err = appendTime(dst, oid, *v)
			return out, false, err
		}
	case *int64:
		if v != nil {
			return strconv.AppendInt(dst, *v, 10), false, nil
		}
	case sql.NullString:
		if v.Valid {
			return append(dst, v.String...), false, nil
		}
	case sql.NullInt64:
		if v.Valid {
			return strconv.AppendInt(dst, v.Int64, 10), false, nil
		}
	}
	rv := reflect.ValueOf(v)
	valuer, isValuer := v.(driver.Valuer)
	_, isEncoder := v.(Encoder)
	switch {
	case isEncoder && rv.Kind() == reflect.Pointer && rv.IsNil():
		return dst, true, nil
	case isEncoder && !isValuer:
		return nil, false, errNestedEncoder
	case rv.Kind() == reflect.Pointer && (!isValuer || rv.Type().Elem().Implements(valuerType)):
		if rv.IsNil() {
			return dst, true, nil
		}
		if !marshalsByPointer(rv) {
			return s.render(dst, oid, rv.Elem().Interface(), depth)
		}
	case isSQLNull(rv.Type()):
		// Its Value method would turn a Duration into a number and refuse a slice.
		if !rv.Field(1).Bool() {
			return dst, true, nil
		}
		return s.render(dst, oid, rv.Field(0).Interface(), depth)
	case isValuer:
		if own, ok := v.(textEncoder); ok && isOwn(rv.Type()) {
			return own.encodeText(dst, s, oid, depth)
		}
		inner, err := valuer.Value()
		if err != nil {
			return nil, false, err
		}
		return s.render(dst, oid, inner, depth)
	}
	return s.renderKind(dst, oid, rv, depth)
}

var (
	valuerType  = reflect.TypeFor[driver.Valuer]()
	encoderType = reflect.TypeFor[Encoder]()
	ownPackage  = reflect.TypeFor[Numeric]().PkgPath()
)

// encodesItself reports whether the short cuts must leave values of type t to renderIndirect.
func encodesItself(t reflect.Type) bool { return t.Implements(valuerType) || t.Implements(encoderType) }

// isOwn tells this package's types from those that embed one, and may
// override its Value and Scan.
func isOwn(t reflect.Type) bool { return t.PkgPath() == ownPackage }

func isSQLNull(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null[")
}

// marshalsByPointer reports whether to keep the pointer to an application's
// struct or map, so that methods with pointer receivers are found.
func marshalsByPointer(pointer reflect.Value) bool {
	switch pointer.Interface().(type) {
	case driver.Valuer, *time.Time, *netip.Addr, *netip.Prefix, *net.IPNet, *big.Int, *big.Rat, *big.Float:
		return false
	}
	target := pointer.Elem()
	return target.Kind() == reflect.Struct || (target.Kind() == reflect.Map && !target.IsNil())
}

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem() == reflect.TypeFor[byte]()
}

func (s *Settings) renderKind(dst []byte, oid OID, rv reflect.Value, depth int) (out []byte, null bool, err error) {
	switch kind := rv.Kind(); {
	case rv.CanInt():
		return strconv.AppendInt(dst, rv.Int(), 10), false, nil
	case rv.CanUint():
		return strconv.AppendUint(dst, rv.Uint(), 10), false, nil
	case rv.CanFloat():
		return appendFloat(dst, rv.Float()), false, nil
	case kind == reflect.Bool:
		return strconv.AppendBool(dst, rv.Bool()), false, nil
	case kind == reflect.String:
		return append(dst, rv.String()...), false, nil
	case (kind == reflect.Slice || kind == reflect.Map) && rv.IsNil():
		return dst, true, nil
	case kind == reflect.Slice && isBytes(rv.Type()):
		if _, isJSON := rv.Interface().(jsonMarshaler); isJSON {
			return append(dst, rv.Bytes()...), false, nil
		}
		return appendBytes(dst, oid, rv.Bytes()), false, nil
	case kind == reflect.Chan || kind == reflect.Func || kind == reflect.UnsafePointer || rv.CanComplex():
		return nil, false, errUnsupportedArgument
	case oid == untyped:
		return nil, false, ErrNeedsType
	}
	return s.renderCompound(dst, oid, rv, depth)
}

type jsonMarshaler interface{ MarshalJSON() ([]byte, error) }

var errUnsupportedArgument = errors.New("no conversion is known; implement driver.Valuer or register a codec")

// renderCompound writes a slice, array, map or struct to a known type.
func (s *Settings) renderCompound(dst []byte, oid OID, rv reflect.Value, depth int) (out []byte, null bool, err error) {
	if codec := s.types().Lookup(oid).Codec; codec != nil {
		if out, err = codec.Encode(dst, reflect.Indirect(rv).Interface()); !errors.Is(err, errors.ErrUnsupported) {
			return out, false, err
		}
	}
	// database/sql takes a slice of any kind of byte for bytes.
	if rv.Kind() == reflect.Slice && rv.Type().Elem().Kind() == reflect.Uint8 && !rv.Type().Elem().Implements(encoderType) && catalog[oid].kind == kindScalar {
		return append(dst, rv.Bytes()...), false, nil
	}
	if kind := rv.Kind(); kind == reflect.Struct || kind == reflect.Map {
		// A copy has the methods with pointer receivers, its fields' too. Without
		// them, a big.Int in a struct would be written as {}.
		pointer := reflect.New(rv.Type())
		if pointer.Type().Implements(valuerType) {
			return nil, false, errors.New("its Value method has a pointer receiver; pass a pointer")
		}
		pointer.Elem().Set(rv)
		rv = pointer
	}
	if isJSON(oid) {
		return s.appendJSON(dst, rv.Interface())
	}
	if isBytes(rv.Type()) {
		raw := make([]byte, rv.Len())
		reflect.Copy(reflect.ValueOf(raw), rv)
		if len(raw) == 16 {
			return appendSixteen(dst, oid, [16]byte(raw))
		}
		return appendBytes(dst, oid, raw), false, nil
	}
	if marshaler, ok := rv.Interface().(encoding.TextMarshaler); ok {
		text, err := marshaler.MarshalText()
		return append(dst, text...), false, err
	}
	if target := reflect.Indirect(rv); target.CanConvert(timeType) {
		return s.render(dst, oid, target.Convert(timeType).Interface(), depth)
	}
	if isList(rv.Kind()) {
		return s.appendSlice(dst, oid, rv, depth)
	}
	if isString(oid) || oid == opaque {
		return s.appendJSON(dst, rv.Interface())
	}
	switch target := reflect.Indirect(rv); {
	case target.Kind() != reflect.Struct:
	case oid == RecordOID:
		return nil, false, errRecord
	case !isBuiltin(oid):
		return s.appendStruct(dst, oid, target, depth)
	}
	return nil, false, errUnsupportedArgument
}

func isList(kind reflect.Kind) bool { return kind == reflect.Slice || kind == reflect.Array }

// appendBytes takes bytes for a bytea where the type will never be known, and
// escapes them if it makes a difference.
func appendBytes(dst []byte, oid OID, raw []byte) []byte {
	start := len(dst)
	dst = append(dst, raw...)
	if oid == opaque && (!isASCII(raw) || containsByte(raw, '\\') || containsByte(raw, 0)) {
		return hexTail(dst, start)
	}
	return dst
}

func appendSixteen(dst []byte, oid OID, id [16]byte) (out []byte, null bool, err error) {
	switch oid {
	case untyped:
		return nil, false, ErrNeedsType
	case ByteaOID:
		return append(dst, id[:]...), false, nil
	}
	return appendUUID(dst, id[:]), false, nil
}

// valueOf implements driver.Valuer for a container.
func valueOf(v textEncoder) (driver.Value, error) {
	text, null, err := v.encodeText(nil, detached, opaque, 0)
	if err != nil || null {
		return nil, err
	}
	return string(text), nil
}
