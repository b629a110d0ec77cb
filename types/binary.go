package types

import (
	"database/sql/driver"
	"errors"
	"math"
	"reflect"
	"strconv"
	"time"
)

// HasBinary reports whether the type can be encoded and decoded in binary.
func (s *Settings) HasBinary(oid OID) bool {
	switch oid {
	case BoolOID, Int2OID, Int4OID, Int8OID, OIDOID, Float4OID, Float8OID, NumericOID,
		TextOID, VarcharOID, BPCharOID, NameOID, ByteaOID, UUIDOID, JSONOID, JSONBOID,
		DateOID, TimeOID, TimetzOID, TimestampOID, TimestamptzOID, IntervalOID,
		InetOID, CIDROID, MacaddrOID, Macaddr8OID, BitOID, VarbitOID:
		return true
	}
	if elem := catalog[oid].elem; elem != untyped {
		return s.HasBinary(elem)
	}
	return s.types().Lookup(oid).Binary != nil
}

// EncodeBinary appends the binary form that stores exactly what the text from
// [Settings.EncodeText] would, or returns [ErrNeedsText] if it cannot be sure.
// For NULL and on an error, out is dst.
func (s *Settings) EncodeBinary(dst []byte, oid OID, v any) (out []byte, null bool, err error) {
	out, done, err := s.appendBinaryDirect(dst, oid, v)
	if !done {
		out, null, err = s.appendBinaryViaText(dst, oid, v)
	}
	if err != nil {
		return dst, false, s.encodeError(oid, v, err)
	}
	return out, null, nil
}

// appendBinaryDirect is the short cut for a Go value of the column's own kind.
func (s *Settings) appendBinaryDirect(dst []byte, oid OID, v any) (out []byte, done bool, err error) {
	var n int64
	switch v := v.(type) {
	case int64:
		n = v
	case int:
		n = int64(v)
	case int32:
		n = int64(v)
	case int16:
		n = int64(v)
	case bool:
		return appendBinaryBool(dst, v), oid == BoolOID, nil
	case float32:
		return appendBinaryFloat(dst, oid, float64(v)), isFloat(oid), nil
	case float64:
		return appendBinaryFloat(dst, oid, v), oid == Float8OID || (oid == Float4OID && narrowsAsItsText(v)), nil
	case time.Time:
		if !isDated(oid) {
			return nil, false, nil
		}
		out, err = appendBinaryInstant(dst, oid, v)
		return out, true, err
	case [16]byte:
		return append(dst, v[:]...), oid == UUIDOID, nil
	case time.Duration:
		return appendInt64(appendInt64(dst, durationMicros(v)), 0), oid == IntervalOID, nil
	case nil, string, []byte:
		return nil, false, nil
	default:
		return s.appendBinaryCompound(dst, oid, v)
	}
	if !isInteger(oid) {
		return nil, false, nil
	}
	out, err = appendBinaryInt(dst, oid, n)
	return out, true, err
}

// appendBinaryCompound is the short cut for slices, UUIDs and what a codec takes.
func (s *Settings) appendBinaryCompound(dst []byte, oid OID, v any) (out []byte, done bool, err error) {
	rv := reflect.ValueOf(v)
	if _, isEncoder := v.(Encoder); isEncoder {
		return nil, false, nil
	}
	_, isValuer := v.(driver.Valuer)
	if oid == UUIDOID && isSixteenBytes(rv.Type()) && (!isValuer || isKnownUUID(rv.Type())) {
		for i := range rv.Len() {
			dst = append(dst, byte(rv.Index(i).Uint()))
		}
		return dst, true, nil
	}
	if isValuer {
		return nil, false, nil
	}
	if codec := s.types().Lookup(oid).Binary; codec != nil {
		// A codec is offered only what has no text without it.
		rv = reflect.Indirect(rv)
		if kind := rv.Kind(); isList(kind) || kind == reflect.Struct || kind == reflect.Map {
			if _, _, err := s.render(dst, untyped, v, 0); errors.Is(err, ErrNeedsType) {
				out, err = codec.EncodeBinary(dst, rv.Interface())
				return out, !errors.Is(err, errors.ErrUnsupported), err
			}
		}
		return nil, false, nil
	}
	out, done = s.appendBinaryList(dst, oid, rv)
	return out, done, nil
}

func (s *Settings) appendBinaryViaText(dst []byte, oid OID, v any) (out []byte, null bool, err error) {
	if oid == untyped {
		return nil, false, ErrNeedsText
	}
	head := dst
	if oid == JSONBOID {
		head = append(head, jsonbVersion)
	}
	out, null, err = s.render(head, oid, v, 0)
	if null {
		return dst, true, err
	}
	if err != nil || oid == ByteaOID {
		return out, false, err
	}
	text := out[len(head):]
	if err := s.checkSent(text); err != nil || isString(oid) || isJSON(oid) {
		return out, false, err
	}
	// The binary form is built behind the text, then moved over it.
	both, err := toBinary(out, oid, text)
	if err != nil {
		return nil, false, err
	}
	return append(both[:len(dst)], both[len(out):]...), false, nil
}

const (
	jsonbVersion  = 1
	maxNameLength = 63
)

// toBinary converts input text. It takes only forms whose meaning is plain, and
// leaves the rest of each type's syntax to the server.
func toBinary(dst []byte, oid OID, text []byte) ([]byte, error) {
	switch oid {
	case TextOID, VarcharOID, BPCharOID, JSONOID:
		return append(dst, text...), nil
	case NameOID:
		// The text input cuts a long name short, and the binary input refuses it.
		if len(text) <= maxNameLength && isASCII(text) {
			return append(dst, text...), nil
		}
	case JSONBOID:
		return append(append(dst, jsonbVersion), text...), nil
	case ByteaOID:
		if out, ok := appendBytea(dst, text); ok && isASCII(text) {
			return out, nil
		}
	case BoolOID:
		if b, ok := parseBool(text); ok {
			return appendBinaryBool(dst, b), nil
		}
	case Int2OID, Int4OID, Int8OID:
		if n, ok := parseInt(text); ok {
			return appendBinaryInt(dst, oid, n)
		}
	case OIDOID:
		// A leading zero means octal to some versions.
		if n, ok := parseInt(text); ok && n <= math.MaxUint32 && (text[0] > '0' || len(text) == 1) {
			return appendInt32(dst, int32(n)), nil
		}
	case Float4OID, Float8OID:
		return floatToBinary(dst, oid, text)
	case NumericOID:
		return numericToBinary(dst, text)
	case UUIDOID:
		if id, ok := parseUUID(text); ok {
			return append(dst, id[:]...), nil
		}
	case DateOID, TimeOID, TimetzOID, TimestampOID, TimestamptzOID:
		return timeToBinary(dst, oid, text)
	case IntervalOID:
		return intervalToBinary(dst, text)
	case InetOID, CIDROID:
		return inetToBinary(dst, oid, text)
	case MacaddrOID, Macaddr8OID:
		return macToBinary(dst, oid, text)
	case BitOID, VarbitOID:
		return bitsToBinary(dst, text)
	default:
		return containerToBinary(dst, catalog[oid], text)
	}
	return nil, ErrNeedsText
}

var errNoBinary = errors.New("the type can only be read in the text format")

// scalarToText converts a binary value to the text that the server prints
// under the default styles.
func (s *Settings) scalarToText(dst []byte, oid OID, src []byte) ([]byte, error) {
	switch oid {
	case TextOID, VarcharOID, BPCharOID, NameOID, JSONOID:
		return append(dst, src...), nil
	case JSONBOID:
		if len(src) > 0 && src[0] == jsonbVersion {
			return append(dst, src[1:]...), nil
		}
	case ByteaOID:
		return hexTail(append(dst, src...), len(dst)), nil
	case BoolOID:
		if len(src) == 1 {
			return append(dst, "ft"[min(src[0], 1)]), nil
		}
	case Int2OID, Int4OID, Int8OID:
		n, err := readInt(oid, Binary, src)
		return strconv.AppendInt(dst, n, 10), err
	case OIDOID:
		n, err := readInt(Int4OID, Binary, src)
		return strconv.AppendUint(dst, uint64(uint32(n)), 10), err
	case Float4OID, Float8OID:
		f, err := readFloat(oid, Binary, src)
		return appendServerFloat(dst, f, floatBits(oid)), err
	case NumericOID:
		return numericToText(dst, src)
	case UUIDOID:
		if len(src) == 16 {
			return appendUUID(dst, src), nil
		}
	case DateOID, TimestampOID, TimestamptzOID:
		t, err := s.readBinaryTimestamp(oid, src)
		return t.appendText(dst, oid), err
	case TimeOID, TimetzOID:
		return clockToText(dst, oid, src)
	case IntervalOID:
		return intervalToText(dst, src)
	case InetOID, CIDROID:
		return inetToText(dst, oid, src)
	case MacaddrOID, Macaddr8OID:
		if len(src) == macLength(oid) {
			return appendMAC(dst, src), nil
		}
	case BitOID, VarbitOID:
		return bitsToText(dst, src)
	default:
		return nil, errNoBinary
	}
	return nil, ErrMalformed
}

// appendSized appends the binary form of text behind its length.
func appendSized(dst []byte, oid OID, text []byte) ([]byte, error) {
	out, err := toBinary(appendInt32(dst, 0), oid, text)
	if err != nil {
		return nil, err
	}
	size := len(out) - len(dst) - 4
	if int64(size) > math.MaxInt32 {
		return nil, errRange
	}
	appendInt32(out[:len(dst)], int32(size))
	return out, nil
}

func containerToBinary(dst []byte, info typeInfo, text []byte) ([]byte, error) {
	switch {
	case !detached.HasBinary(info.elem):
		return nil, ErrNeedsText
	case info.kind == kindArray:
		return arrayToBinary(dst, info.elem, text)
	case info.kind == kindRange:
		return rangeToBinary(dst, info.elem, text)
	}
	return multirangeToBinary(dst, info.elem, text)
}

func (s *Settings) toText(dst []byte, oid OID, src []byte) ([]byte, error) {
	switch info := catalog[oid]; info.kind {
	case kindArray:
		return s.arrayToText(dst, info.elem, src)
	case kindRange:
		return s.rangeToText(dst, info.elem, src)
	case kindMultirange:
		return s.multirangeToText(dst, info.elem, src)
	case kindUnknown:
		if codec := s.types().Lookup(oid).Binary; codec != nil {
			return codec.BinaryToText(dst, src)
		}
	case kindScalar:
	}
	return s.scalarToText(dst, oid, src)
}
