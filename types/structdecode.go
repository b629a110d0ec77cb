package types

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/pqwire/pqwire/internal/literal"
	"github.com/pqwire/pqwire/internal/usertype"
)

// mayBeComposite reports whether a column of this type can hold a composite's text.
func mayBeComposite(oid OID) bool {
	return oid == RecordOID || oid == PointOID || oid == TIDOID || mayBe(oid, kindUnknown)
}

// isComposite tells a composite from JSON, which never starts with a parenthesis.
func isComposite(oid OID, text []byte) bool {
	return len(text) > 0 && text[0] == '(' && mayBeComposite(oid)
}

// isJSONList tells JSON from an array in a part whose type is not known. An array starts
// with a bracket only to give its bounds, which are not JSON.
func isJSONList(oid OID, text []byte) bool {
	return oid == opaque && len(text) > 0 && text[0] == '[' && json.Valid(text)
}

// splitComposite appends the fields of a composite's text, with nil for NULL. As "()"
// is both no field and one NULL, it has to be told whether any is expected.
func splitComposite(fields [][]byte, text []byte, expectsAny bool) ([][]byte, bool) {
	c := cursor{rest: text}
	c.expect('(')
	for more := expectsAny || c.peek() != ')'; more; more = c.skip(',') {
		fields = append(fields, c.compositeField())
	}
	c.expect(')')
	return fields, c.complete()
}

// needsQuotes marks the bytes that a bare field of a composite cannot hold.
var needsQuotes = [256]bool{
	'(': true, ')': true, ',': true, '"': true, '\\': true,
	' ': true, '\t': true, '\n': true, '\v': true, '\f': true, '\r': true,
}

func (c *cursor) compositeField() []byte {
	if c.peek() == '"' {
		return c.field(compositeSpecials)
	}
	n := 0
	for n < len(c.rest) && !needsQuotes[c.rest[n]] {
		n++
	}
	if n == 0 {
		return nil
	}
	return c.take(n)
}

// decodeStruct replaces what a struct holds by the fields of a composite.
func (s *Settings) decodeStruct(oid OID, text []byte, target reflect.Value, depth int) error {
	if err := s.charset.Check(text, literalMarks); err != nil {
		return err
	}
	fields := fieldsOf(target.Type())
	if !target.IsZero() {
		fresh := reflect.New(target.Type()).Elem()
		return set(target.Set, fresh, s.fillStruct(oid, text, fresh, fields, depth))
	}
	err := s.fillStruct(oid, text, target, fields, depth)
	if err != nil {
		target.SetZero()
	}
	return err
}

func (s *Settings) fillStruct(oid OID, text []byte, target reflect.Value, fields []structField, depth int) error {
	var room [16][]byte
	texts, ok := splitComposite(room[:0], text, len(fields) > 0)
	if !ok {
		return errLiteral
	}
	if len(texts) != len(fields) {
		return fmt.Errorf("the composite has %d fields, and %v has %d (%s): %s",
			len(texts), target.Type(), len(fields), fieldNames(fields), matchedInOrder)
	}
	described, err := s.describedFields(oid, target.Type(), fields)
	if err != nil {
		return err
	}
	for i := range fields {
		field, fieldOID := fields[i].in(target, true), opaque
		if described != nil {
			fieldOID = s.describedType(described[i].Type, field.Type())
		} else if containsByte(texts[i], '\\') {
			fieldOID, err = guessType(field.Type(), texts[i])
		}
		if err == nil && (texts[i] == nil || fieldOID == ByteaOID || !s.setPlain(field, fields[i].plain, texts[i])) {
			err = s.decodePart(fieldOID, Text, texts[i], field.Addr().Interface(), depth)
		}
		if err != nil {
			return fmt.Errorf("field %d (%s %v): %w", i+1, fields[i].name, field.Type(), err)
		}
	}
	return nil
}

const matchedInOrder = "they are matched in order, and the tag `db:\"-\"` leaves one out"

// setPlain is the short cut for the everyday fields. What it leaves takes the general path.
func (s *Settings) setPlain(field reflect.Value, kind reflect.Kind, text []byte) bool {
	switch kind {
	case reflect.String:
		field.SetString(string(text))
		return true
	case reflect.Int:
		if n, ok := parseInt(text); ok && !field.OverflowInt(n) {
			field.SetInt(n)
			return true
		}
	case reflect.Float64:
		if f, ok := parseShortFloat(text, 64); ok {
			field.SetFloat(f)
			return true
		}
	case reflect.Bool:
		if len(text) == 1 && (text[0] == 't' || text[0] == 'f') {
			field.SetBool(text[0] == 't')
			return true
		}
	case reflect.Struct:
		if t, err := s.decodeTimestamp(opaque, Text, text); err == nil && t.Infinity == 0 {
			*(*time.Time)(field.Addr().UnsafePointer()) = t.Time
			return true
		}
	default:
	}
	return false
}

// quickStructs is quickList for a slice of structs, from an array of composites.
func (s *Settings) quickStructs(oid OID, text []byte, target reflect.Value, depth int) bool {
	item := target.Type().Elem()
	if target.Kind() != reflect.Slice || !usertype.IsStruct(item) || readsItself(item) || depth >= maxDepth ||
		oid != RecordArrayOID && (isBuiltin(oid) || s.types().Lookup(oid).Elem != untyped) || s.charset.Check(text, literalMarks) != nil {
		return false
	}
	items, ok := literal.OpenList(text)
	if !ok {
		return false
	}
	// The slice grows with what has been read, as Len is only a claim and an item may be large.
	list, fields, count := reflect.New(target.Type()).Elem(), fieldsOf(item), items.Len
	elem := s.part(oid, kindArray)
	list.Set(reflect.MakeSlice(target.Type(), 0, min(count, 1024)))
	for i := range count {
		composite, ok := items.Next()
		if !ok {
			return false
		}
		list.Grow(1)
		if list.SetLen(i + 1); s.fillStruct(elem, composite, list.Index(i), fields, depth+1) != nil {
			return false
		}
	}
	target.Set(list)
	return true
}

func readsItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.NumMethod() > 0 && (pointer.Implements(scannerType) || pointer.Implements(textUnmarshalerType))
}
