package pq

import (
	"bytes"
	"strings"

	"github.com/pqwire/pqwire/internal/sqltext"
)

// QuoteIdentifier returns name in double quotes, for use in SQL as the name of a
// table, a column or the like. A zero byte ends the name.
func QuoteIdentifier(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return sqltext.QuoteIdentifier(name)
}

// BufferQuoteIdentifier appends [QuoteIdentifier] of name to buffer.
func BufferQuoteIdentifier(name string, buffer *bytes.Buffer) {
	buffer.WriteString(QuoteIdentifier(name))
}

// QuoteLiteral returns a string constant for statements that take no parameters.
// It reads the same whatever standard_conforming_strings is.
func QuoteLiteral(literal string) string { return sqltext.QuoteLiteral(literal) }

// CopyIn returns a COPY FROM STDIN statement for the columns of a table, or for
// all of them if none is named. Prepare it in a transaction, call Exec with each
// row, and then once with no arguments.
func CopyIn(table string, columns ...string) string {
	return copyInto(QuoteIdentifier(table), columns)
}

// CopyInSchema is like [CopyIn], for a table in the given schema.
func CopyInSchema(schema, table string, columns ...string) string {
	return copyInto(QuoteIdentifier(schema)+"."+QuoteIdentifier(table), columns)
}

func copyInto(target string, columns []string) string {
	if len(columns) > 0 {
		quoted := make([]string, len(columns))
		for i, column := range columns {
			quoted[i] = QuoteIdentifier(column)
		}
		target += " (" + strings.Join(quoted, ", ") + ")"
	}
	return "COPY " + target + " FROM STDIN"
}
