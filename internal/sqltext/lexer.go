package sqltext

import (
	"slices"
	"strings"
)

type tokenKind int

const (
	endOfText tokenKind = iota
	word
	quotedName
	literal
	placeholder
	symbol
)

type token struct {
	kind tokenKind
	text string
}

func (t token) is(keyword string) bool {
	return t.kind == word && len(t.text) == len(keyword) && strings.EqualFold(t.text, keyword)
}

func (t token) isAny(keywords ...string) bool { return slices.ContainsFunc(keywords, t.is) }

// name is the identifier that the server makes of the token.
func (t token) name() string {
	if t.kind == quotedName {
		return strings.ReplaceAll(strings.TrimSuffix(t.text[1:], `"`), `""`, `"`)
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, t.text)
}

// A lexer splits SQL as the server does, as far as quoting and comments go. An
// unterminated token runs to the end of the text.
type lexer struct {
	sql              string
	at               int
	backslashEscapes bool // standard_conforming_strings is off
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func (l *lexer) peek(offset int) byte {
	if l.at+offset < len(l.sql) {
		return l.sql[l.at+offset]
	}
	return 0
}

func (l *lexer) next() token {
	l.skipBlanks()
	if l.at >= len(l.sql) {
		return token{}
	}
	start, kind := l.at, literal
	switch c := l.sql[l.at]; {
	case c == '\'':
		l.skipString(l.backslashEscapes)
	case c|0x20 == 'e' && l.peek(1) == '\'':
		l.at++
		l.skipString(true)
	case c == '"':
		kind = quotedName
		l.skipQuoted('"', false)
	case isLetter(c):
		kind = word
		for isLetter(l.peek(0)) || isDigit(l.peek(0)) || l.peek(0) == '$' {
			l.at++
		}
	case c == '$' && isDigit(l.peek(1)):
		kind = placeholder
		for l.at++; isDigit(l.peek(0)); {
			l.at++
		}
	case c == '$' && l.skipDollarQuoted():
	default:
		kind = symbol
		l.at++
	}
	return token{kind, l.sql[start:l.at]}
}

func (l *lexer) skipBlanks() {
	for l.at < len(l.sql) {
		switch c := l.sql[l.at]; {
		case isSpace(c):
			l.at++
		case c == '-' && l.peek(1) == '-':
			l.skipLine()
		case c == '/' && l.peek(1) == '*':
			l.skipComment()
		default:
			return
		}
	}
}

func (l *lexer) skipLine() {
	for l.at < len(l.sql) && l.sql[l.at] != '\n' && l.sql[l.at] != '\r' {
		l.at++
	}
}

func (l *lexer) skipComment() {
	for depth := 0; l.at < len(l.sql); {
		switch {
		case l.peek(0) == '/' && l.peek(1) == '*':
			l.at, depth = l.at+2, depth+1
		case l.peek(0) == '*' && l.peek(1) == '/':
			if l.at, depth = l.at+2, depth-1; depth == 0 {
				return
			}
		default:
			l.at++
		}
	}
}

// skipString also takes the parts that continue a string on later lines, as
// they follow its rules for backslashes.
func (l *lexer) skipString(escapes bool) {
	for {
		l.skipQuoted('\'', escapes)
		end := l.at
		for isSpace(l.peek(0)) || l.peek(0) == '-' && l.peek(1) == '-' {
			if l.peek(0) == '-' {
				l.skipLine()
			} else {
				l.at++
			}
		}
		if l.peek(0) != '\'' || !strings.ContainsAny(l.sql[end:l.at], "\r\n") {
			l.at = end
			return
		}
	}
}

func (l *lexer) skipQuoted(quote byte, escapes bool) {
	for l.at++; l.at < len(l.sql); l.at++ {
		switch c := l.sql[l.at]; {
		case c == '\\' && escapes, c == quote && l.peek(1) == quote:
			l.at++
		case c == quote:
			l.at++
			return
		}
	}
	l.at = len(l.sql)
}

func (l *lexer) skipDollarQuoted() bool {
	n := 1
	for isLetter(l.peek(n)) || isDigit(l.peek(n)) {
		n++
	}
	if l.peek(n) != '$' {
		return false
	}
	delimiter := l.sql[l.at : l.at+n+1]
	l.at += len(delimiter)
	if end := strings.Index(l.sql[l.at:], delimiter); end >= 0 {
		l.at += end + len(delimiter)
	} else {
		l.at = len(l.sql)
	}
	return true
}
