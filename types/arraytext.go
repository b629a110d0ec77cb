package types

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/pqwire/pqwire/internal/literal"
)

const maxDimensions = literal.MaxDimensions

// flatArray is an array's text taken apart. A NULL element is nil.
type flatArray struct {
	elements [][]byte
	dims     []Dimension
}

func delimiter(elem OID) byte {
	if elem == BoxOID {
		return ';'
	}
	return ','
}

func arraySpecials(elem OID) string {
	if elem == BoxOID {
		return "{};"
	}
	return "{},"
}

func quoteElement(dst []byte, start int, elem OID) []byte {
	if literal.IsNullWord(dst[start:]) {
		return forceQuotes(dst, start, 0)
	}
	return quoteTail(dst, start, arraySpecials(elem))
}

func parseArray(text []byte, elem OID) (flatArray, bool) {
	parsed, ok := literal.ArraySyntax{Delimiter: string([]byte{delimiter(elem)})}.Parse(text)
	if !ok || parsed.Rank == 0 {
		return flatArray{}, ok
	}
	dims := make([]Dimension, parsed.Rank)
	for i := range dims {
		dims[i] = Dimension{Len: parsed.Lengths[i], Lower: parsed.Lowers[i]}
	}
	return flatArray{parsed.Elements, dims}, true
}

// looksLikeBoxes is for an array whose type is not known. A text[] can have the
// same text, but only with elements such as "(1" and "2)".
func looksLikeBoxes(text []byte) bool {
	if containsByte(text, '"') || !bytes.ContainsAny(text, "(;") {
		return false
	}
	a, ok := parseArray(text, BoxOID)
	return ok && !slices.ContainsFunc(a.elements, func(e []byte) bool {
		return e != nil && (e[0] != '(' || bytes.Count(e, []byte(",")) != 3 || bytes.Count(e, []byte("),(")) != 1)
	})
}

func hasDefaultBounds(dims []Dimension) bool {
	for _, d := range dims {
		if d.Lower != 1 {
			return false
		}
	}
	return true
}

// countElements returns the number of elements, or -1 if it is over limit or a
// dimension is empty.
func countElements(dims []Dimension, limit int) int {
	if len(dims) == 0 {
		return 0
	}
	n := 1
	for _, d := range dims {
		if d.Len < 1 || d.Len > limit/n {
			return -1
		}
		n *= d.Len
	}
	return n
}

// appendArray writes the bounds, braces and delimiters around the elements
// that next appends in turn.
func appendArray(dst []byte, elem OID, dims []Dimension, next func(dst []byte) (out []byte, null bool, err error)) ([]byte, error) {
	if len(dims) == 0 {
		return append(dst, "{}"...), nil
	}
	if !hasDefaultBounds(dims) {
		for _, d := range dims {
			dst = strconv.AppendInt(append(dst, '['), int64(d.Lower), 10)
			dst = strconv.AppendInt(append(dst, ':'), int64(d.Lower)+int64(d.Len)-1, 10)
			dst = append(dst, ']')
		}
		dst = append(dst, '=')
	}
	return appendLevel(dst, elem, dims, next)
}

func appendLevel(dst []byte, elem OID, dims []Dimension, next func([]byte) ([]byte, bool, error)) (out []byte, err error) {
	if len(dims) == 0 {
		out, null, err := next(dst)
		if err != nil {
			return nil, err
		}
		return finishElement(out, len(dst), elem, null), nil
	}
	dst = append(dst, '{')
	for i := range dims[0].Len {
		if i > 0 {
			dst = append(dst, delimiter(elem))
		}
		if dst, err = appendLevel(dst, elem, dims[1:], next); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func finishElement(dst []byte, start int, elem OID, null bool) []byte {
	if null {
		return append(dst, "NULL"...)
	}
	return quoteElement(dst, start, elem)
}
