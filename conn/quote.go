package conn

import "github.com/pqwire/pqwire/internal/sqltext"

// QuoteIdentifier quotes a name for use in SQL. Several parts are joined with
// dots, as in QuoteIdentifier(schema, table). A zero byte is kept, and makes the
// statement fail.
func QuoteIdentifier(parts ...string) string { return sqltext.QuoteIdentifier(parts...) }

// QuoteLiteral quotes a string for the places in SQL that take no parameters.
// It reads the same whatever standard_conforming_strings is.
func QuoteLiteral(s string) string { return sqltext.QuoteLiteral(s) }
