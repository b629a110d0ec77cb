package types

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/pqwire/pqwire/internal/usertype"
)

// Natural returns a column's value as the Go value that suits it best, for a caller who
// does not know the type beforehand. It shares no memory with src.
//
//	NULL                               nil
//	integers, oid                      int64
//	float4, float8                     float64
//	bool, bytea                        bool, []byte
//	numeric, interval, time            Numeric, Interval, TimeOfDay
//	date, timestamp, timestamptz       time.Time, or a Timestamp if it is infinite
//	json, jsonb                        what encoding/json puts in an any
//	arrays                             []any of these, nested for each dimension
//	a type with a Codec                what that puts in an *any
//	anything else, such as an enum     string
//
// An array of a type that is not built in is a string too, unless the [Registry] knows it.
func (s *Settings) Natural(oid OID, format Format, src []byte) (any, error) {
	v, err := s.natural(oid, format, src, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", s.describe(oid), err)
	}
	return v, nil
}

func (s *Settings) natural(oid OID, format Format, src []byte, depth int) (any, error) {
	if src == nil {
		return nil, nil
	}
	switch oid {
	case Int2OID, Int4OID, Int8OID, OIDOID:
		return decodeAs[int64](s, oid, format, src)
	case Float4OID, Float8OID, BoolOID, ByteaOID:
		return s.value(oid, format, src, true)
	case NumericOID:
		return decodeAs[Numeric](s, oid, format, src)
	case IntervalOID:
		return decodeAs[Interval](s, oid, format, src)
	case TimeOID:
		return decodeAs[TimeOfDay](s, oid, format, src)
	case DateOID, TimestampOID, TimestamptzOID:
		t, err := s.decodeTimestamp(oid, format, src)
		if t.Infinity != 0 {
			return t, err
		}
		return t.Time, err
	case JSONOID, JSONBOID:
		text, err := s.text(oid, format, src)
		if err != nil {
			return nil, err
		}
		var document any
		err = s.decodeJSON(text, reflect.ValueOf(&document).Elem())
		return document, err
	}
	entry := s.types().Lookup(oid)
	if catalog[oid].kind == kindArray || entry.Elem != untyped || s.described && s.shape(oid).Kind == usertype.Array {
		return s.naturalList(oid, format, src, depth)
	}
	if entry.Codec == nil {
		return s.decodeString(oid, format, src)
	}
	var v any
	if format != Text && entry.Binary != nil {
		if err := entry.Binary.DecodeBinary(src, &v); !errors.Is(err, errors.ErrUnsupported) {
			return v, err
		}
	}
	text, err := s.text(oid, format, src)
	if err != nil {
		return nil, err
	}
	if err := entry.Codec.Decode(text, &v); !errors.Is(err, errors.ErrUnsupported) {
		return v, err
	}
	return string(text), nil
}

func decodeAs[T any](s *Settings, oid OID, format Format, src []byte) (any, error) {
	var v T
	err := s.decode(oid, format, src, &v, 0)
	return v, err
}

func (s *Settings) naturalList(oid OID, format Format, src []byte, depth int) (any, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	a, elem, err := s.splitArray(oid, format, src)
	if err != nil {
		return nil, err
	}
	list := make([]any, len(a.elements))
	for i, element := range a.elements {
		if list[i], err = s.natural(elem, format, element, depth+1); err != nil {
			return nil, elementError(i, err)
		}
	}
	for d := len(a.dims) - 1; d > 0; d-- {
		outer := make([]any, 0, len(list)/a.dims[d].Len)
		for inner := range slices.Chunk(list, a.dims[d].Len) {
			outer = append(outer, inner)
		}
		list = outer
	}
	return list, nil
}
