package types

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

// The syntax that arrays, ranges and composites share: items that may be quoted.

var errLiteral = errors.New("the text is not an array, range or composite of the expected kind")

const whitespace = " \t\n\r\v\f"

// quoteTail puts the item from start on in quotes if it is empty or holds white
// space, a quote, a backslash or one of special.
func quoteTail(dst []byte, start int, special string) []byte {
	escapes, needed := 0, len(dst) == start
	for _, b := range dst[start:] {
		if b == '"' || b == '\\' {
			escapes++
		} else if !needed && !isDigit(b) {
			needed = strings.IndexByte(whitespace, b) >= 0 || strings.IndexByte(special, b) >= 0
		}
	}
	if !needed && escapes == 0 {
		return dst
	}
	return forceQuotes(dst, start, escapes)
}

func forceQuotes(dst []byte, start, escapes int) []byte {
	end := len(dst)
	dst = slices.Grow(dst, escapes+2)[:end+escapes+2]
	w := len(dst) - 1
	dst[w] = '"'
	for r := end - 1; r >= start; r-- {
		b := dst[r]
		w--
		dst[w] = b
		if b == '"' || b == '\\' {
			w--
			dst[w] = '\\'
		}
	}
	dst[start] = '"'
	return dst
}

// item takes a quoted item, or a bare one that ends before one of stops. It
// takes what the server prints, not all that the server reads. Ranges and
// composites write a quote inside quotes as two.
func (c *cursor) item(stops string, doubled bool) (text []byte, quoted bool) {
	if !c.skip('"') {
		text = c.until(stops)
		if bytes.ContainsAny(text, `"\`+whitespace) {
			c.fail()
		}
		return text, false
	}
	// until leaves no spare capacity, so the first append copies.
	text = c.until(`"\`)
	for !c.failed {
		if c.uint8() == '"' && (!doubled || c.peek() != '"') {
			break
		}
		text = append(text, c.uint8())
		text = append(text, c.until(`"\`)...)
	}
	return text, true
}

// field takes an item of a range or composite, which is nil if it is absent.
func (c *cursor) field(stops string) []byte {
	text, quoted := c.item(stops, true)
	if len(text) == 0 && !quoted {
		return nil
	}
	return text
}

// mayBe reports whether a column of this type can hold a container's text.
func mayBe(oid OID, kind typeKind) bool {
	actual := catalog[oid].kind
	return actual == kind || actual == kindUnknown || isString(oid)
}
