package literal

import (
	"bytes"
	"math"
	"strconv"
)

// MaxDimensions is the server's limit.
const MaxDimensions = 6

// An Array is an array's text taken apart. An empty one has rank 0.
type Array struct {
	Elements [][]byte // nil for NULL; the last subscript varies fastest
	Rank     int
	Lengths  [MaxDimensions]int
	Lowers   [MaxDimensions]int // the first subscript of each dimension
}

// An ArraySyntax is a way to write arrays.
type ArraySyntax struct {
	Delimiter string // not empty
	// Verbatim keeps, as they are, the unquoted elements that no server prints:
	// those with white space, and "null" in any but upper case. Otherwise the first
	// are refused and the second are NULL, so that no text is read differently
	// from how the server would read it.
	Verbatim bool
}

// Parse reads text. The elements may be parts of it.
func (s ArraySyntax) Parse(text []byte) (Array, bool) {
	if string(text) == "{}" {
		return Array{}, true
	}
	p := arrayParser{ArraySyntax: s, rest: text}
	declared, ok := p.bounds()
	p.Rank = len(p.rest) - len(bytes.TrimLeft(p.rest, "{"))
	if !ok || p.Rank == 0 || p.Rank > MaxDimensions || declared != 0 && declared != p.Rank {
		return Array{}, false
	}
	p.most = bytes.Count(text, []byte(s.Delimiter)) + 1
	ok = p.level(0) && len(p.rest) == 0
	return p.Array, ok
}

type arrayParser struct {
	ArraySyntax
	Array
	rest []byte
	most int // elements there can be; far too many if quoted ones hold delimiters
}

func (p *arrayParser) at(word string) bool {
	return len(p.rest) >= len(word) && string(p.rest[:len(word)]) == word
}

func (p *arrayParser) skip(word string) bool {
	found := p.at(word)
	if found {
		p.rest = p.rest[len(word):]
	}
	return found
}

// bounds reads a prefix such as "[0:2][1:3]=", and returns its rank.
func (p *arrayParser) bounds() (rank int, ok bool) {
	for ; rank < MaxDimensions && p.skip("["); rank++ {
		lower, lowerOK := p.subscript(":")
		upper, upperOK := p.subscript("]")
		if !lowerOK || !upperOK || upper < lower || upper-lower >= math.MaxInt32 {
			return 0, false
		}
		p.Lengths[rank], p.Lowers[rank] = int(upper-lower+1), int(lower)
	}
	return rank, rank == 0 || p.skip("=")
}

func (p *arrayParser) subscript(end string) (int64, bool) {
	digits, rest, found := bytes.Cut(p.rest, []byte(end))
	n, err := strconv.ParseInt(string(digits), 10, 32)
	p.rest = rest
	return n, found && err == nil
}

func (p *arrayParser) level(depth int) bool {
	if !p.skip("{") {
		return false
	}
	n, innermost := 0, depth+1 == p.Rank
	for more := true; more; more = p.skip(p.Delimiter) {
		if n++; innermost && !p.element() || !innermost && !p.level(depth+1) {
			return false
		}
	}
	if p.Lengths[depth] == 0 {
		p.Lengths[depth], p.Lowers[depth] = n, 1
	}
	return p.Lengths[depth] == n && p.skip("}")
}

func (p *arrayParser) element() (ok bool) {
	var item []byte
	if p.at(`"`) {
		item, p.rest, ok = CutQuoted(p.rest, false)
	} else {
		item, ok = p.bare()
	}
	// Left to append's small steps, a long array would allocate five times its size.
	if n := len(p.Elements); n == cap(p.Elements) {
		p.Elements = append(make([][]byte, 0, min(max(1024, 16*n), p.most)), p.Elements...)
	}
	p.Elements = append(p.Elements, item)
	return ok
}

func (p *arrayParser) bare() (item []byte, ok bool) {
	text := p.rest
	for ; len(p.rest) > 0 && p.rest[0] != '}'; p.rest = p.rest[1:] {
		b := p.rest[0]
		if b == p.Delimiter[0] && p.at(p.Delimiter) {
			break
		}
		if b == '{' || b == '"' || b == '\\' || !p.Verbatim && (b == ' ' || '\t' <= b && b <= '\r') {
			return nil, false
		}
	}
	n := len(text) - len(p.rest)
	if item = text[:n:n]; string(item) == "NULL" || !p.Verbatim && IsNullWord(item) {
		return nil, true
	}
	return item, n > 0
}

// IsNullWord reports whether the server reads an unquoted element as NULL.
func IsNullWord(text []byte) bool { return len(text) == 4 && bytes.EqualFold(text, []byte("NULL")) }
