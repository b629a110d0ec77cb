package types

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqwire/pqwire/internal/usertype"
)

var (
	errRecord       = errors.New("the server cannot read an anonymous record; cast the parameter to a composite type")
	errNotComposite = errors.New("the type is not a composite; implement driver.Valuer or register a codec")
	errIsArray      = errors.New("the type is an array; pass a slice")
	errNotArray     = errors.New("the type is a composite, not an array; pass one struct, or cast the parameter to an array")
)

func (s *Settings) shape(oid OID) *usertype.Shape { return s.types().Catalog().Shape(oid) }

// elementType is part for the elements in list. A struct is a composite or JSON, as its
// type says, so for structs alone the server has been asked what that is.
func (s *Settings) elementType(oid OID, list reflect.Value) (OID, error) {
	elem := s.part(oid, kindArray)
	if elem != opaque || oid == opaque || !usertype.HoldsStruct(list) {
		return elem, nil
	}
	switch shape := s.shape(oid); {
	case oid == usertype.Anonymous:
		return oid, nil
	case shape.Kind == usertype.Composite:
		return 0, errNotArray
	case shape.Kind == usertype.Array && s.shape(shape.Elem).Kind == usertype.Composite:
		return shape.Elem, nil
	}
	return opaque, nil
}

// appendStruct writes a struct, which is addressable, as a composite.
func (s *Settings) appendStruct(dst []byte, oid OID, v reflect.Value, depth int) (out []byte, null bool, err error) {
	shape := s.shape(oid)
	fields, err := fieldsFor(shape, v.Type())
	if err != nil {
		return nil, false, err
	}
	out, err = s.appendFields(dst, shape, v, fields, depth)
	return out, false, err
}

// A fit is a struct type that has been checked against a shape.
type fit struct {
	reflect.Type
	fields []structField
}

// fieldsFor returns the fields of t, if they suit the shape.
func fieldsFor(shape *usertype.Shape, t reflect.Type) ([]structField, error) {
	if last, ok := shape.LastFit.Load().(*fit); ok && last.Type == t {
		return last.fields, nil
	}
	fields := fieldsOf(t)
	err := checkShape(shape, t, fields)
	if err == nil && shape.Kind == usertype.Composite {
		shape.LastFit.Store(&fit{t, fields})
	}
	return fields, err
}

func checkShape(shape *usertype.Shape, t reflect.Type, fields []structField) error {
	switch {
	case shape.Kind == usertype.Scalar:
		return errNotComposite
	case shape.Kind == usertype.Array:
		return errIsArray
	case shape.Kind == usertype.Unknown && len(fields) == 0 && t.NumField() > 0:
		return errUnsupportedArgument
	case shape.Kind == usertype.Unknown:
		return nil
	case len(shape.Fields) != len(fields):
		names := make([]string, len(shape.Fields))
		for i, field := range shape.Fields {
			names[i] = strconv.Quote(field.Name)
		}
		return fmt.Errorf("the composite has %d fields (%s), and %v has %d (%s): %s",
			len(names), strings.Join(names, ", "), t, len(fields), fieldNames(fields), matchedInOrder)
	}
	return checkOrder(shape, t, fields, false)
}

// checkOrder refuses a field whose name the composite has in another place. A name that
// the composite does not have at all is allowed.
func checkOrder(shape *usertype.Shape, t reflect.Type, fields []structField, onlyTagged bool) error {
	for i := range fields {
		if onlyTagged && fields[i].tag == "" || fields[i].isNamed(shape.Fields[i].Name) {
			continue
		}
		if at := slices.IndexFunc(shape.Fields, func(f usertype.Field) bool { return fields[i].isNamed(f.Name) }); at >= 0 {
			return fmt.Errorf("%s is field %d of %v, but %q is field %d of the composite: put them in the same order",
				fields[i].name, i+1, t, shape.Fields[at].Name, at+1)
		}
	}
	return nil
}

func (s *Settings) appendFields(dst []byte, shape *usertype.Shape, v reflect.Value, fields []structField, depth int) ([]byte, error) {
	dst = append(dst, '(')
	for i := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		field, oid := fields[i].in(v, false), opaque
		switch {
		case !field.IsValid():
			continue
		case shape.Kind == usertype.Composite:
			oid = shape.Fields[i].Type
		case usertype.HoldsStruct(field):
			oid = usertype.Anonymous
		}
		var err error
		if dst, err = s.appendField(dst, oid, field, fields[i].plain, depth); err != nil {
			return nil, fmt.Errorf("field %d (%s %v): %w", i+1, fields[i].name, field.Type(), err)
		}
	}
	return append(dst, ')'), nil
}

func (s *Settings) appendField(dst []byte, oid OID, field reflect.Value, plain reflect.Kind, depth int) (out []byte, err error) {
	switch {
	case oid == ByteaOID:
	case plain == reflect.Int:
		return strconv.AppendInt(dst, field.Int(), 10), nil
	case plain == reflect.Float64:
		return appendFloat(dst, field.Float()), nil
	case plain == reflect.Bool:
		return strconv.AppendBool(dst, field.Bool()), nil
	case oid == opaque: // the text may be read by more than the server, so it is written as that prints it
	case plain == reflect.String && s.verbatim && s.utf8 && isBareField(field.String()):
		return append(dst, field.String()...), nil
	case plain == reflect.Struct:
		t, _ := reflect.TypeAssert[time.Time](field)
		return appendTime(dst, oid, t)
	}
	// A pointer costs no allocation, and has the methods of both kinds of receiver.
	value := field
	if kind := field.Kind(); kind != reflect.Pointer && kind != reflect.Interface {
		value = field.Addr()
	}
	out, null, err := s.appendText(dst, oid, value.Interface(), depth)
	switch {
	case err != nil:
		return nil, err
	case null:
		return dst, nil
	case len(out) > maxValueSize/2: // each level of nesting doubles the backslashes of those within
		return nil, errRange
	}
	return quoteTail(out, len(dst), compositeSpecials), nil
}

// isBareField reports whether the server reads text as it is without quotes. Unlike in an array, it keeps white space.
func isBareField(text string) bool {
	for i := range len(text) {
		if b := text[i]; b > ' ' && needsQuotes[b] {
			return false
		}
	}
	return text != ""
}

// appendStructs is the short cut for a slice of structs, to an array of a composite that has no codec.
func (s *Settings) appendStructs(dst []byte, elem OID, list reflect.Value, depth int) (out []byte, err error) {
	shape := s.shape(elem)
	fields, err := fieldsFor(shape, list.Type().Elem())
	if err != nil {
		return nil, err
	}
	dst = append(dst, '{')
	for i := range list.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		start := len(dst)
		if dst, err = s.appendFields(dst, shape, list.Index(i), fields, depth+1); err == nil {
			err = s.checkEscapable(dst[start:], escapeMarks)
		}
		if err != nil {
			return nil, elementError(i, err)
		}
		dst = forceQuotes(dst, start, countEscapes(dst[start:]))
	}
	return append(dst, '}'), nil
}
