// Package setting turns the text of connection options into typed values.
package setting

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Reader reads typed values from options and keeps the first error, so that a
// caller can read many and check once.
type Reader struct {
	Options map[string]string
	err     error
}

// Err returns the first error met.
func (r *Reader) Err() error { return r.err }

// Reject records that the value of key is not what want describes. It quotes
// the value, so it must not be used for secrets.
func (r *Reader) Reject(key, want string) {
	r.Fail(Invalid(key, r.Options[key], want))
}

// Fail records err, unless it is nil or an error is already recorded.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// Int reads a 32-bit integer as libpq does, with blanks allowed around it. It
// returns fallback for an absent or empty value.
func (r *Reader) Int(key string, fallback int) int {
	text := strings.TrimSpace(r.Options[key])
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		r.Reject(key, "an integer")
		return fallback
	}
	return int(n)
}

// Choice reads one of the given words, or "" if key is absent. An empty value
// is refused: an unset shell variable in sslmode=$MODE must not select the default.
func Choice[T ~string](r *Reader, key string, words ...T) T {
	text, ok := r.Options[key]
	if ok && !slices.Contains(words, T(text)) {
		r.Reject(key, list(words))
		return ""
	}
	return T(text)
}

// Check returns an error unless value is empty or one of words.
func Check[T ~string](key string, value T, words ...T) error {
	if value == "" || slices.Contains(words, value) {
		return nil
	}
	return Invalid(key, string(value), list(words))
}

// Invalid returns the error for a value that is not what want describes.
func Invalid(key, value, want string) error {
	// In "sslmode= password=x" the second pair is the value of the first, and
	// so is the rest of a URI whose "&" was mistyped.
	if strings.ContainsAny(value, "=@") {
		return fmt.Errorf("invalid %s value (not shown, as it seems to hold another setting): use %s", key, want)
	}
	return fmt.Errorf("invalid %s value %q: use %s", key, value, want)
}

func list[T ~string](words []T) string {
	var b strings.Builder
	for i, word := range words {
		switch {
		case i == 0:
		case i == len(words)-1:
			b.WriteString(" or ")
		default:
			b.WriteString(", ")
		}
		b.WriteString(string(word))
	}
	return b.String()
}
