package types

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

func appendJSON(dst []byte, v any) (out []byte, null bool, err error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, false, err
	}
	// encoding/json writes this escape in place of bytes that are not UTF-8, and
	// never for the character itself.
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			if i++; bytes.HasPrefix(text[i:], []byte("ufffd")) {
				return nil, false, errNotUTF8
			}
		}
	}
	return append(dst, text...), false, nil
}

// decodeJSON replaces what dest holds, where json.Unmarshal would merge one
// row into the next.
func decodeJSON(text []byte, dest reflect.Value) error {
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

// numbersFitFloats reports whether float64 keeps every number of a document.
func numbersFitFloats(text []byte) bool {
	for c := (cursor{rest: text}); !c.done(); {
		if isDigit(c.peek()) {
			if _, err := exactFloat(c.until(",]} \t\r\n"), 64); err != nil {
				return false
			}
		} else if c.uint8() == '"' {
			for c.until(`"\`); c.uint8() == '\\'; c.until(`"\`) {
				c.uint8()
			}
		}
	}
	return true
}
