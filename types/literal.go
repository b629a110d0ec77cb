package types

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/internal/literal"
)

// The syntax that arrays, ranges and composites share: items that may be quoted.

var errLiteral = errors.New("the text is not an array, range or composite of the expected kind")

const whitespace = " \t\n\r\v\f"

// quoteTail puts the item from start on in quotes if it is empty or holds white
// space, a quote, a backslash or one of special.
func quoteTail(dst []byte, start int, special string) []byte {
	escapes, needed := 0, len(dst) == start
	for _, b := range dst[start:] {
		if isDigit(b) || (b|0x20)-'a' < 26 {
			continue
		}
		if b == '"' || b == '\\' {
			escapes++
		} else if !needed {
			needed = strings.IndexByte(whitespace, b) >= 0 || strings.IndexByte(special, b) >= 0
		}
	}
	if !needed && escapes == 0 {
		return dst
	}
	return forceQuotes(dst, start, escapes)
}

func countEscapes(text []byte) int {
	return bytes.Count(text, []byte(`"`)) + bytes.Count(text, []byte(`\`))
}

func forceQuotes(dst []byte, start, escapes int) []byte {
	end := len(dst)
	dst = slices.Grow(dst, escapes+2)[:end+escapes+2]
	if escapes == 0 {
		copy(dst[start+1:], dst[start:end])
		dst[start], dst[end+1] = '"', '"'
		return dst
	}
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

// field takes an item of a range or composite: a quoted one, or a bare one that
// ends before one of stops and is nil if empty. It takes what the server prints,
// not all that the server reads.
func (c *cursor) field(stops string) []byte {
	if c.peek() == '"' {
		text, rest, ok := literal.CutQuoted(c.rest, true)
		if c.rest = rest; !ok {
			c.fail()
		}
		return text
	}
	text := c.until(stops)
	if bytes.ContainsAny(text, `"\`+whitespace) {
		c.fail()
	}
	if len(text) == 0 {
		return nil
	}
	return text
}

// mayBe reports whether a column of this type can hold a container's text.
func mayBe(oid OID, kind typeKind) bool {
	actual := catalog[oid].kind
	return actual == kind || actual == kindUnknown || isString(oid)
}
