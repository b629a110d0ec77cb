package load

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/internal/session"
)

// A LineError is an error about one line of a COPY's input.
type LineError struct {
	Line   int64  // from 1, over the whole load
	Column string // empty if the error is about the line as a whole
	Err    error
}

func (e *LineError) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("COPY line %d: %v", e.Line, e.Err)
	}
	return fmt.Sprintf("COPY line %d, column %q: %v", e.Line, e.Column, e.Err)
}

func (e *LineError) Unwrap() error { return e.Err }

// Locate wraps a server's error in a LineError if its context names a line of a
// COPY into table. That line is moved on by before, in the context too.
//
// The context reads `COPY t, line 3, column c: "value"`. It may be translated,
// so only its punctuation is relied on.
func Locate(err error, table string, before int64) error {
	e := session.ServerError(err)
	if e == nil || table == "" {
		return err
	}
	from := afterTable(e.Where, table)
	if from < 0 {
		return err
	}
	entry, _, _ := strings.Cut(e.Where[from:], "\n")
	start := strings.IndexAny(entry, "0123456789")
	if start < 0 {
		return err
	}
	rest := strings.TrimLeft(entry[start:], "0123456789")
	end := len(entry) - len(rest)
	line, parseErr := strconv.ParseInt(entry[start:end], 10, 64)
	if parseErr != nil {
		return err
	}
	located := &LineError{Line: before + line, Err: err}
	if rest, ok := strings.CutPrefix(rest, ", "); ok {
		_, rest, _ = strings.Cut(rest, " ")
		column, _, _ := strings.Cut(rest, ": ")
		located.Column = strings.TrimRight(column, " \u00a0")
	}
	e.Where = e.Where[:from+start] + strconv.FormatInt(located.Line, 10) + e.Where[from+end:]
	return located
}

// afterTable finds COPY's entry in an error's context, below those of any
// triggers, and returns where the table's name ends in it, or -1.
func afterTable(where, table string) int {
	for _, opening := range [...]string{"COPY " + table + ",", table + "のCOPY", "COPY " + table} {
		if at := strings.Index("\n"+where, "\n"+opening); at >= 0 {
			return at + len(opening)
		}
	}
	return -1
}
