package sqltext

import (
	"regexp"
	"strings"
)

// passwordClause matches the PASSWORD of CREATE ROLE or ALTER ROLE, and all after it.
var passwordClause = regexp.MustCompile(`(?is)(password\s*(?:e|u&)?(?:'|\$\w*\$)).*`)

// MaskPassword cuts text off, for a log, where it starts to spell out a role's password.
func MaskPassword(text string) string {
	if !strings.Contains(strings.ToLower(text), "password") { // the pattern is slow
		return text
	}
	return passwordClause.ReplaceAllString(text, "${1}xxxxx")
}
