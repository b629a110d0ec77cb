package types

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/pqwire/pqwire/internal/usertype"
)

// Array is an array of any shape and bounds. A plain slice does as well where
// the subscripts do not matter.
type Array[T any] struct {
	// Elements holds the elements with the last subscript varying fastest.
	Elements []T
	// Dims is the shape. An argument without it has one dimension, from 1.
	Dims []Dimension
}

// Dimension is the length and the first subscript of one dimension.
type Dimension struct {
	Len   int
	Lower int
}

// Value implements [driver.Valuer].
func (a Array[T]) Value() (driver.Value, error) { return valueOf(a) }

// Scan implements [database/sql.Scanner].
func (a *Array[T]) Scan(src any) error { return scan(a, src) }

var (
	errRagged = errors.New("the slices of one dimension must have the same length")
	errRank   = fmt.Errorf("an array has at most %d dimensions", maxDimensions)
)

func elementError(i int, err error) error { return fmt.Errorf("element %d: %w", i+1, err) }

func (a Array[T]) encodeText(dst []byte, s *Settings, oid OID, depth int) (out []byte, null bool, err error) {
	dims := a.Dims
	if len(dims) == 0 && len(a.Elements) > 0 {
		dims = []Dimension{{Len: len(a.Elements), Lower: 1}}
	}
	switch {
	case oid == untyped:
		return nil, false, ErrNeedsType
	case !mayBe(oid, kindArray):
		return nil, false, errMismatch
	case len(dims) > maxDimensions:
		return nil, false, errRank
	case countElements(dims, len(a.Elements)) != len(a.Elements):
		return nil, false, errors.New("the dimensions do not match the number of elements")
	}
	elem, err := s.elementType(oid, reflect.ValueOf(a.Elements))
	if err != nil {
		return nil, false, err
	}
	i := -1
	out, err = appendArray(dst, elem, dims, func(dst []byte) ([]byte, bool, error) {
		i++
		return s.appendText(dst, elem, a.Elements[i], depth)
	})
	if err != nil {
		return nil, false, elementError(i, err)
	}
	return out, false, nil
}

// hasBinaryParts reports whether a value is a container of this kind whose parts
// can be read without a detour through its text.
func hasBinaryParts(oid OID, format Format, kind typeKind) bool {
	return format != Text && catalog[oid].kind == kind
}

// splitArray takes a value apart and returns the type of its elements. Unless it
// hasBinaryParts, it must be text.
func (s *Settings) splitArray(oid OID, format Format, text []byte) (a flatArray, elem OID, err error) {
	if format != Text {
		elem = catalog[oid].elem
		if !s.HasBinary(elem) {
			return a, 0, errNoBinary
		}
		a, ok := splitBinaryArray(elem, text)
		if !ok {
			return a, 0, ErrMalformed
		}
		return a, elem, nil
	}
	if err := s.charset.Check(text, literalMarks); err != nil {
		return a, 0, err
	}
	if oid == Int2vectorOID || oid == OidvectorOID {
		if a.elements = bytes.Fields(text); len(a.elements) > 0 {
			a.dims = []Dimension{{Len: len(a.elements), Lower: 1}}
		}
		return a, Int8OID, nil
	}
	if !mayBe(oid, kindArray) {
		return a, 0, errMismatch
	}
	if elem = s.part(oid, kindArray); elem == untyped {
		elem = opaque
	}
	if elem == opaque && looksLikeBoxes(text) {
		return a, 0, errors.New("the text looks like a box[], whose commas do not separate elements; cast it to text[]")
	}
	a, ok := parseArray(text, elem)
	if !ok {
		return a, 0, errLiteral
	}
	return a, elem, nil
}

// decodePart reads a part of a container. Its type may be only the
// application's word, so a failure says nothing about the server.
func (s *Settings) decodePart(oid OID, format Format, src []byte, dest any, depth int) error {
	if raw, ok := dest.(*sql.RawBytes); ok && src != nil {
		dest = (*[]byte)(raw)
	}
	err := s.decode(oid, format, src, dest, depth)
	if errors.Is(err, ErrMalformed) {
		return errMismatch
	}
	return err
}

func (a *Array[T]) decodeText(s *Settings, oid OID, text []byte, depth int) error {
	return a.decode(s, oid, Text, text, depth)
}

func (a *Array[T]) decodeBinary(s *Settings, oid OID, src []byte, depth int) (done bool, err error) {
	if !hasBinaryParts(oid, Binary, kindArray) {
		return false, nil
	}
	return true, a.decode(s, oid, Binary, src, depth)
}

func (a *Array[T]) decode(s *Settings, oid OID, format Format, src []byte, depth int) error {
	flat, elem, err := s.splitArray(oid, format, src)
	if err != nil {
		return err
	}
	elements := make([]T, len(flat.elements))
	for i, element := range flat.elements {
		if err := s.decodePart(elem, format, element, &elements[i], depth); err != nil {
			return elementError(i, err)
		}
	}
	*a = Array[T]{Elements: elements, Dims: flat.dims}
	return nil
}

func (s *Settings) decodeSlice(oid OID, format Format, src []byte, target reflect.Value, depth int) error {
	if s.quickList(oid, format, src, plainSlice(target)) || format == Text && s.quickStructs(oid, src, target, depth) {
		return nil
	}
	a, elem, err := s.splitArray(oid, format, src)
	if err != nil {
		return err
	}
	// A slice of elements takes them all, whatever the array's shape.
	if item := target.Type().Elem(); len(a.dims) == 0 || (target.Kind() == reflect.Slice && (!isList(item.Kind()) || isBytes(item))) {
		a.dims = []Dimension{{Len: len(a.elements)}}
	}
	next := 0
	var fill func(list reflect.Value, dims []Dimension) error
	fill = func(list reflect.Value, dims []Dimension) error {
		if len(dims) == 0 {
			if err := s.decodePart(elem, format, a.elements[next], list.Addr().Interface(), depth); err != nil {
				return elementError(next, err)
			}
			next++
			return nil
		}
		switch n := dims[0].Len; {
		case !isList(list.Kind()) || isBytes(list.Type()):
			return fmt.Errorf("the array has %d dimensions", len(a.dims))
		case list.Kind() == reflect.Slice:
			list.Set(reflect.MakeSlice(list.Type(), n, n))
		case list.Len() != n:
			return fmt.Errorf("the array has a dimension of length %d", n)
		}
		for i := range list.Len() {
			if err := fill(list.Index(i), dims[1:]); err != nil {
				return err
			}
		}
		return nil
	}
	fresh := reflect.New(target.Type()).Elem()
	return set(target.Set, fresh, fill(fresh, a.dims))
}

// subList returns v as a further dimension, if it is not an element.
func (s *Settings) subList(v reflect.Value, elem OID) (reflect.Value, bool) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !isList(v.Kind()) || isBytes(v.Type()) || encodesItself(v.Type()) {
		return v, false
	}
	// A codec may take a slice for one value, as a vector's does.
	if codec := s.types().Lookup(elem).Codec; codec != nil {
		_, err := codec.Encode(nil, v.Interface())
		return v, errors.Is(err, errors.ErrUnsupported)
	}
	return v, true
}

func (s *Settings) appendSlice(dst []byte, oid OID, list reflect.Value, depth int) (out []byte, null bool, err error) {
	if !mayBe(oid, kindArray) {
		return nil, false, errMismatch
	}
	elem, err := s.elementType(oid, list)
	if err != nil {
		return nil, false, err
	}
	if list.Kind() == reflect.Slice && usertype.IsStruct(list.Type().Elem()) && s.shape(elem).Kind == usertype.Composite && s.types().Lookup(elem).Codec == nil {
		out, err = s.appendStructs(dst, elem, list, depth)
		return out, false, err
	}
	var lengths [maxDimensions]int
	shape := lengths[:0]
	for first, ok := list, true; ok; first, ok = s.subList(first.Index(0), elem) {
		if len(shape) == maxDimensions {
			return nil, false, errRank
		}
		if shape = append(shape, first.Len()); first.Len() == 0 {
			break
		}
	}
	out, err = s.appendList(dst, elem, list, shape, depth)
	if err == nil && shape[len(shape)-1] == 0 {
		return append(dst, "{}"...), false, nil // an array without elements has no dimensions
	}
	return out, false, err
}

func (s *Settings) appendList(dst []byte, elem OID, list reflect.Value, shape []int, depth int) (out []byte, err error) {
	if list.Len() != shape[0] {
		return nil, errRagged
	}
	dst = append(dst, '{')
	for i := range list.Len() {
		if i > 0 {
			dst = append(dst, delimiter(elem))
		}
		item, nested := s.subList(list.Index(i), elem)
		switch {
		case nested != (len(shape) > 1):
			return nil, errRagged
		case nested:
			dst, err = s.appendList(dst, elem, item, shape[1:], depth)
		default:
			dst, err = s.appendElement(dst, elem, list.Index(i), depth)
		}
		if err != nil {
			return nil, elementError(i, err)
		}
	}
	return append(dst, '}'), nil
}

func (s *Settings) appendElement(dst []byte, elem OID, v reflect.Value, depth int) ([]byte, error) {
	// Plain numbers and strings go without the allocation of an interface.
	if plain := v.Type().NumMethod() == 0 && elem != ByteaOID; plain && v.CanInt() {
		return strconv.AppendInt(dst, v.Int(), 10), nil
	} else if plain && v.CanFloat() {
		return appendFloat(dst, v.Float()), nil
	} else if plain && v.Kind() == reflect.String && s.utf8 {
		return quoteElement(append(dst, v.String()...), len(dst), elem), nil
	}
	out, null, err := s.appendText(dst, elem, v.Interface(), depth)
	if err != nil {
		return nil, err
	}
	return finishElement(out, len(dst), elem, null), nil
}
