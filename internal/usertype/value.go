package usertype

import (
	"database/sql/driver"
	"encoding"
	"net"
	"reflect"
	"strings"
	"sync"
	"time"
)

// maxDepth is the encoder's limit on nesting.
const maxDepth = 32

// IsStruct reports whether t is a struct that stands for its fields, as it has no
// conversion of its own.
func IsStruct(t reflect.Type) bool { return t.Kind() == reflect.Struct && classify(t) == plainStruct }

// HoldsStruct reports whether v is such a struct, or a pointer to or a list of them.
func HoldsStruct(v reflect.Value) bool { return holdsStruct(v, 0) }

// NeedsShape reports whether the way to write arg depends on the shape of its type.
func NeedsShape(oid OID, arg any) bool {
	return oid >= FirstOID && HoldsStruct(reflect.ValueOf(arg))
}

func holdsStruct(v reflect.Value, depth int) bool {
	if !v.IsValid() || depth > maxDepth {
		return false
	}
	if class := classify(v.Type()); class != varies {
		return class == plainStruct
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return holdsStruct(v.Elem(), depth+1)
	case reflect.Struct:
		return holdsStruct(v.Field(0), depth+1)
	default:
		for i := range v.Len() {
			if holdsStruct(v.Index(i), depth+1) {
				return true
			}
		}
		return false
	}
}

// A class says what is at the bottom of a type's pointers and lists.
type class uint8

const (
	other class = iota
	plainStruct
	varies // an interface, or a wrapper that is opened to see
)

var classes sync.Map // reflect.Type of a struct to its class

func classify(t reflect.Type) class {
	for range maxDepth { // a type can be its own element
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array:
			t = t.Elem()
		case reflect.Interface:
			return varies
		case reflect.Struct:
			held, ok := classes.Load(t)
			if !ok {
				held, _ = classes.LoadOrStore(t, classifyStruct(t))
			}
			found, _ := held.(class)
			return found
		default:
			return other
		}
	}
	return other
}

var typesPackage = strings.TrimSuffix(reflect.TypeFor[class]().PkgPath(), "internal/usertype") + "types"

// isWrapper reports whether a struct is an sql.Null or a types.Array, which hold their content in their first field.
func isWrapper(t reflect.Type) bool {
	return t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null[") || t.PkgPath() == typesPackage && strings.HasPrefix(t.Name(), "Array[")
}

func classifyStruct(t reflect.Type) class {
	if isWrapper(t) {
		return varies
	}
	switch reflect.New(t).Interface().(type) {
	case driver.Valuer, encoding.TextMarshaler, *net.IPNet, interface{ NarrowedBy(OID) bool }: // the last is a types.Encoder
		return other
	}
	if t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
		return other
	}
	return plainStruct
}
