package pq

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"time"

	"github.com/pqwire/pqwire/internal/literal"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/types"
)

// ArrayDelimiter is for the elements of a [GenericArray] whose PostgreSQL type,
// like box, does not separate them with a comma.
type ArrayDelimiter interface {
	ArrayDelimiter() string
}

// GenericArray adapts any slice or array. To scan, A is a pointer to one whose
// elements implement [sql.Scanner].
type GenericArray struct{ A any }

// Scan implements [sql.Scanner]. It leaves the destination alone on an error.
func (a GenericArray) Scan(src any) error {
	pointer := reflect.ValueOf(a.A)
	if pointer.Kind() != reflect.Pointer || !isList(pointer.Elem()) {
		return fmt.Errorf("pq: cannot scan an array into %T: pass a pointer to a slice or array", a.A)
	}
	if err := scanList(pointer.Elem(), src); err != nil {
		return fmt.Errorf("pq: scanning into %s: %w", pointer.Type().Elem(), err)
	}
	return nil
}

func scanList(dest reflect.Value, src any) error {
	if src == nil && dest.Kind() == reflect.Slice {
		dest.SetZero()
		return nil
	}
	elements, err := splitArray(src, delimiterOf(dest.Type().Elem()))
	if err != nil {
		return err
	}
	list := reflect.New(dest.Type()).Elem()
	if list.Kind() == reflect.Slice {
		list = reflect.MakeSlice(dest.Type(), len(elements), len(elements))
	} else if list.Len() != len(elements) {
		return fmt.Errorf("the array has %d elements", len(elements))
	}
	for i, text := range elements {
		scanner, ok := list.Index(i).Addr().Interface().(sql.Scanner)
		if !ok {
			return errors.New("the elements must implement sql.Scanner; wrap them in sql.Null")
		}
		var value any
		if text != nil {
			value = text
		}
		if err := scanner.Scan(value); err != nil {
			return fmt.Errorf("element %d: %w", i+1, err)
		}
	}
	dest.Set(list)
	return nil
}

func isList(v reflect.Value) bool { return v.Kind() == reflect.Slice || v.Kind() == reflect.Array }

func delimiterOf(element reflect.Type) string {
	if d, ok := reflect.New(element).Interface().(ArrayDelimiter); ok {
		return d.ArrayDelimiter()
	}
	return ","
}

// Value implements [driver.Valuer]. It cannot know the parameter's type, so it
// writes a [time.Duration] as nanoseconds and bytes as text. When the array itself
// is the argument, those elements are written to suit the type.
func (a GenericArray) Value() (driver.Value, error) {
	return new(arrayWriter).write(a.A)
}

// argument returns the array's text or, if that needs the parameter's type, the
// list itself for the encoder.
func (a GenericArray) argument() any {
	var w arrayWriter
	text, err := w.write(a.A)
	switch {
	case errors.Is(err, types.ErrNeedsType), errors.Is(err, literal.ErrTrailByte) && w.delimiter == ",", err == nil && w.assumedText && w.delimiter == ",":
		return a.A
	case err != nil:
		return a // for the encoder to report
	}
	return text
}

// sliceArgument leaves a plain slice or array to the encoder, unless its text
// would lack an ArrayDelimiter or an infinity, or it is a UUID.
func sliceArgument(arg any) any {
	if text, ok := uuidText(arg); ok {
		return text
	}
	list := reflect.Indirect(reflect.ValueOf(arg))
	if list.Kind() != reflect.Slice || list.Type().Elem().Kind() == reflect.Uint8 {
		return arg
	}
	if infinity.Load() == nil && !list.Type().Elem().Implements(reflect.TypeFor[ArrayDelimiter]()) {
		return arg
	}
	var w arrayWriter
	if text, err := w.write(arg); err == nil && (w.infinite || w.delimiter != ",") {
		return text
	}
	return arg
}

// uuidText returns the text of the standard library's uuid.UUID, which is what
// database/sql gives a driver, even for a bytea. The type is told by its name
// because Go has it only from 1.27.
func uuidText(arg any) (string, bool) {
	if v := indirect(arg); v.Kind() == reflect.Array && v.Type().PkgPath() == "uuid" && v.Type().Name() == "UUID" {
		return fmt.Sprint(v.Interface()), true
	}
	return "", false
}

var errRagged = errors.New("the slices of a multidimensional array must be equally long")

type arrayWriter struct {
	text        []byte
	lengths     []int // of each dimension, from the first list met at that depth
	rank        int   // the depth of the elements, once one is met
	delimiter   string
	assumedText bool // an element would be written differently for some types
	infinite    bool // an element stands for an infinity
}

func (w *arrayWriter) write(a any) (driver.Value, error) {
	list := reflect.ValueOf(a)
	if list.Kind() == reflect.Pointer {
		list = list.Elem()
	}
	switch {
	case !list.IsValid(), list.Kind() == reflect.Slice && list.IsNil():
		return nil, nil
	case !isList(list):
		return nil, fmt.Errorf("pq: cannot make an array of %T: pass a slice or array", a)
	}
	w.delimiter = ","
	if err := w.list(list, 0); err != nil {
		return nil, fmt.Errorf("pq: making an array of %T: %w", a, err)
	}
	if err := checkArray(w.text); err != nil {
		return nil, fmt.Errorf("pq: making an array of %T: %w", a, err)
	}
	if slices.Contains(w.lengths, 0) {
		return "{}", nil
	}
	return string(w.text), nil
}

func (w *arrayWriter) list(list reflect.Value, depth int) error {
	if depth == len(w.lengths) {
		w.lengths = append(w.lengths, list.Len())
	}
	switch {
	case depth >= literal.MaxDimensions:
		return fmt.Errorf("an array has at most %d dimensions", literal.MaxDimensions)
	case w.lengths[depth] != list.Len(), w.rank != 0 && depth >= w.rank:
		return errRagged
	}
	w.text = append(w.text, '{')
	for i := range list.Len() {
		if i > 0 {
			w.text = append(w.text, w.delimiter...)
		}
		if err := w.item(list.Index(i).Interface(), depth+1); err != nil {
			return err
		}
	}
	w.text = append(w.text, '}')
	return nil
}

func (w *arrayWriter) item(item any, depth int) error {
	if text, ok := uuidText(item); ok {
		item = text
	}
	v := reflect.ValueOf(item)
	_, isValuer := item.(driver.Valuer)
	if isList(v) && !isValuer && (v.Kind() == reflect.Array || v.Type().Elem().Kind() != reflect.Uint8) {
		return w.list(v, depth)
	}
	if w.rank = depth; depth != len(w.lengths) {
		return errRagged
	}
	if d, ok := item.(ArrayDelimiter); ok && (v.Kind() != reflect.Pointer || !v.IsNil()) {
		w.delimiter = d.ArrayDelimiter()
	}
	return w.element(item)
}

func (w *arrayWriter) element(item any) error {
	value, err := content(item)
	if err != nil {
		return err
	}
	if text, ok := infinityText(value); ok {
		w.text, w.infinite = append(w.text, text...), true
		return nil
	}
	v := reflect.ValueOf(value)
	if v.Kind() == reflect.String {
		w.text = appendQuoted(w.text, v.String())
		return nil
	}
	text, null, err := codec.EncodeText(nil, 0, value)
	if errors.Is(err, types.ErrNeedsType) {
		text, err = assumeText(value)
		w.assumedText = true
	}
	switch {
	case err != nil:
		return err
	case null:
		w.text = append(w.text, "NULL"...)
	case v.Kind() == reflect.Slice:
		w.text = appendQuoted(w.text, string(text))
	default:
		w.text = append(w.text, text...)
	}
	return nil
}

// assumeText writes an element whose text depends on its type as a text column
// would get it.
func assumeText(value any) ([]byte, error) {
	switch value.(type) {
	case time.Duration, time.Time, net.IP, net.HardwareAddr:
		text, _, err := codec.EncodeText(nil, types.TextOID, value)
		return text, err
	}
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
		return v.Bytes(), nil
	}
	return nil, types.ErrNeedsType
}

// content follows pointers and Valuers. database/sql's converter would also wrap
// a large uint around, and make a number of a Duration.
func content(item any) (_ any, err error) {
	for range valuer.MaxDepth {
		if item, err = valuer.Resolve(item); err != nil {
			return nil, err
		}
		v := reflect.ValueOf(item)
		own, isValuer := item.(driver.Valuer)
		switch {
		case v.Kind() == reflect.Pointer && v.IsNil():
			return nil, nil
		case v.Kind() == reflect.Pointer:
			item = v.Elem().Interface()
		case !isValuer:
			return item, nil
		case v.Type().PkgPath() != "database/sql":
			return own.Value()
		case v.FieldByName("Valid").Bool():
			item = v.Field(0).Interface()
		default:
			return nil, nil
		}
	}
	return nil, errors.New("an element is nested too deeply")
}
