package types

import (
	"database/sql/driver"
	"fmt"
)

// Composite is the fields of a composite type or record, in order. As an
// argument it holds their values, and a nil Composite is NULL. As a destination
// it holds a destination for each, and cannot take NULL:
//
//	row.Scan(types.Composite{&name, &price})
//
// A struct does the same with less writing. With a Composite the Go types stand for
// those of the fields: a []byte is a bytea, a time.Duration an interval, and a struct
// that is an argument is JSON.
type Composite []any

// Value implements [driver.Valuer].
func (fields Composite) Value() (driver.Value, error) { return valueOf(fields) }

// Scan implements [database/sql.Scanner].
func (fields Composite) Scan(src any) error { return scan(fields, src) }

const compositeSpecials = "(),"

func fieldError(i int, err error) error { return fmt.Errorf("field %d: %w", i+1, err) }

func (fields Composite) encodeText(dst []byte, s *Settings, _ OID, depth int) ([]byte, bool, error) {
	if fields == nil {
		return dst, true, nil
	}
	dst = append(dst, '(')
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		out, null, err := s.appendText(dst, opaque, field, depth)
		if err != nil {
			return nil, false, fieldError(i, err)
		}
		if !null {
			// Each level of nesting doubles the backslashes of those within.
			if len(out) > maxValueSize/2 {
				return nil, false, errRange
			}
			dst = quoteTail(out, len(dst), compositeSpecials)
		}
	}
	return append(dst, ')'), false, nil
}

// maxValueSize is the server's limit.
const maxValueSize = 1 << 30

func (fields Composite) decodeText(s *Settings, oid OID, text []byte, depth int) error {
	texts, ok := splitComposite(make([][]byte, 0, len(fields)), text, len(fields) > 0)
	if !ok || !mayBeComposite(oid) {
		return errLiteral
	}
	if len(texts) != len(fields) {
		return fmt.Errorf("the value has %d fields, and the destination %d", len(texts), len(fields))
	}
	for i, field := range fields {
		if err := s.decodePart(opaque, Text, texts[i], field, depth); err != nil {
			return fieldError(i, err)
		}
	}
	return nil
}
