package conninfo

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/pqwire/pqwire/internal/connect/keyword"
)

// knownKeys is sorted, so that ties between suggestions always fall the same way.
var knownKeys = slices.Sorted(slices.Values(slices.AppendSeq(slices.Concat(keyword.Driver, keyword.Pool), maps.Keys(keyword.Libpq))))

// lookalikes are the server's settings that are spelt almost like a keyword.
var lookalikes = []string{"ssl_crl_dir", "wal_compression"}

// slips maps the words of other clients, in squashed form, to libpq's.
var slips = map[string]string{
	"appname":           "application_name",
	"connectiontimeout": "connect_timeout",
	"database":          "dbname",
	"databasename":      "dbname",
	"db":                "dbname",
	"hostname":          "host",
	"pass":              "password",
	"passwd":            "password",
	"pwd":               "password",
	"requiressl":        "sslmode",
	"server":            "host",
	"ssl":               "sslmode",
	"sslca":             "sslrootcert",
	"timeout":           "connect_timeout",
	"tls":               "sslmode",
	"tlsmode":           "sslmode",
	"uid":               "user",
	"userid":            "user",
	"username":          "user",
	"usessl":            "sslmode",
}

// checkKey refuses a key that is neither known nor plausible as a run-time
// parameter. With hide set, the key may be a piece of a password and the error
// leaves it out.
func checkKey(key string, hide bool) error {
	if keyword.IsLibpq(key) || slices.Contains(keyword.Driver, key) || keyword.IsPool(key) {
		return nil
	}
	if meant := suggest(key); meant != "" {
		if hide {
			return fmt.Errorf("unknown keyword (not shown: it may be part of a password); did you mean %q?", meant)
		}
		return fmt.Errorf("unknown keyword %q; did you mean %q?", key, meant)
	}
	// These errors do not quote the key, which is often a whole mistyped URI with
	// its password.
	switch {
	case isSettingName(key):
		return nil
	case key == "":
		return errors.New(`"=" has no keyword before it`)
	default:
		return errors.New("a keyword holds characters that no setting's name can have; remove any quotes, backslashes or invisible characters around it")
	}
}

// isSettingName reports whether the server could have a setting called name:
// an ASCII identifier, or for a custom setting, identifiers joined by dots.
func isSettingName(name string) bool {
	custom := strings.Contains(name, ".")
	for part := range strings.SplitSeq(name, ".") {
		if part == "" {
			return false
		}
		for i, r := range part {
			switch {
			case r > unicode.MaxASCII && !custom:
				return false
			case r == '_' || unicode.IsLetter(r):
			case i > 0 && (r == '$' || unicode.IsDigit(r) || unicode.IsMark(r)):
			default:
				return false
			}
		}
	}
	return true
}

var separators = strings.NewReplacer("_", "", "-", "")

// squash lowers the case and removes separators, which people often misremember.
func squash(key string) string {
	return separators.Replace(strings.ToLower(key))
}

// suggest returns the known key that key is a near miss of, or "".
func suggest(key string) string {
	if strings.Contains(key, ".") || slices.Contains(lookalikes, strings.ToLower(key)) {
		return ""
	}
	// Only plain words qualify, since the key is quoted back to the user.
	if !isSettingName(strings.ReplaceAll(key, "-", "_")) {
		return ""
	}
	word := squash(key)
	if meant, ok := slips[word]; ok {
		return meant
	}
	best, bestDistance := "", 3
	for _, known := range knownKeys {
		if env := keyword.Libpq[known].Env; env != "" && word == squash(env) {
			return known
		}
		target := squash(known)
		allowed := 1
		if len(target) >= 7 {
			allowed = 2
		}
		if len(word) > len(target)+allowed {
			continue
		}
		if d := editDistance(word, target); d <= allowed && d < bestDistance {
			best, bestDistance = known, d
		}
	}
	return best
}

// editDistance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b.
func editDistance(a, b string) int {
	width := len(b) + 1
	d := make([]int, (len(a)+1)*width)
	for i := range len(a) + 1 {
		for j := range width {
			at := i*width + j
			if i == 0 || j == 0 {
				d[at] = i + j
				continue
			}
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			d[at] = min(d[at-width]+1, d[at-1]+1, d[at-width-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[at] = min(d[at], d[at-2*width-2]+1)
			}
		}
	}
	return d[len(d)-1]
}
