package protocol

import (
	"fmt"
	"strings"
)

// Error is an [ErrorResponse] as a Go error, together with the SQL that drew it.
type Error struct {
	Diagnostics

	// SQL is the text that Position points into, or empty if that is not known.
	SQL string
}

// Error returns the severity, the message, the place if known, and the code.
func (e *Error) Error() string {
	if line, column := e.LineColumn(); line > 0 {
		return fmt.Sprintf("%s: %s at line %d, column %d (SQLSTATE %s)", e.Severity, e.Message, line, column, e.Code)
	}
	return fmt.Sprintf("%s: %s (SQLSTATE %s)", e.Severity, e.Message, e.Code)
}

// SQLState returns the five-character error code.
func (e *Error) SQLState() string { return e.Code }

// LineColumn returns where in SQL the error is, counting lines and characters
// from 1, or zeros if the server gave no position.
func (e *Error) LineColumn() (line, column int) {
	line, column, _ = e.locate()
	return line, column
}

// Excerpt returns the line of SQL that the error is in, and under it a caret at
// the place. It is empty if the server gave no position.
func (e *Error) Excerpt() string {
	line, column, text := e.locate()
	if line == 0 {
		return ""
	}
	label := fmt.Sprintf("LINE %d: ", line)
	indent := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, label+string([]rune(text)[:column-1]))
	return label + text + "\n" + indent + "^"
}

// locate turns Position, which counts characters and may be one past the end,
// into a line, a column and that line's text.
func (e *Error) locate() (line, column int, text string) {
	if e.Position <= 0 || e.SQL == "" {
		return 0, 0, ""
	}
	line, start, at, count := 1, 0, len(e.SQL), 0
	for i, r := range e.SQL {
		if count++; count == e.Position {
			at = i
			break
		}
		if r == '\n' || r == '\r' && !strings.HasPrefix(e.SQL[i+1:], "\n") {
			line, start = line+1, i+1
		}
	}
	if e.Position > count+1 {
		return 0, 0, ""
	}
	end := len(e.SQL)
	if n := strings.IndexAny(e.SQL[at:], "\r\n"); n >= 0 {
		end = at + n
	}
	return line, len([]rune(e.SQL[start:at])) + 1, e.SQL[start:end]
}
