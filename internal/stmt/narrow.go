package stmt

import (
	"reflect"
	"strings"

	"github.com/pqwire/pqwire/types"
)

// narrowsAny reports whether any argument could lose something on its way through
// a parameter of the remembered type.
//
// Another session can alter a column at any time. The server then plans the
// statement again but keeps its parameter types, and casts to the new column:
// a time that went through timestamp has lost its zone by then.
func (c *Cache) narrowsAny(st *Statement, params []types.OID, args []any) bool {
	for i, arg := range args[:min(len(args), len(params))] {
		if st.chosenType(i) != 0 {
			continue
		}
		base, known := c.BaseType(params[i])
		if arg != nil && !known || narrows(base, arg) { // an unknown type may be a domain over any other
			return true
		}
	}
	return false
}

// unknownBase returns a parameter type that keeps a named write from being bound only
// because it might be a domain, or 0.
func (c *Cache) unknownBase(st *Statement, args []any) types.OID {
	if st.named == nil || st.named.Description() == nil || !st.Info.Writes {
		return 0
	}
	params := st.named.Description().Params
	for i, arg := range args[:min(len(args), len(params))] {
		if _, known := c.BaseType(params[i]); !known && arg != nil && st.chosenType(i) == 0 {
			return params[i]
		}
	}
	return 0
}

// narrows reports whether a value of type oid may hold less than arg does.
func narrows(oid types.OID, arg any) bool {
	switch arg := arg.(type) {
	case nil, types.RawBinary:
		return false
	case types.Typed:
		return narrows(oid, arg.Arg)
	case types.Encoder:
		return arg.NarrowedBy(oid)
	}
	switch oid {
	case types.TimestampOID, types.DateOID, types.TimeOID, types.TimetzOID,
		types.TimestampArrayOID, types.DateArrayOID, types.TimeArrayOID, types.TimetzArrayOID,
		types.TsrangeOID, types.DaterangeOID, types.TsrangeArrayOID, types.DaterangeArrayOID,
		types.TsmultirangeOID, types.DatemultirangeOID, types.TsmultirangeArrayOID, types.DatemultirangeArrayOID,
		types.MoneyOID, types.MoneyArrayOID, types.NameOID, types.NameArrayOID, types.CharOID, types.CharArrayOID, types.BPCharArrayOID,
		types.ByteaOID, types.ByteaArrayOID: // bytea is cast to text as hexadecimal
		return true
	case types.Float4OID, types.Float4ArrayOID:
		return !isFloat32(arg)
	case types.Float8OID, types.Float8ArrayOID:
		switch arg.(type) {
		case float64, *float64, []float64:
			return false
		}
		return !isFloat32(arg)
	case types.BPCharOID: // is cast without its trailing spaces
		text, isString := arg.(string)
		return !isString || strings.HasSuffix(text, " ")
	case types.Int2OID, types.Int4OID, types.Int8OID, types.Int2ArrayOID, types.Int4ArrayOID, types.Int8ArrayOID:
		_, isBytes := arg.([]byte)
		return isBytes || innermostKind(arg) == reflect.String // "007" would be stored as "7"
	}
	return oid >= firstUserOID && !holdsOnlyTextOrFloat32(arg) // it may be an array of a domain
}

// holdsOnlyTextOrFloat32 is true for the usual arguments to arrays of enums, hstore and
// vectors. They count as not narrowed, which saves a round trip on every run.
func holdsOnlyTextOrFloat32(arg any) bool {
	kind := innermostKind(arg)
	return kind == reflect.String || kind == reflect.Float32
}

// innermostKind looks through pointers, lists and maps.
func innermostKind(arg any) reflect.Kind {
	t := reflect.TypeOf(arg)
	for range 8 { // a type can be its own element
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			t = t.Elem()
		default:
			return t.Kind()
		}
	}
	return t.Kind()
}

func isFloat32(arg any) bool {
	switch arg.(type) {
	case float32, *float32, []float32:
		return true
	}
	return false
}
