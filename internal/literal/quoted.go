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
	end, escapes := 0, 0
	for ; end < len(rest); end++ {
		if b := rest[end]; b == '"' && (!doubled || end+1 == len(rest) || rest[end+1] != '"') {
			break
		} else if b == '"' || b == '\\' {
			end++
			escapes++
		}
	}
	if end >= len(rest) {
		return nil, nil, false
	}
	if escapes == 0 {
		return rest[:end:end], rest[end+1:], true
	}
	item = make([]byte, end-escapes)
	for from, to := 0, 0; to < len(item); from, to = from+1, to+1 {
		if rest[from] == '"' || rest[from] == '\\' {
			from++
		}
		item[to] = rest[from]
	}
	return item, rest[end+1:], true
}
