package types

import (
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/pqwire/pqwire/internal/literal"
)

// maxShared is the size up to which the strings of one value share an allocation.
// Keeping one of them keeps them all.
const maxShared = 1 << 10

// quickList fills the everyday slices from a built-in array, without reflection.
// If anything is unusual it leaves dest alone and reports false, and decodeSlice
// then reads the value or explains why not.
func (s *Settings) quickList(oid OID, format Format, src []byte, dest any) bool {
	info := catalog[oid]
	elem := info.elem
	if info.kind != kindArray || elem == BoxOID || (format == Text && s.charset.Check(src, literalMarks) != nil) {
		return false
	}
	switch d := dest.(type) {
	case *[]int64:
		return readInts(s, elem, format, src, d)
	case *[]int32:
		return readInts(s, elem, format, src, d)
	case *[]int16:
		return readInts(s, elem, format, src, d)
	case *[]int:
		return readInts(s, elem, format, src, d)
	case *[]float32:
		if elem == Float4OID && format != Text {
			return readFloat4s(src, d)
		}
		return readList(elem, format, src, d, func(item []byte) (float32, bool) {
			f, err := s.decodeFloat(elem, format, item, 32)
			return float32(f), err == nil
		})
	case *[]float64:
		return readList(elem, format, src, d, func(item []byte) (float64, bool) {
			if f, ok := quickFloat(elem, format, item); ok {
				return f, true
			}
			f, err := s.decodeFloat(elem, format, item, 64)
			return f, err == nil
		})
	case *[]bool:
		return readList(elem, format, src, d, func(item []byte) (bool, bool) {
			b, err := s.decodeBool(elem, format, item)
			return b, err == nil
		})
	case *[]string:
		return s.readStrings(elem, format, src, d)
	case *[][16]byte:
		return elem == UUIDOID && readList(elem, format, src, d, func(item []byte) ([16]byte, bool) {
			return readUUID(elem, format, item)
		})
	case *[]time.Time:
		return readList(elem, format, src, d, func(item []byte) (time.Time, bool) {
			t, err := s.decodeTimestamp(elem, format, item)
			return t.Time, err == nil && t.Infinity == 0
		})
	}
	return false
}

// plainSlice returns a pointer that quickList knows to the same memory as target, or
// nil. It lets a []UserID be filled as the []int64 that it is.
func plainSlice(target reflect.Value) any {
	if target.Kind() != reflect.Slice {
		return nil
	}
	item, pointer := target.Type().Elem(), target.Addr().UnsafePointer()
	if item == durationType || (reflect.PointerTo(item).Implements(scannerType) && !isKnownUUID(item)) {
		return nil
	}
	switch kind := item.Kind(); {
	case kind == reflect.Int64:
		return (*[]int64)(pointer)
	case kind == reflect.Int32:
		return (*[]int32)(pointer)
	case kind == reflect.Int16:
		return (*[]int16)(pointer)
	case kind == reflect.Int:
		return (*[]int)(pointer)
	case kind == reflect.Float32:
		return (*[]float32)(pointer)
	case kind == reflect.Float64:
		return (*[]float64)(pointer)
	case kind == reflect.Bool:
		return (*[]bool)(pointer)
	case kind == reflect.String:
		return (*[]string)(pointer)
	case isSixteenBytes(item):
		return (*[][16]byte)(pointer)
	case item == timeType:
		return (*[]time.Time)(pointer)
	}
	return nil
}

// readList fills dest from an array without NULLs.
func readList[T any](elem OID, format Format, src []byte, dest *[]T, read func(item []byte) (T, bool)) bool {
	if dest == nil {
		return false
	}
	if format == Text {
		return readTextList(src, dest, read)
	}
	var a binaryArray
	if !a.open(elem, src) {
		return false
	}
	list, rest := make([]T, a.count), a.rest
	for i := range list {
		if len(rest) < 4 {
			return false
		}
		end := 4 + uint64(binary.BigEndian.Uint32(rest))
		if end > uint64(len(rest)) { // as it is for NULL
			return false
		}
		v, ok := read(rest[4:end])
		if !ok {
			return false
		}
		list[i], rest = v, rest[end:]
	}
	if len(rest) == 0 {
		*dest = list
	}
	return len(rest) == 0
}

func readTextList[T any](text []byte, dest *[]T, read func(item []byte) (T, bool)) bool {
	items, ok := literal.OpenList(text)
	if !ok {
		return false
	}
	list := make([]T, items.Len)
	for i := range list {
		item, ok := items.Next()
		if ok {
			list[i], ok = read(item)
		}
		if !ok {
			return false
		}
	}
	*dest = list
	return true
}

func readInts[T int | int16 | int32 | int64](s *Settings, elem OID, format Format, src []byte, dest *[]T) bool {
	digits := format == Text && (isInteger(elem) || isString(elem))
	return readList(elem, format, src, dest, func(item []byte) (T, bool) {
		n, ok := quickInt(elem, format, item)
		if digits {
			n, ok = parseInt(item)
		} else if !ok {
			var err error
			n, err = s.decodeInt(elem, format, item, math.MinInt64, math.MaxInt64)
			ok = err == nil
		}
		return T(n), ok && int64(T(n)) == n
	})
}

// readFloat4s has a loop of its own because embeddings are long.
func readFloat4s(src []byte, dest *[]float32) bool {
	var a binaryArray
	if dest == nil || !a.open(Float4OID, src) || len(a.rest) != 8*a.count {
		return false
	}
	list, rest := make([]float32, a.count), a.rest
	for i := range list {
		sized := binary.BigEndian.Uint64(rest[8*i:])
		if sized>>32 != 4 {
			return false
		}
		list[i] = math.Float32frombits(uint32(sized))
	}
	*dest = list
	return true
}

func (s *Settings) readStrings(elem OID, format Format, src []byte, dest *[]string) bool {
	if !isString(elem) || len(src) > maxShared {
		return readList(elem, format, src, dest, func(item []byte) (string, bool) {
			text, err := s.decodeString(elem, format, item)
			return text, err == nil
		})
	}
	var shared strings.Builder
	return readList(elem, format, src, dest, func(item []byte) (string, bool) {
		start := shared.Len()
		if shared.Cap() == 0 {
			shared.Grow(len(src))
		}
		shared.Write(item)
		return shared.String()[start:], true
	})
}
