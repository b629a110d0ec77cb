package types

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"
)

func (s *Settings) appendJSON(dst []byte, v any) (out []byte, null bool, err error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, false, err
	}
	if string(text) == "{}" && hidesEveryField(v) {
		return nil, false, errors.New("it has no exported field to write as JSON; implement driver.Valuer")
	}
	// encoding/json replaces bytes that are not UTF-8: from Go 1.27 by U+FFFD, and
	// before by its escape, which it never writes for the character itself.
	if bytes.Contains(text, []byte("\uFFFD")) && holdsInvalidText(reflect.ValueOf(v), map[visit]bool{}) {
		return nil, false, errNotUTF8
	}
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			if i++; bytes.HasPrefix(text[i:], []byte("ufffd")) {
				return nil, false, errNotUTF8
			}
		}
	}
	return append(dst, text...), false, s.checkEscapable(text, escapeMarks)
}

type visit struct {
	reflect.Type
	address uintptr
}

// holdsInvalidText searches the strings that encoding/json would write.
func holdsInvalidText(v reflect.Value, seen map[visit]bool) bool {
	found := false
	search := func(part reflect.Value) { found = found || holdsInvalidText(part, seen) }
	switch v.Kind() {
	case reflect.String:
		return !utf8.ValidString(v.String())
	case reflect.Pointer:
		if at := (visit{v.Type(), v.Pointer()}); !seen[at] {
			seen[at] = true
			search(v.Elem())
		}
	case reflect.Interface:
		search(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			search(v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			search(key)
			search(value)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" {
				search(v.Field(i))
			}
		}
	}
	return found
}

func hidesEveryField(v any) bool {
	t := reflect.Indirect(reflect.ValueOf(v)).Type()
	if _, own := v.(jsonMarshaler); own || t.Kind() != reflect.Struct || t.NumField() == 0 {
		return false
	}
	return !slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// decodeJSON replaces what dest holds, where json.Unmarshal would merge one
// row into the next.
func (s *Settings) decodeJSON(text []byte, dest reflect.Value) error {
	if !utf8.Valid(text) {
		return errors.New("encoding/json would replace the bytes that are not UTF-8; set client_encoding to UTF8, or scan into a []byte")
	}
	if err := s.charset.Check(text, escapeMarks); err != nil {
		return err
	}
	if d, ok := dest.Addr().Interface().(*map[string]any); ok {
		if object, ok := quickObject(text); ok {
			*d = object
			return nil
		}
	}
	fresh := reflect.New(dest.Type())
	var err error
	if numbersFitFloats(text) || !json.Valid(text) {
		err = json.Unmarshal(text, fresh.Interface())
	} else {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(fresh.Interface())
	}
	if err != nil {
		return fmt.Errorf("reading it as JSON: %w", err)
	}
	dest.Set(fresh.Elem())
	return nil
}

// isJSONNull reports whether a value is JSON's null, and a t has no place for it.
// Strings, bytes and Scanners do: they get the document's text.
func isJSONNull(oid OID, format Format, src []byte, t reflect.Type) bool {
	if !isJSON(oid) && !isString(oid) && oid != opaque {
		return false
	}
	if oid == JSONBOID && format != Text {
		src = bytes.TrimPrefix(src, []byte{jsonbVersion})
	}
	if string(bytes.TrimSpace(src)) != "null" {
		return false
	}
	for depth := 0; t.Kind() == reflect.Pointer && depth < maxDepth; depth++ {
		t = t.Elem()
	}
	switch kind, pointer := t.Kind(), reflect.PointerTo(t); {
	case pointer.Implements(scannerType):
		return false
	case isJSON(oid):
		return kind != reflect.String && kind != reflect.Interface && (kind != reflect.Slice || !isBytes(t))
	default:
		return (kind == reflect.Struct || kind == reflect.Map) && !pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	}
}

// numbersFitFloats reports whether float64 keeps every number of a document.
func numbersFitFloats(text []byte) bool {
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		} else if isDigit(text[i]) {
			start := i
			for i+1 < len(text) && continuesNumber(text[i+1]) {
				i++
			}
			if !fitsFloat(text[start : i+1]) {
				return false
			}
		}
	}
	return true
}

func continuesNumber(b byte) bool {
	return isDigit(b) || b == '.' || b == 'e' || b == 'E' || b == '-' || b == '+'
}
