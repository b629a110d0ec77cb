package pq

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/literal"
	"github.com/pqwire/pqwire/types"
)

var (
	errNotArray   = errors.New("the text is not an array")
	errDimensions = errors.New("the array has several dimensions; use types.Array")
)

// splitArray returns the elements of a one-dimensional array, with nil for NULL.
// They are cut from a copy, so that a Scanner may keep its own.
func splitArray(src any, delimiter string) ([][]byte, error) {
	var text []byte
	switch src := src.(type) {
	case []byte:
		text = bytes.Clone(src)
	case string:
		text = []byte(src)
	default:
		return nil, fmt.Errorf("a %T is not an array", src)
	}
	if delimiter == "" {
		return nil, errors.New("ArrayDelimiter returned an empty string")
	}
	if err := checkArray(text); err != nil {
		return nil, err
	}
	// Package types can tell a box[], whose commas do not separate elements.
	if delimiter == "," && mayBeBoxes(text) {
		if err := new(types.Array[*string]).Scan(text); err != nil {
			return nil, err
		}
	}
	array, ok := literal.ArraySyntax{Delimiter: delimiter, Verbatim: true}.Parse(text)
	switch {
	case !ok:
		return nil, errNotArray
	case array.Rank > 1:
		return nil, errDimensions
	}
	return array.Elements, nil
}

func mayBeBoxes(text []byte) bool {
	return bytes.Contains(text, []byte("),(")) || bytes.HasPrefix(text, []byte("{NULL;"))
}

// isPlainList reports whether text can only be an array of one dimension, with commas.
func isPlainList(text []byte) bool {
	return len(text) > 1 && text[0] == '{' && text[1] != '{' && !mayBeBoxes(text)
}

// checkArray refuses text whose backslashes may be parts of other characters.
// Scan and Value are not told the client encoding.
func checkArray(text []byte) error { return literal.Unknown.Check(text, `\`) }

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '"')
	start := 0
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			dst, start = append(append(dst, text[start:i]...), '\\'), i
		}
	}
	return append(append(dst, text[start:]...), '"')
}
