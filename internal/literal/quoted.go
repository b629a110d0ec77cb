// Package literal takes apart the text of arrays, and the quoted items that
// arrays, ranges, composites and hstore share. It knows nothing of their types.
package literal

import "bytes"

// CutQuoted reads the item in double quotes that text starts with. A backslash
// escapes the next byte. With doubled, as in ranges and composites, two quotes
// stand for one. The item is never nil, and is part of text unless it has escapes.
func CutQuoted(text []byte, doubled bool) (item, rest []byte, ok bool) {
	if rest, ok = bytes.CutPrefix(text, []byte(`"`)); !ok {
		return nil, nil, false
	}
	for {
		n := 0
		for n < len(rest) && rest[n] != '"' && rest[n] != '\\' {
			n++
		}
		if item == nil {
			item = rest[:n:n] // with no spare capacity, so the first append copies
		} else {
			item = append(item, rest[:n]...)
		}
		switch rest = rest[n:]; {
		case len(rest) > 0 && rest[0] == '"' && (!doubled || len(rest) == 1 || rest[1] != '"'):
			return item, rest[1:], true
		case len(rest) < 2:
			return nil, nil, false
		}
		item, rest = append(item, rest[1]), rest[2:]
	}
}
