package tracing

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"time"
)

const (
	maxArgText  = 200 // bytes
	maxArgDepth = 8   // a value can hold a pointer to itself
)

// ArgTexts returns Args as text for people to read: valid UTF-8, each cut off
// after 200 bytes. Call it before Start returns; the result can be kept.
func (op Operation) ArgTexts() []string {
	var texts []string
	for _, arg := range op.Args {
		text := appendArg(nil, reflect.ValueOf(arg), 0)
		if len(text) > maxArgText {
			text = append(text[:maxArgText], "..."...)
		}
		texts = append(texts, strings.ToValidUTF8(string(text), "\uFFFD"))
	}
	return texts
}

// appendArg stops soon after text is too long, so a huge string or slice costs little.
func appendArg(text []byte, v reflect.Value, depth int) []byte {
	switch v.Kind() {
	case reflect.Invalid:
		return append(text, "NULL"...)
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		if v.IsNil() {
			return append(text, "NULL"...)
		}
	}
	if depth > maxArgDepth {
		return append(text, "..."...)
	}
	switch arg := v.Interface().(type) {
	case time.Time:
		return arg.AppendFormat(text, time.RFC3339Nano)
	case json.RawMessage:
		return append(text, arg[:min(len(arg), maxArgText+1)]...)
	case fmt.Stringer:
		if v.Kind() != reflect.Pointer || !v.Type().Elem().Implements(reflect.TypeFor[fmt.Stringer]()) {
			return fmt.Append(text, arg)
		}
	case driver.Valuer:
		// One of database/sql's Null types. Value is not called: it may have effects.
		if v.Kind() == reflect.Struct && v.Type().PkgPath() == "database/sql" {
			if !v.FieldByName("Valid").Bool() {
				return append(text, "NULL"...)
			}
			return appendArg(text, v.Field(0), depth+1)
		}
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return appendArg(text, v.Elem(), depth+1)
	case reflect.String:
		return append(text, v.String()[:min(v.Len(), maxArgText+1)]...)
	case reflect.Slice, reflect.Array:
		return appendList(text, v, depth)
	case reflect.Map, reflect.Struct:
		if object, err := json.Marshal(v.Interface()); err == nil {
			return append(text, object[:min(len(object), maxArgText+1)]...)
		}
		return fmt.Appendf(text, "(%v)", v.Type())
	default:
		return fmt.Append(text, v.Interface())
	}
}

func appendList(text []byte, v reflect.Value, depth int) []byte {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		text = append(text, `\x`...)
		for i := 0; i < v.Len() && len(text) <= maxArgText; i++ {
			text = fmt.Appendf(text, "%02x", v.Index(i).Uint())
		}
		return text
	}
	text = append(text, '{')
	for i := 0; i < v.Len() && len(text) <= maxArgText; i++ {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendArg(text, v.Index(i), depth+1)
	}
	return append(text, '}')
}

// ErrorText describes an error of op without quoting its arguments, its data or
// a password, as the error's own text may: `invalid input syntax for type
// integer: "secret"`. It is empty for nil, and can be called after Start has returned.
func (op Operation) ErrorText(err error) string {
	var server interface{ SQLState() string }
	var network *net.OpError
	switch {
	case err == nil:
		return ""
	case !op.holdsSecrets():
		return err.Error()
	case errors.Is(err, context.DeadlineExceeded):
		return context.DeadlineExceeded.Error()
	case errors.Is(err, context.Canceled):
		return context.Canceled.Error()
	case errors.As(err, &server):
		return "SQLSTATE " + server.SQLState()
	case errors.As(err, &network):
		return network.Error()
	case errors.Is(err, io.ErrUnexpectedEOF):
		return io.ErrUnexpectedEOF.Error()
	default:
		return "failed in the client"
	}
}

func (op Operation) holdsSecrets() bool {
	switch op.Kind {
	case Connect, Cancel:
		return false
	case Query, Prepare:
		// A syntax error quotes the part of SQL that was masked.
		return len(op.Args) > 0 || strings.Contains(strings.ToLower(op.SQL), "password")
	default:
		return true
	}
}
