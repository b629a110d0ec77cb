package sqltext

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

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
	// In an encoding such as SJIS a backslash can be the second byte of a character,
	// where doubling it would be wrong. Dollar quotes need no escapes.
	if strings.Contains(s, `\`) && !utf8.ValidString(s) {
		tag := "$q$"
		for n := 0; strings.Contains(s+"$", tag); n++ {
			tag = "$q" + strconv.Itoa(n) + "$"
		}
		return " " + tag + s + tag
	}
	s = strings.ReplaceAll(s, `'`, `''`)
	if !strings.Contains(s, `\`) {
		return `'` + s + `'`
	}
	// The space keeps the E from joining a word before it.
	return ` E'` + strings.ReplaceAll(s, `\`, `\\`) + `'`
}
