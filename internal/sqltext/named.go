package sqltext

import (
	"strconv"
	"strings"
)

// Named is a text whose @names have been replaced by $1, $2 and so on. It never changes.
type Named struct {
	SQL      string
	Names    []string // Names[0] became $1
	Numbered bool     // the text had a $n of its own
}

// Number replaces each @name in sql. A name that comes again gets the same number.
func Number(sql string, backslashEscapes bool) *Named {
	var (
		named   Named
		out     strings.Builder
		copied  int
		numbers = map[string]int{}
	)
	l := lexer{sql: sql, backslashEscapes: backslashEscapes}
	for t := l.next(); t.kind != endOfText; t = l.next() {
		named.Numbered = named.Numbered || t.kind == placeholder
		start := l.at - len(t.text)
		if t.kind != symbol || l.skipOperator(start) || t.text != "@" || !isLetter(l.peek(0)) {
			continue
		}
		for isLetter(l.peek(0)) || isDigit(l.peek(0)) {
			l.at++
		}
		name := sql[start+1 : l.at]
		if numbers[name] == 0 {
			named.Names = append(named.Names, name)
			numbers[name] = len(named.Names)
		}
		out.WriteString(sql[copied:start])
		// In LIMIT@n, the dollar sign would become a part of the word.
		if start > 0 && (isLetter(sql[start-1]) || isDigit(sql[start-1]) || sql[start-1] == '$') {
			out.WriteByte(' ')
		}
		out.WriteString("$" + strconv.Itoa(numbers[name]))
		copied = l.at
	}
	named.SQL = out.String() + sql[copied:]
	return &named
}

// skipOperator passes an operator that starts at start, if its last character could
// otherwise be taken for the start of a name or of such an operator.
func (l *lexer) skipOperator(start int) bool {
	for _, operator := range [...]string{"<@", "@@", "^@", "@-@", "<<"} {
		if strings.HasPrefix(l.sql[start:], operator) {
			l.at = start + len(operator)
			return true
		}
	}
	return false
}
