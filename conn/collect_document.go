package conn

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// checkDocument refuses a struct that stayed empty because the row's only column
// is a JSON object about something else. That is usually a misnamed column.
func checkDocument(filled reflect.Value, rows *Rows, column string) error {
	if !filled.IsValid() || !filled.IsZero() {
		return nil
	}
	if _, own := filled.Addr().Interface().(json.Unmarshaler); own {
		return nil
	}
	var text []byte
	if err := rows.Scan(&text); err != nil {
		return err
	}
	var object map[string]json.RawMessage
	if isObject := json.Unmarshal(text, &object) == nil; !isObject || len(object) == 0 {
		return nil
	}
	for key := range object {
		if hasJSONField(filled.Type(), key) {
			return nil
		}
	}
	return fmt.Errorf("%v has no field for column %q, nor for any key of its JSON: add one, or tag one `db:%q`", filled.Type(), column, column)
}

// hasJSONField asks encoding/json, whose rules for names and embedding are many.
// Only an unknown key makes its strict mode fail where the lax one succeeds.
func hasJSONField(t reflect.Type, key string) bool {
	probe, _ := json.Marshal(map[string]any{key: nil}) // cannot fail
	strict := json.NewDecoder(bytes.NewReader(probe))
	strict.DisallowUnknownFields()
	return strict.Decode(reflect.New(t).Interface()) == nil || json.Unmarshal(probe, reflect.New(t).Interface()) != nil
}
