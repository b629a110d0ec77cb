package stmt

import (
	"bytes"
	"encoding/json"
	"reflect"
	"time"
	"unsafe"

	"github.com/pqwire/pqwire/types"
)

// rawBytes returns the memory of an argument that is sent as it is, or nil. It must
// not be written to.
func rawBytes(arg any) []byte {
	switch arg := arg.(type) {
	case string:
		return unsafe.Slice(unsafe.StringData(arg), len(arg)) //nolint:gosec // only read
	case []byte:
		return arg
	case json.RawMessage:
		return arg
	case types.RawBinary:
		return arg
	}
	return nil
}

// formatAsItIs returns the format in which a parameter takes raw without a change.
func formatAsItIs(settings *types.Settings, oid types.OID, raw []byte) (types.Format, bool) {
	switch oid {
	case types.ByteaOID:
		return types.Binary, true
	case types.TextOID, types.VarcharOID, types.JSONOID, types.JSONBOID:
		text := unsafe.String(unsafe.SliceData(raw), len(raw)) //nolint:gosec // not kept
		return types.Text, bytes.IndexByte(raw, 0) < 0 && settings.CheckText(text) == nil
	}
	return types.Text, false
}

// fasterInBinary reports whether arg is the plain match of a type that is written
// and read faster in binary.
func fasterInBinary(settings *types.Settings, oid types.OID, arg any) bool {
	switch arg.(type) {
	case nil, string, []byte:
		return false
	case int, int32, int64:
		return oid == types.Int4OID || oid == types.Int8OID
	case float64:
		return oid == types.Float8OID
	case float32:
		return oid == types.Float4OID
	case bool:
		return oid == types.BoolOID
	case time.Time:
		return oid == types.TimestamptzOID
	case time.Duration:
		return oid == types.IntervalOID
	}
	t := reflect.TypeOf(arg)
	switch {
	case oid >= firstUserOID:
		return settings.HasBinary(oid)
	case t.Kind() == reflect.Slice:
		return matchesElements(oid, t.Elem())
	}
	return oid == types.UUIDOID && t.Kind() == reflect.Array
}

func matchesElements(array types.OID, item reflect.Type) bool {
	switch kind := item.Kind(); array {
	case types.Int2ArrayOID, types.Int4ArrayOID, types.Int8ArrayOID:
		return kind == reflect.Int || kind == reflect.Int16 || kind == reflect.Int32 || kind == reflect.Int64
	case types.Float4ArrayOID, types.Float8ArrayOID:
		return kind == reflect.Float32 || kind == reflect.Float64
	case types.BoolArrayOID:
		return kind == reflect.Bool
	case types.TextArrayOID, types.VarcharArrayOID, types.BPCharArrayOID:
		return kind == reflect.String
	case types.UUIDArrayOID:
		return kind == reflect.String || kind == reflect.Array
	case types.TimestamptzArrayOID, types.TimestampArrayOID, types.DateArrayOID:
		return item == reflect.TypeFor[time.Time]()
	}
	return false
}
