package types

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// appendBinaryList writes an everyday slice as a built-in array, without reflection
// for each element. If anything is unusual it reports false, and the text decides.
func (s *Settings) appendBinaryList(dst []byte, oid OID, list reflect.Value) (out []byte, ok bool) {
	info := catalog[oid]
	if info.kind != kindArray || list.Kind() != reflect.Slice || list.Len() == 0 || list.Len() > maxValueSize/32 {
		return nil, false
	}
	elem, item := info.elem, list.Type().Elem()
	if list.Type().Implements(textMarshalerType) || item == durationType || (encodesItself(item) && !isKnownUUID(item)) {
		return nil, false
	}
	dst = appendArrayHeader(dst, elem, Dimension{Len: list.Len(), Lower: 1})
	switch kind := item.Kind(); {
	case kind == reflect.Int64:
		return appendInts(dst, elem, elementsOf[int64](list))
	case kind == reflect.Int32:
		return appendInts(dst, elem, elementsOf[int32](list))
	case kind == reflect.Int16:
		return appendInts(dst, elem, elementsOf[int16](list))
	case kind == reflect.Int:
		return appendInts(dst, elem, elementsOf[int](list))
	case kind == reflect.Float32 && isFloat(elem):
		return appendFloats(dst, elem, elementsOf[float32](list))
	case kind == reflect.Float64 && isFloat(elem):
		return appendFloats(dst, elem, elementsOf[float64](list))
	case kind == reflect.Bool && elem == BoolOID:
		for _, b := range elementsOf[bool](list) {
			dst = appendBinaryBool(appendInt32(dst, 1), b)
		}
		return dst, true
	case kind == reflect.String && isString(elem) && s.utf8:
		return s.appendStrings(dst, elementsOf[string](list))
	case kind == reflect.String && elem == UUIDOID:
		return appendUUIDs(dst, elementsOf[string](list), parseUUID)
	case isSixteenBytes(item) && elem == UUIDOID:
		return appendUUIDs(dst, elementsOf[[16]byte](list), func(id [16]byte) ([16]byte, bool) { return id, true })
	case item == timeType && isDated(elem):
		return appendInstants(dst, elem, elementsOf[time.Time](list))
	}
	return nil, false
}

// elementsOf returns a slice whose elements have T as their underlying type.
func elementsOf[T any](list reflect.Value) []T {
	return unsafe.Slice((*T)(list.UnsafePointer()), list.Len()) //nolint:gosec // the layout is the same
}

func appendInts[T int | int16 | int32 | int64](dst []byte, elem OID, list []T) ([]byte, bool) {
	dst = slices.Grow(dst, 12*len(list))
	for _, v := range list {
		switch n := int64(v); {
		case elem == Int8OID:
			dst = appendInt64(appendInt32(dst, 8), n)
		case elem == Int4OID && n == int64(int32(n)):
			dst = binary.BigEndian.AppendUint64(dst, 4<<32|uint64(uint32(n)))
		case elem == Int2OID && n == int64(int16(n)):
			dst = appendInt16(appendInt32(dst, 2), int16(n))
		default:
			return nil, false
		}
	}
	return dst, true
}

func appendFloats[T float32 | float64](dst []byte, elem OID, list []T) ([]byte, bool) {
	size := floatBits(elem) / 8
	dst = slices.Grow(dst, (4+size)*len(list))
	for _, v := range list {
		switch f := float64(v); {
		case elem == Float8OID || math.IsNaN(f):
			dst = appendBinaryFloat(appendInt32(dst, int32(size)), elem, f)
		case T(float32(v)) == v || narrowsAsItsText(f):
			dst = binary.BigEndian.AppendUint64(dst, 4<<32|uint64(math.Float32bits(float32(v))))
		default:
			return nil, false
		}
	}
	return dst, true
}

func (s *Settings) appendStrings(dst []byte, list []string) ([]byte, bool) {
	size := int64(0)
	for _, text := range list {
		size += 4 + int64(len(text))
	}
	if size > maxValueSize {
		return nil, false
	}
	dst = slices.Grow(dst, int(size))
	for _, text := range list {
		dst = append(appendInt32(dst, int32(len(text))), text...)
		if s.checkSent(dst[len(dst)-len(text):]) != nil {
			return nil, false
		}
	}
	return dst, true
}

func appendUUIDs[T any](dst []byte, list []T, convert func(T) ([16]byte, bool)) ([]byte, bool) {
	dst = slices.Grow(dst, 20*len(list))
	for _, v := range list {
		id, ok := convert(v)
		if !ok {
			return nil, false
		}
		dst = append(appendInt32(dst, 16), id[:]...)
	}
	return dst, true
}

func appendInstants(dst []byte, elem OID, list []time.Time) ([]byte, bool) {
	size := int32(8)
	if elem == DateOID {
		size = 4
	}
	dst = slices.Grow(dst, 12*len(list))
	for _, t := range list {
		var err error
		if dst, err = appendBinaryInstant(appendInt32(dst, size), elem, t); err != nil {
			return nil, false
		}
	}
	return dst, true
}
