package auth

import (
	"strings"
	"unicode/utf8"

	"github.com/xdg-go/stringprep"
)

// saslPrep prepares a password as PostgreSQL does, which is not quite RFC 4013:
// it looks for prohibited characters before normalising rather than after, and
// uses a password that fails just as it is.
func saslPrep(password string) string {
	if !utf8.ValidString(password) {
		return password
	}
	mapped := strings.Map(func(r rune) rune {
		if stringprep.TableC1_2.Contains(r) {
			return ' '
		}
		// RFC 3454 lists U+1806 in table B.1; not every copy of the table does.
		if _, vanishes := stringprep.TableB1.Map(r); vanishes || r == '\u1806' {
			return -1
		}
		return r
	}, password)
	checks := stringprep.Profile{Prohibits: stringprep.SASLprep.Prohibits, CheckBiDi: true}
	if _, err := checks.Prepare(mapped); err != nil || mapped == "" {
		return password
	}
	normalised, err := stringprep.Profile{Normalize: true}.Prepare(mapped)
	if err != nil {
		return password
	}
	return normalised
}
