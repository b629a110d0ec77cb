package sqltext

import "strings"

// QuoteIdentifier quotes each part of a name and joins them with dots.
func QuoteIdentifier(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// QuoteLiteral quotes s so that it reads the same whatever
// standard_conforming_strings is.
func QuoteLiteral(s string) string {
	s = strings.ReplaceAll(s, `'`, `''`)
	if !strings.Contains(s, `\`) {
		return `'` + s + `'`
	}
	// The space keeps the E from joining a word before it.
	return ` E'` + strings.ReplaceAll(s, `\`, `\\`) + `'`
}
