package pgcopy

import (
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/internal/sqltext"
)

// A Table names a table and some of its columns. Every name is quoted, so it
// must be spelled as the catalog has it, and a dot is part of the name.
type Table struct {
	Schema  string // empty for the search path
	Name    string
	Columns []string // empty for all but the generated ones
}

func (t Table) sql() string {
	name := sqltext.QuoteIdentifier(t.Name)
	if t.Schema != "" {
		name = sqltext.QuoteIdentifier(t.Schema, t.Name)
	}
	if len(t.Columns) == 0 {
		return name
	}
	return name + " " + nameList(t.Columns)
}

func nameList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = sqltext.QuoteIdentifier(name)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

// A Format is a layout of COPY data.
type Format string

// The formats. The zero Format is Text.
const (
	Text   Format = "text"
	CSV    Format = "csv"
	Binary Format = "binary"
)

// A Statement builds the SQL for [From] and [To]. A field that is left zero
// keeps the server's default, and the server refuses those that do not go together.
type Statement struct {
	Table Table
	// Query, if not empty, is copied out in place of Table. It is SQL, and is
	// not quoted.
	Query string

	Format      Format
	Header      bool
	MatchHeader bool // the header must name the columns; version 15 and later
	Delimiter   rune
	Null        *string // the text that stands for NULL
	Default     *string // the text that stands for a column's default; version 16 and later
	Encoding    string

	// For CSV.
	Quote, Escape           rune
	ForceQuote              []string
	ForceQuoteAll           bool
	ForceNotNull, ForceNull []string

	Freeze       bool
	IgnoreErrors bool  // skip rows with a malformed value; version 17 and later
	RejectLimit  int64 // but no more than this many; version 18 and later
}

// FromStdin returns the SQL for [From].
func (s Statement) FromStdin() string { return s.sql("FROM STDIN") }

// ToStdout returns the SQL for [To].
func (s Statement) ToStdout() string { return s.sql("TO STDOUT") }

func (s *Statement) sql(direction string) string {
	source := s.Table.sql()
	if s.Query != "" {
		source = "(" + trimQuery(s.Query) + "\n)" // the query may end in a comment
	}
	sql := "COPY " + source + " " + direction
	if options := s.options(); len(options) > 0 {
		sql += " (" + strings.Join(options, ", ") + ")"
	}
	return sql
}

// trimQuery drops the semicolon that ends a query, and any comment behind that.
func trimQuery(query string) string {
	// Where a string ends can depend on standard_conforming_strings, which is not known here.
	if trimmed := sqltext.TrimEnd(query, false); trimmed == sqltext.TrimEnd(query, true) && strings.Contains(query[len(trimmed):], ";") {
		return trimmed
	}
	return strings.TrimRight(query, "; \t\r\n")
}

func (s *Statement) options() (options []string) {
	add := func(set bool, option string) {
		if set {
			options = append(options, option)
		}
	}
	quote := sqltext.QuoteLiteral
	add(s.Format != "", "FORMAT "+quote(string(s.Format)))
	add(s.Header && !s.MatchHeader, "HEADER")
	add(s.MatchHeader, "HEADER match")
	add(s.Delimiter != 0, "DELIMITER "+quote(string(s.Delimiter)))
	if s.Null != nil {
		add(true, "NULL "+quote(*s.Null))
	}
	if s.Default != nil {
		add(true, "DEFAULT "+quote(*s.Default))
	}
	add(s.Encoding != "", "ENCODING "+quote(s.Encoding))
	add(s.Quote != 0, "QUOTE "+quote(string(s.Quote)))
	add(s.Escape != 0, "ESCAPE "+quote(string(s.Escape)))
	add(len(s.ForceQuote) > 0 && !s.ForceQuoteAll, "FORCE_QUOTE "+nameList(s.ForceQuote))
	add(s.ForceQuoteAll, "FORCE_QUOTE *")
	add(len(s.ForceNotNull) > 0, "FORCE_NOT_NULL "+nameList(s.ForceNotNull))
	add(len(s.ForceNull) > 0, "FORCE_NULL "+nameList(s.ForceNull))
	add(s.Freeze, "FREEZE")
	add(s.IgnoreErrors, "ON_ERROR ignore")
	add(s.RejectLimit != 0, "REJECT_LIMIT "+strconv.FormatInt(s.RejectLimit, 10))
	return options
}
