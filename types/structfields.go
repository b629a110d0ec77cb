package types

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/pqwire/pqwire/internal/usertype"
)

// A structField is a field of a Go struct that stands for one of a composite.
type structField struct {
	name  string
	tag   string // the name in its db tag
	index []int
	plain reflect.Kind // of a string, number or bool that has no methods; Struct for a time.Time; or else Invalid
}

var fieldLists sync.Map // reflect.Type to []structField

// fieldsOf lists the exported fields in order, with those of an embedded struct in its place.
func fieldsOf(t reflect.Type) []structField {
	held, ok := fieldLists.Load(t)
	if !ok {
		held, _ = fieldLists.LoadOrStore(t, appendFields(nil, t, nil, nil))
	}
	fields, _ := held.([]structField)
	return fields
}

func appendFields(fields []structField, t reflect.Type, path []int, outer []reflect.Type) []structField {
	if slices.Contains(outer, t) {
		return fields
	}
	for i := range t.NumField() {
		field, index := t.Field(i), append(slices.Clip(path), i)
		tag, _, _ := strings.Cut(field.Tag.Get("db"), ",")
		inner := field.Type
		if inner.Kind() == reflect.Pointer && field.IsExported() { // otherwise it cannot be set
			inner = inner.Elem()
		}
		switch {
		case tag == "-":
		case field.Anonymous && tag == "" && usertype.IsStruct(inner):
			fields = appendFields(fields, inner, index, append(outer, t))
		case field.IsExported():
			fields = append(fields, structField{name: field.Name, tag: tag, index: index, plain: plainKind(field.Type)})
		}
	}
	return fields
}

func plainKind(t reflect.Type) reflect.Kind {
	if t == timeType {
		return reflect.Struct
	}
	if reflect.PointerTo(t).NumMethod() > 0 {
		return reflect.Invalid
	}
	switch kind := t.Kind(); kind {
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return reflect.Int
	case reflect.String, reflect.Bool, reflect.Float64:
		return kind
	default:
		return reflect.Invalid
	}
}

// in returns the field of v. Behind a nil embedded pointer it allocates the struct
// if told to, and otherwise returns the zero Value.
func (f *structField) in(v reflect.Value, allocate bool) reflect.Value {
	v = v.Field(f.index[0])
	for _, i := range f.index[1:] {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() && !allocate {
				return reflect.Value{}
			} else if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}

// isNamed matches as a result's columns are matched: by tag, or else by the field's
// name apart from case and underscores.
func (f *structField) isNamed(name string) bool {
	if f.tag != "" {
		return f.tag == name
	}
	own := f.name
	for {
		own, name = strings.TrimLeft(own, "_"), strings.TrimLeft(name, "_")
		if own == "" || name == "" || own[0]|0x20 != name[0]|0x20 {
			return own == name
		}
		own, name = own[1:], name[1:]
	}
}

func fieldNames(fields []structField) string {
	names := make([]string, len(fields))
	for i := range fields {
		names[i] = fields[i].name
	}
	return strings.Join(names, ", ")
}
