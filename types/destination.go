package types

import (
	"database/sql"
	"encoding"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"time"
)

// textDecoder is a value type of this package. Unlike its Scan method, this
// knows the column's type and the session's settings.
type textDecoder interface {
	decodeText(s *Settings, oid OID, text []byte, depth int) error
}

// binaryDecoder is a container of this package. Unless it is done, the value is
// to be converted to text for it.
type binaryDecoder interface {
	decodeBinary(s *Settings, oid OID, src []byte, depth int) (done bool, err error)
}

var (
	timeType            = reflect.TypeFor[time.Time]()
	durationType        = reflect.TypeFor[time.Duration]()
	textMarshalerType   = reflect.TypeFor[encoding.TextMarshaler]()
	textUnmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
	scannerType         = reflect.TypeFor[sql.Scanner]()
)

// decodeIndirect handles NULL, and the types that have a registered codec.
func (s *Settings) decodeIndirect(oid OID, format Format, src []byte, dest any, depth int) error {
	if dest == nil {
		return nil
	}
	rv := reflect.ValueOf(dest)
	isPointer := rv.Kind() == reflect.Pointer
	if isPointer && rv.IsNil() {
		return errDestination
	}
	if src != nil {
		return s.decodeRegistered(oid, format, src, dest, depth)
	}
	scanner, isScanner := dest.(sql.Scanner)
	switch {
	case !isPointer && isOwn(rv.Type()):
		return errNull
	case isScanner && (!isPointer || !isOwn(rv.Type().Elem())):
		return scanner.Scan(nil)
	case !isPointer:
		return errDestination
	}
	target := rv.Elem()
	kind := target.Kind()
	if kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map && kind != reflect.Interface {
		return errNull
	}
	if _, isFields := dest.(*Composite); isFields {
		return errNull
	}
	target.SetZero()
	return nil
}

// decodeRegistered offers a value to each side of its codec, and then to the default rules.
func (s *Settings) decodeRegistered(oid OID, format Format, src []byte, dest any, depth int) error {
	// The entry is read again, and may have been replaced in between.
	entry := s.types().Lookup(oid)
	if format != Text && entry.Binary != nil {
		if err := entry.Binary.DecodeBinary(src, dest); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		// The destination of a nullable column may point to what the codec takes.
		if t := reflect.TypeOf(dest); t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Pointer &&
			s.decodeOther(oid, format, src, dest, depth) == nil {
			return nil
		}
	}
	text, err := s.text(oid, format, src)
	if err != nil {
		return err
	}
	if entry.Codec != nil {
		if err := entry.Codec.Decode(text, dest); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return s.decodeCommon(oid, Text, text, dest, depth)
}

// decodeOther handles the destinations that are not on the hot path.
func (s *Settings) decodeOther(oid OID, format Format, src []byte, dest any, depth int) error {
	if dest == nil {
		return nil
	}
	if depth > maxDepth {
		return errTooDeep
	}
	rv := reflect.ValueOf(dest)
	named := rv.Type()
	if rv.Kind() == reflect.Pointer {
		if rv.IsNil() {
			return errDestination
		}
		named = named.Elem()
	}
	switch d := dest.(type) {
	case *Timestamp:
		t, err := s.decodeTimestamp(oid, format, src)
		return store(d, t, err)
	case *big.Int:
		n, err := s.decodeBigInt(oid, format, src)
		if err == nil {
			d.Set(n)
		}
		return err
	case *big.Rat:
		r, err := s.decodeRat(oid, format, src)
		if err == nil {
			d.Set(r)
		}
		return err
	case *json.RawMessage:
		if isJSON(oid) {
			text, err := s.decodeBytes(oid, format, src, true)
			return store(d, text, err)
		}
		text, err := s.decodeString(oid, format, src)
		return store(d, json.RawMessage(text), err)
	case *netip.Addr, *netip.Prefix, *net.IP, *net.IPNet, *net.HardwareAddr:
		if oid != ByteaOID {
			return s.decodeNetwork(oid, format, src, dest)
		}
	case sql.Scanner:
		if oid == UUIDOID && rv.Kind() == reflect.Pointer && isKnownUUID(named) {
			return s.decodeByteArray(oid, format, src, rv.Elem())
		}
		return s.decodeScanner(oid, format, src, d, named, depth)
	}
	if rv.Kind() != reflect.Pointer {
		return errDestination
	}
	return s.decodeKind(oid, format, src, rv.Elem(), depth)
}

func (s *Settings) decodeScanner(oid OID, format Format, src []byte, dest sql.Scanner, named reflect.Type, depth int) error {
	if own, ok := dest.(textDecoder); ok && isOwn(named) {
		if container, ok := dest.(binaryDecoder); ok && format != Text {
			if done, err := container.decodeBinary(s, oid, src, depth); done {
				return err
			}
		}
		text, err := s.text(oid, format, src)
		if err != nil {
			return err
		}
		if err := s.charset.Check(text, literalMarks); err != nil {
			return err
		}
		return own.decodeText(s, oid, text, depth)
	}
	if isSQLNull(named) {
		// Its Scan method knows neither slices nor intervals.
		null := reflect.ValueOf(dest).Elem()
		if isJSONNull(oid, format, src, null.Field(0).Type()) {
			null.SetZero()
			return nil
		}
		err := s.decode(oid, format, src, null.Field(0).Addr().Interface(), depth)
		null.Field(1).SetBool(err == nil)
		return err
	}
	v, err := s.value(oid, format, src, false)
	if err != nil {
		return err
	}
	if text, ok := v.(string); ok && oid == opaque {
		return scanOpaque(s, dest, text)
	}
	return dest.Scan(v)
}

// scanOpaque gives a Scanner a part of unknown type as bytes, as it would get
// a column of unknown type.
func scanOpaque(s *Settings, dest sql.Scanner, text string) error {
	if null, ok := dest.(*sql.NullTime); ok {
		err := s.decode(opaque, Text, []byte(text), &null.Time, 0)
		null.Valid = err == nil
		return err
	}
	return dest.Scan([]byte(text))
}

func (s *Settings) decodeKind(oid OID, format Format, src []byte, target reflect.Value, depth int) error {
	switch kind := target.Kind(); {
	case kind == reflect.Pointer && isJSONNull(oid, format, src, target.Type()):
		target.SetZero()
		return nil
	case kind == reflect.Pointer:
		fresh := reflect.New(target.Type().Elem())
		if err := s.decode(oid, format, src, fresh.Interface(), depth); err != nil {
			return err
		}
		target.Set(fresh)
		return nil
	case target.CanInt():
		most := int64(math.MaxInt64 >> (64 - target.Type().Bits()))
		n, err := s.decodeInt(oid, format, src, -most-1, most)
		return set(target.SetInt, n, err)
	case target.CanUint():
		n, err := s.decodeUint(oid, format, src)
		if err == nil && target.OverflowUint(n) {
			return errRange
		}
		return set(target.SetUint, n, err)
	case target.CanFloat():
		f, err := s.decodeFloat(oid, format, src, target.Type().Bits())
		return set(target.SetFloat, f, err)
	case kind == reflect.Bool:
		b, err := s.decodeBool(oid, format, src)
		return set(target.SetBool, b, err)
	case kind == reflect.String:
		text, err := s.decodeString(oid, format, src)
		return set(target.SetString, text, err)
	case kind == reflect.Interface && target.NumMethod() == 0:
		v, err := s.value(oid, format, src, true)
		return set(target.Set, reflect.ValueOf(v), err)
	case kind == reflect.Slice && isBytes(target.Type()):
		b, err := s.decodeBytes(oid, format, src, true)
		return set(target.SetBytes, b, err)
	case isBytes(target.Type()) && !isJSON(oid):
		return s.decodeByteArray(oid, format, src, target)
	}
	return s.decodeCompound(oid, format, src, target, depth)
}

// set is store for a reflect.Value.
func set[T any](setter func(T), v T, err error) error {
	if err == nil {
		setter(v)
	}
	return err
}

func (s *Settings) decodeUint(oid OID, format Format, src []byte) (uint64, error) {
	n, err := s.decodeInt(oid, format, src, 0, math.MaxInt64)
	if !errors.Is(err, errRange) {
		return uint64(n), err
	}
	large, err := s.decodeBigInt(oid, format, src)
	if err != nil || !large.IsUint64() {
		return 0, errRange
	}
	return large.Uint64(), nil
}

// decodeByteArray fills an [N]byte from a uuid, from a bytea of that length, or
// from text that the type can read itself.
func (s *Settings) decodeByteArray(oid OID, format Format, src []byte, target reflect.Value) error {
	if id, ok := readUUID(oid, format, src); ok && target.Len() == len(id) {
		copy(target.Bytes(), id[:])
		return nil
	}
	raw, err := s.decodeBytes(oid, format, src, false)
	if err != nil {
		return err
	}
	if id, ok := parseUUID(raw); ok && oid != ByteaOID && target.Len() == len(id) {
		copy(target.Bytes(), id[:])
		return nil
	}
	if len(raw) == target.Len() && (oid == ByteaOID || oid == opaque) {
		copy(target.Bytes(), raw)
		return nil
	}
	if unmarshaler, ok := target.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return unmarshaler.UnmarshalText(raw)
	}
	return errMismatch
}

// decodeCompound fills a slice, array, map or struct.
func (s *Settings) decodeCompound(oid OID, format Format, src []byte, target reflect.Value, depth int) error {
	unmarshaler, unmarshals := target.Addr().Interface().(encoding.TextUnmarshaler)
	if !unmarshals && isList(target.Kind()) && hasBinaryParts(oid, format, kindArray) {
		return s.decodeSlice(oid, format, src, target, depth)
	}
	text, err := s.text(oid, format, src)
	if err != nil {
		return err
	}
	if isJSON(oid) {
		return s.decodeJSON(text, target)
	}
	if unmarshals {
		if oid == ByteaOID {
			return errMismatch
		}
		return unmarshaler.UnmarshalText(text)
	}
	switch kind := target.Kind(); {
	case isList(kind) && isJSONList(oid, text):
		return s.decodeJSON(text, target)
	case isList(kind):
		return s.decodeSlice(oid, Text, text, target, depth)
	case kind == reflect.Struct && timeType.ConvertibleTo(target.Type()):
		var t time.Time
		err := s.decode(oid, format, src, &t, depth)
		return set(target.Set, reflect.ValueOf(t).Convert(target.Type()), err)
	case kind == reflect.Struct && isComposite(oid, text):
		return s.decodeStruct(oid, text, target, depth)
	case (kind == reflect.Struct || kind == reflect.Map) && (isString(oid) || oid == opaque):
		return s.decodeJSON(text, target)
	}
	return errMismatch
}
