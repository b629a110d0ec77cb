package pq

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/types"
)

var (
	errNotArray   = errors.New("the text is not an array")
	errDimensions = errors.New("the array has several dimensions; use types.Array")
	errBounds     = errors.New("the array's subscripts do not start at 1; use types.Array")
)

// splitArray returns the elements of a one-dimensional array, with nil for NULL.
// Package types cannot do it, as an ArrayDelimiter may be any string.
func splitArray(src any, delimiter string) ([][]byte, error) {
	var text []byte
	switch src := src.(type) {
	case []byte:
		text = src
	case string:
		text = []byte(src)
	default:
		return nil, fmt.Errorf("a %T is not an array", src)
	}
	switch {
	case delimiter == "":
		return nil, errors.New("ArrayDelimiter returned an empty string")
	case bytes.HasPrefix(text, []byte("{{")):
		return nil, errDimensions
	case bytes.HasPrefix(text, []byte("[")) && bytes.Contains(text, []byte("]={")):
		return nil, errBounds
	case len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}':
		return nil, errNotArray
	case len(text) == 2:
		return nil, nil
	}
	// Package types can tell a box[], whose commas do not separate elements.
	if delimiter == "," && (bytes.Contains(text, []byte("),(")) || bytes.HasPrefix(text, []byte("{NULL;"))) {
		if err := new(types.Array[*string]).Scan(text); err != nil {
			return nil, err
		}
	}
	// Elements are cut from a copy, so that a Scanner may keep its own.
	rest, separator := bytes.Clone(text[1:len(text)-1]), []byte(delimiter)
	var elements [][]byte
	for {
		element, after, ok := cutElement(rest, separator)
		if !ok {
			return nil, errNotArray
		}
		if elements = append(elements, element); len(after) == 0 {
			return elements, nil
		}
		if rest, ok = bytes.CutPrefix(after, separator); !ok {
			return nil, errNotArray
		}
	}
}

// cutElement unescapes the first element of text in place.
func cutElement(text, separator []byte) (element, rest []byte, ok bool) {
	if len(text) == 0 || text[0] != '"' {
		end := bytes.Index(text, separator)
		if end < 0 {
			end = len(text)
		}
		if string(text[:end]) == "NULL" {
			return nil, text[end:], true
		}
		return text[:end:end], text[end:], end > 0 && !bytes.ContainsAny(text[:end], `{}"\`)
	}
	n := 0
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return text[:n:n], text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		text[n] = text[i]
		n++
	}
	return nil, nil, false
}

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, text[i])
	}
	return append(dst, '"')
}
