package conntest

import (
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"time"

	"github.com/pqwire/pqwire/internal/usertype"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/types"
)

// ownType is the OID of a column that no built-in type suits. It is read as an extension's is.
const ownType = 1 << 14

var arrayOf = map[types.OID]types.OID{
	types.BoolOID: types.BoolArrayOID, types.Int8OID: types.Int8ArrayOID, types.NumericOID: types.NumericArrayOID,
	types.Float4OID: types.Float4ArrayOID, types.Float8OID: types.Float8ArrayOID,
	types.TextOID: types.TextArrayOID, types.ByteaOID: types.ByteaArrayOID, types.UUIDOID: types.UUIDArrayOID,
	types.TimestamptzOID: types.TimestamptzArrayOID, types.IntervalOID: types.IntervalArrayOID, types.TimeOID: types.TimeArrayOID,
	types.InetOID: types.InetArrayOID, types.MacaddrOID: types.MacaddrArrayOID, types.VarbitOID: types.VarbitArrayOID,
	types.JSONOID: types.JSONArrayOID, types.RecordOID: types.RecordArrayOID, ownType: ownType + 1,
}

// typeOf returns the type that a value stands for, or 0 for a NULL.
func typeOf(v reflect.Value, depth int) types.OID {
	switch kind := v.Kind(); {
	case !v.IsValid(), (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return 0
	case depth > valuer.MaxDepth: // the encoder says why
		return ownType
	case kind == reflect.Interface:
		return typeOf(v.Elem(), depth+1)
	}
	if oid := typeByName(v.Interface()); oid != 0 {
		return oid
	}
	if own, ok := v.Interface().(driver.Valuer); ok && (v.Kind() != reflect.Pointer || !v.Type().Elem().Implements(reflect.TypeFor[driver.Valuer]())) {
		return typeOfValuer(own, v, depth)
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		return typeOf(v.Elem(), depth+1)
	case kind == reflect.Uint, kind == reflect.Uint64:
		return types.NumericOID
	case v.CanInt(), v.CanUint():
		return types.Int8OID
	case kind == reflect.Float32:
		return types.Float4OID
	case kind == reflect.Float64:
		return types.Float8OID
	case kind == reflect.Bool:
		return types.BoolOID
	case kind == reflect.Map:
		return types.JSONOID
	case kind == reflect.Slice, kind == reflect.Array:
		return typeOfList(v, depth)
	case usertype.IsStruct(v.Type()):
		return types.RecordOID
	case v.CanConvert(reflect.TypeFor[time.Time]()):
		return types.TimestamptzOID
	}
	return types.TextOID
}

func typeByName(value any) types.OID {
	switch value.(type) {
	case json.RawMessage:
		return types.JSONOID
	case time.Time, types.Timestamp:
		return types.TimestamptzOID
	case time.Duration, types.Interval:
		return types.IntervalOID
	case types.TimeOfDay:
		return types.TimeOID
	case types.Numeric, big.Int, big.Rat, big.Float:
		return types.NumericOID
	case netip.Addr, netip.Prefix, net.IP, net.IPNet:
		return types.InetOID
	case net.HardwareAddr:
		return types.MacaddrOID
	case types.Bits:
		return types.VarbitOID
	case types.Composite:
		return types.RecordOID
	}
	return 0
}

func typeOfValuer(own driver.Valuer, v reflect.Value, depth int) types.OID {
	from, name := v.Type().PkgPath(), v.Type().Name()
	inTypes := from == reflect.TypeFor[types.Numeric]().PkgPath()
	switch {
	case from == "database/sql" && !v.FieldByName("Valid").Bool():
		return 0
	case from == "database/sql":
		return typeOf(v.Field(0), depth+1)
	case inTypes && strings.HasPrefix(name, "Array["):
		return typeOfList(v.Field(0), depth)
	case inTypes: // a range
		return ownType
	}
	held, err := own.Value()
	if err != nil { // the encoder meets it again
		return ownType
	}
	return typeOf(reflect.ValueOf(held), depth+1)
}

func typeOfList(list reflect.Value, depth int) types.OID {
	item := list.Type().Elem()
	switch _, marshals := list.Interface().(encoding.TextMarshaler); {
	case item.Kind() == reflect.Uint8 && list.Kind() == reflect.Array && list.Len() == 16:
		return types.UUIDOID
	case item.Kind() == reflect.Uint8:
		return types.ByteaOID
	case marshals:
		return types.TextOID
	}
	var elem types.OID
	for i := range list.Len() {
		if oid := typeOf(list.Index(i), depth+1); elem == 0 {
			elem = oid
		} else if oid != 0 && oid != elem {
			return types.JSONOID
		}
	}
	if elem == 0 {
		elem = typeOf(sample(item), depth+1)
	}
	if array, ok := arrayOf[elem]; ok {
		return array
	} else if elem == 0 {
		return types.TextArrayOID
	}
	return elem // a further dimension
}

// sample returns a value of type t that is not NULL, if there is an obvious one.
func sample(t reflect.Type) reflect.Value {
	for range valuer.MaxDepth {
		switch {
		case t.Kind() == reflect.Pointer:
			t = t.Elem()
		case t.Kind() == reflect.Slice:
			return reflect.MakeSlice(t, 0, 0)
		case t.Kind() == reflect.Map:
			return reflect.MakeMap(t)
		case t.PkgPath() == "database/sql" && t.Kind() == reflect.Struct:
			t = t.Field(0).Type
		default:
			return reflect.Zero(t)
		}
	}
	return reflect.Value{}
}
