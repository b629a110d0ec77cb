package conninfo

import (
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/internal/connect/keyword"
	"github.com/pqwire/pqwire/internal/connect/redact"
)

// masked returns a copy of o that is safe to print.
func (o Options) masked() Options {
	garbled := redact.Detected(o)
	out := make(Options, len(o))
	for key, value := range o {
		switch {
		case garbled && !keyword.IsLibpq(key):
			out[redact.Mask] = redact.Mask
		case value != "" && (namesSecret(key) || garbled && redact.Suspect(o, key)):
			out[key] = redact.Mask
		default:
			out[key] = value
		}
	}
	return out
}

// namesSecret reports whether key's value must be masked. That includes a misspelt
// keyword, which Options that were built in code can hold.
func namesSecret(key string) bool {
	if k, ok := keyword.Libpq[key]; ok {
		return k.Secret
	}
	return keyword.Libpq[suggest(key)].Secret
}

// show quotes key's value for an error message.
func (o Options) show(key string) string {
	if redact.Detected(o) || strings.Contains(o[key], "@") {
		return "(not shown: it may be part of a password)"
	}
	return strconv.Quote(o[key])
}
