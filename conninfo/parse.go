package conninfo

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pqwire/pqwire/internal/connect/keyword"
)

// blanks are the bytes that C's isspace accepts.
const blanks = " \t\n\v\f\r"

const byteOrderMark = "\uFEFF"

// Parse returns what the keyword/value string or URI s itself sets, as libpq's
// PQconninfoParse does. It checks keys but not values, and reads neither files
// nor the environment.
//
// A key that libpq does not know is kept as a run-time parameter, unless it is a
// near miss of a keyword or cannot be the name of a setting. "database"
// is read as "dbname".
func Parse(s string) (Options, error) {
	o, err := parse(s)
	if err != nil {
		return nil, fmt.Errorf("invalid connection string: %w", err)
	}
	return o, nil
}

func parse(s string) (Options, error) {
	if strings.Contains(s, "\x00") {
		return nil, errors.New("it holds a zero byte")
	}
	if strings.HasPrefix(s, byteOrderMark) {
		return nil, errors.New("it starts with a byte order mark; remove it")
	}
	for _, scheme := range []string{"postgresql://", "postgres://"} {
		if rest, ok := strings.CutPrefix(s, scheme); ok {
			return parseURI(rest)
		}
	}
	if head, _, _ := strings.Cut(s, "="); strings.Contains(head, ":/") {
		return nil, errors.New(`a URI must start with exactly "postgresql://" or "postgres://"`)
	}
	return parsePairs(s)
}

// parsePairs reads the keyword/value form.
func parsePairs(s string) (Options, error) {
	o := Options{}
	// last is the latest of libpq's keywords. Words that follow a secret may be
	// the rest of it, so errors give their place and not their text.
	var last string
	for {
		s = strings.TrimLeft(s, blanks)
		if s == "" {
			return o, nil
		}
		end := strings.IndexAny(s, blanks+"=")
		if end < 0 {
			end = len(s)
		}
		key := s[:end]
		rest, ok := strings.CutPrefix(strings.TrimLeft(s[end:], blanks), "=")
		if !ok {
			return nil, fmt.Errorf(`a word%s is not followed by "="; write keyword=value, and put a value with spaces in single quotes`, after(last))
		}
		if keyword.IsLibpq(key) {
			last = key
		}
		var value string
		if value, s, ok = cutValue(strings.TrimLeft(rest, blanks)); !ok {
			return nil, fmt.Errorf(`a single quote%s is never closed; write a quote inside a value as \'`, after(last))
		}
		if err := o.store(key, value, keyword.Libpq[last].Secret); err != nil {
			return nil, err
		}
	}
}

func after(keyword string) string {
	if keyword == "" {
		return ""
	}
	return " after " + keyword + "="
}

// cutValue splits s after its first value. It fails if a quote is left open.
func cutValue(s string) (value, rest string, ok bool) {
	s, quoted := strings.CutPrefix(s, "'")
	ends := blanks
	if quoted {
		ends = "'"
	}
	value, rest, closed := cutEscaped(s, ends)
	return value, rest, closed || !quoted
}

// cutEscaped splits s around the first of the bytes in ends that has no
// backslash before it, and unescapes the first part.
func cutEscaped(s, ends string) (before, after string, found bool) {
	var text []byte
	for i := 0; i < len(s); i++ {
		if strings.IndexByte(ends, s[i]) >= 0 {
			return string(text), s[i+1:], true
		}
		if s[i] == '\\' {
			if i++; i == len(s) {
				break
			}
		}
		text = append(text, s[i])
	}
	return string(text), "", false
}

// store records one pair of a connection string. For hide, see checkKey.
func (o Options) store(key, value string, hide bool) error {
	if key == "requiressl" {
		o["sslmode"] = "prefer"
		if strings.HasPrefix(value, "1") {
			o["sslmode"] = "require"
		}
		return nil
	}
	key = canonical(key)
	if err := checkKey(key, hide); err != nil {
		return err
	}
	o.set(key, value)
	return nil
}

// canonical returns libpq's keyword for the synonym that lib/pq and pgx accept.
func canonical(key string) string {
	if key == "database" {
		return "dbname"
	}
	return key
}
