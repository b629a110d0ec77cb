package types

import (
	"math"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/internal/usertype"
)

// OID identifies a PostgreSQL type.
type OID = uint32

// Format is the wire format of a value.
type Format = int16

// The two wire formats.
const (
	Text   Format = 0
	Binary Format = 1
)

const (
	// untyped is a parameter whose type the driver can still ask for.
	untyped OID = 0
	// opaque is a part of a value whose type nobody will tell, such as a field
	// of a composite. The Go type stands in for it.
	opaque OID = math.MaxUint32
)

type typeKind uint8

const (
	kindUnknown typeKind = iota
	kindScalar
	kindArray
	kindRange
	kindMultirange
)

type typeInfo struct {
	name string
	kind typeKind
	elem OID // an array's element, a range's subtype or a multirange's range
}

// Name returns the catalog name of a built-in type, such as "int4" or "_int4",
// and "" for any other.
func Name(oid OID) string { return catalog[oid].name }

// describe names a type for an error message.
func (s *Settings) describe(oid OID) string {
	info, ok := catalog[oid]
	switch {
	case info.kind == kindArray:
		return Name(info.elem) + "[]"
	case ok:
		return info.name
	case oid == untyped || oid == opaque || oid == usertype.Anonymous:
		return "a value of unknown type"
	}
	if name := s.types().Lookup(oid).Name; name != "" {
		return name
	}
	// The server does not name a type in a description, but its fields tell a reader which it is.
	switch shape := s.shape(oid); {
	case shape.Kind == usertype.Composite:
		names := make([]string, len(shape.Fields))
		for i, field := range shape.Fields {
			names[i] = strconv.Quote(field.Name)
		}
		return "the composite (" + strings.Join(names, ", ") + ")"
	case shape.Kind == usertype.Array && s.shape(shape.Elem).Kind != usertype.Array:
		return "an array of " + s.describe(shape.Elem)
	}
	return "the user-defined type " + strconv.FormatUint(uint64(oid), 10) + "::regtype"
}

func isBuiltin(oid OID) bool { return catalog[oid].kind != kindUnknown }
func isInteger(oid OID) bool { return oid == Int4OID || oid == Int8OID || oid == Int2OID }
func isFloat(oid OID) bool   { return oid == Float8OID || oid == Float4OID }
func isNumber(oid OID) bool  { return isInteger(oid) || isFloat(oid) || oid == NumericOID }
func isJSON(oid OID) bool    { return oid == JSONBOID || oid == JSONOID }
func isString(oid OID) bool  { return oid == TextOID || oid == VarcharOID || oid == BPCharOID }
func isClock(oid OID) bool   { return oid == TimeOID || oid == TimetzOID }
func isDated(oid OID) bool   { return oid == TimestamptzOID || oid == TimestampOID || oid == DateOID }
