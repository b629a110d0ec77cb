package literal

import "bytes"

// A List reads the usual array without collecting its elements: one dimension,
// commas, no bounds and no NULL. Where it gives up, [ArraySyntax.Parse] decides.
type List struct {
	// Len is the number of elements that are left, if the text is well formed.
	// It is at most half the length of the text.
	Len  int
	rest []byte
}

// OpenList starts to read text.
func OpenList(text []byte) (List, bool) {
	if len(text) < 3 || text[0] != '{' {
		return List{}, string(text) == "{}"
	}
	l := List{Len: 1, rest: text[1:]}
	if bytes.IndexByte(text, '"') < 0 {
		l.Len += bytes.Count(text, []byte(","))
	} else {
		for i, quoted := 0, false; i < len(text); i++ {
			switch b := text[i]; {
			case b == '\\':
				i++
			case b == '"':
				quoted = !quoted
			case b == ',' && !quoted:
				l.Len++
			}
		}
	}
	return l, l.Len <= len(text)/2
}

var endsBareElement = [256]bool{
	',': true, '{': true, '}': true, '"': true, '\\': true,
	' ': true, '\t': true, '\n': true, '\v': true, '\f': true, '\r': true,
}

// Next returns an element, which may be part of the text.
func (l *List) Next() (item []byte, ok bool) {
	rest, n := l.rest, 0
	for n < len(rest) && !endsBareElement[rest[n]] {
		n++
	}
	if n > 0 {
		item, rest, ok = rest[:n:n], rest[n:], !IsNullWord(rest[:n])
	} else {
		item, rest, ok = CutQuoted(rest, false)
	}
	if l.Len--; l.Len == 0 {
		return item, ok && string(rest) == "}"
	}
	if !ok || len(rest) == 0 || rest[0] != ',' {
		return nil, false
	}
	l.rest = rest[1:]
	return item, true
}
