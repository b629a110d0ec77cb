package pq

import (
	"bytes"
	"database/sql/driver"
	"errors"
	"net"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pqwire/pqwire/internal/pqarg"
	"github.com/pqwire/pqwire/internal/valuer"
)

// argument applies what only this package knows: ArrayDelimiter, the stand-ins for
// infinity, and lib/pq's ways with durations and bytes.
func argument(arg any, binaryParameters bool) (any, error) {
	if array, ok := arg.(*GenericArray); ok && array != nil {
		arg = *array
	}
	if array, ok := arg.(GenericArray); ok {
		return array.argument(), nil
	}
	arg, err := valuer.Resolve(arg)
	if err != nil {
		return nil, err
	}
	if text, ok := infinityText(arg); ok {
		return text, nil
	}
	switch v := indirect(arg); {
	case v.Kind() == reflect.Int64 && v.Type() == reflect.TypeFor[time.Duration]():
		return pqarg.Duration(v.Int()), nil
	case !isPlainBytes(v):
	case v.IsNil():
		return []byte(nil), nil // the one form of it that a COPY looks for
	case binaryParameters && mayBeBinary(v.Bytes()):
		return pqarg.MaybeBinary(v.Bytes()), nil
	}
	return sliceArgument(arg), nil
}

// indirect follows pointers and valid sql.Null values.
func indirect(arg any) reflect.Value {
	v := reflect.ValueOf(arg)
	for range valuer.MaxDepth {
		switch {
		case v.Kind() == reflect.Pointer:
			v = v.Elem()
		case v.Kind() == reflect.Struct && v.Type().PkgPath() == "database/sql" && strings.HasPrefix(v.Type().Name(), "Null[") && v.Field(1).Bool():
			v = v.Field(0)
		default:
			return v
		}
	}
	return v
}

// isPlainBytes reports whether v is a slice of bytes that stands for nothing else.
func isPlainBytes(v reflect.Value) bool {
	if v.Kind() != reflect.Slice || v.Type().Elem() != reflect.TypeFor[byte]() {
		return false
	}
	t := v.Type()
	return t != reflect.TypeFor[net.IP]() && t != reflect.TypeFor[net.HardwareAddr]() &&
		(t.PkgPath() == "" || !reflect.PointerTo(t).Implements(reflect.TypeFor[driver.Valuer]()))
}

// mayBeBinary is false for bytes that are text to every type, which spares asking for
// the parameter's. "1234" is also a binary int4, but far more often the number.
func mayBeBinary(raw pqarg.MaybeBinary) bool {
	switch len(raw) {
	case 2, 4, 6, 8:
		text := strings.Trim(string(raw), " \t\n\v\f\r")
		_, notInt := strconv.ParseInt(text, 0, 64)
		_, notFloat := strconv.ParseFloat(text, 64)
		return notInt != nil && errors.Is(notFloat, strconv.ErrSyntax)
	}
	return raw.StartsWithControl() || bytes.IndexByte(raw, 0) >= 0 || !utf8.Valid(raw)
}
