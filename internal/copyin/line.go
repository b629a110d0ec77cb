package copyin

import (
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/internal/session"
)

// A WrapError makes the error for a line of a COPY's input, counted from 1 over the
// whole load. column is empty if the error is about the line as a whole.
type WrapError func(line int64, column string, err error) error

// Locate passes a server's error through wrapError if its context names a line of a
// COPY into table. That line is moved on by before, in the context too.
//
// The context reads `COPY t, line 3, column c: "value"`. It may be translated,
// so only its punctuation is relied on.
func Locate(err error, table string, before int64, wrapError WrapError) error {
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
	line += before
	var column string
	if rest, ok := strings.CutPrefix(rest, ", "); ok {
		_, rest, _ = strings.Cut(rest, " ")
		column, _, _ = strings.Cut(rest, ": ")
		column = strings.TrimRight(column, " \u00a0")
	}
	e.Where = e.Where[:from+start] + strconv.FormatInt(line, 10) + e.Where[from+end:]
	return wrapError(line, column, err)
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
