package types

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// quickObject reads a JSON object as encoding/json would, in one pass and without
// reflection. It reports false for all that is unusual, such as an error, deep
// nesting or a number that a float64 would change. The text is valid UTF-8.
func quickObject(text []byte) (map[string]any, bool) {
	r := jsonReader{text: text}
	if len(text) <= maxShared {
		r.shared = string(text)
	}
	if !r.skip('{') {
		return nil, false
	}
	object, ok := r.object(0)
	r.peek()
	return object, ok && r.at == len(text)
}

type jsonReader struct {
	text   []byte
	at     int
	shared string // a copy of a short text, to cut strings from
}

// peek passes white space and returns the next byte, or 0 at the end.
func (r *jsonReader) peek() byte {
	for ; r.at < len(r.text); r.at++ {
		if b := r.text[r.at]; b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

func (r *jsonReader) skip(b byte) bool {
	if r.peek() != b {
		return false
	}
	r.at++
	return true
}

func (r *jsonReader) word(word string) bool {
	start := r.at
	r.at = min(start+len(word), len(r.text))
	return string(r.text[start:r.at]) == word
}

func (r *jsonReader) value(depth int) (any, bool) {
	switch first := r.peek(); {
	case depth > maxDepth:
		return nil, false
	case first == '"':
		return r.string()
	case first == 't':
		return true, r.word("true")
	case first == 'f':
		return false, r.word("false")
	case first == 'n':
		return nil, r.word("null")
	case r.skip('{'):
		return r.object(depth)
	case r.skip('['):
		return r.array(depth)
	}
	return r.number()
}

func (r *jsonReader) object(depth int) (map[string]any, bool) {
	object := map[string]any{}
	for more := r.peek() != '}'; more; more = r.skip(',') {
		key, ok := r.string()
		if !ok || !r.skip(':') {
			return nil, false
		}
		if object[key], ok = r.value(depth + 1); !ok {
			return nil, false
		}
	}
	return object, r.skip('}')
}

func (r *jsonReader) array(depth int) ([]any, bool) {
	if r.skip(']') {
		return []any{}, true
	}
	list := make([]any, 0, 4)
	for more := true; more; more = r.skip(',') {
		v, ok := r.value(depth + 1)
		if !ok {
			return nil, false
		}
		list = append(list, v)
	}
	return list, r.skip(']')
}

func (r *jsonReader) string() (string, bool) {
	if !r.skip('"') {
		return "", false
	}
	text, start, escaped := r.text, r.at, false
	end := start
	for ; end < len(text) && text[end] != '"'; end++ {
		if text[end] == '\\' {
			end, escaped = end+1, true
		} else if text[end] < ' ' {
			return "", false
		}
	}
	switch r.at = end + 1; {
	case end >= len(text):
		return "", false
	case escaped:
		var unescaped string
		err := json.Unmarshal(text[start-1:r.at], &unescaped)
		return unescaped, err == nil
	case r.shared != "":
		return r.shared[start:end], true
	}
	return string(text[start:end]), true
}

func (r *jsonReader) number() (float64, bool) {
	c := cursor{rest: r.text[r.at:]}
	c.skip('-')
	whole, rest := cutDigits(c.rest)
	ok := len(whole) == 1 || (len(whole) > 1 && whole[0] != '0')
	if c.rest = rest; c.skip('.') {
		ok = ok && isDigit(c.peek())
		_, c.rest = cutDigits(c.rest)
	}
	// An exponent, which jsonb never has, is left over and makes the caller give up.
	text := r.text[r.at : len(r.text)-len(c.rest)]
	if r.at += len(text); !ok {
		return 0, false
	}
	if f, ok := parseShortFloat(text, 64); ok {
		return f, true
	}
	f, err := strconv.ParseFloat(string(text), 64)
	return f, err == nil && fitsFloat(bytes.TrimPrefix(text, []byte("-")))
}
