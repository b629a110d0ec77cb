package conninfo

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/internal/connect/keyword"
)

// Options holds connection settings by key: libpq's keywords, the driver's own
// settings and run-time parameters. A key that is present with an empty value
// is set, and hides the service file and the environment.
//
// Packages fmt, log/slog and encoding/json print Options with secrets masked.
type Options map[string]string

// Encode returns the options as a keyword/value string that [Parse] reads back,
// sorted by key. Unlike [Options.String], the result includes the secrets.
func (o Options) Encode() string {
	pairs := make([]string, 0, len(o))
	for _, key := range o.sortedKeys() {
		pairs = append(pairs, key+"="+quoteValue(o[key]))
	}
	return strings.Join(pairs, " ")
}

// String returns the options as a keyword/value string with secrets masked.
func (o Options) String() string {
	return o.masked().Encode()
}

// Format implements [fmt.Formatter], so that no verb prints a secret.
func (o Options) Format(f fmt.State, verb rune) {
	if verb == 'v' && f.Flag('#') {
		literal := fmt.Sprintf("%#v", map[string]string(o.masked()))
		_, _ = fmt.Fprint(f, "conninfo.Options", strings.TrimPrefix(literal, "map[string]string"))
		return
	}
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), o.String())
}

// LogValue implements [slog.LogValuer]: a group of the options, secrets masked.
func (o Options) LogValue() slog.Value {
	masked := o.masked()
	attrs := make([]slog.Attr, 0, len(masked))
	for _, key := range masked.sortedKeys() {
		attrs = append(attrs, slog.String(key, masked[key]))
	}
	return slog.GroupValue(attrs...)
}

// MarshalJSON implements [json.Marshaler]: an object of the options, secrets
// masked. To store options, use [Options.Encode].
func (o Options) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string(o.masked()))
}

func (o Options) sortedKeys() []string {
	return slices.Sorted(maps.Keys(o))
}

// spelling returns the key under which o holds the setting called key. The
// server ignores case in the names of run-time parameters, so TimeZone and
// timezone are one setting.
func (o Options) spelling(key string) (string, bool) {
	if _, ok := o[key]; ok || keyword.IsLibpq(key) {
		return key, ok
	}
	for other := range o {
		if equalFoldASCII(other, key) {
			return other, true
		}
	}
	return key, false
}

// set stores a value in place of any earlier one.
func (o Options) set(key, value string) {
	if earlier, ok := o.spelling(key); ok {
		delete(o, earlier)
	}
	o[key] = value
}

// setDefault stores a value unless the setting already has one.
func (o Options) setDefault(key, value string) {
	if _, ok := o.spelling(key); !ok {
		o[key] = value
	}
}

// equalFoldASCII compares as the server does, which folds only A to Z.
func equalFoldASCII(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		lower := a[i] | 0x20
		if a[i] != b[i] && (lower != b[i]|0x20 || lower < 'a' || lower > 'z') {
			return false
		}
	}
	return true
}

var valueEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func quoteValue(value string) string {
	if value != "" && !strings.ContainsAny(value, blanks+`\'`) {
		return value
	}
	return "'" + valueEscaper.Replace(value) + "'"
}
