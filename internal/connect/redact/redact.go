// Package redact keeps a password out of messages when a slip in a connection
// string has put pieces of it into other options.
//
// An unescaped "/" or "@" in a URI's password is no syntax error: libpq reads
// postgres://alice:pa/ss@db as host "alice", port "pa" and database "ss@db".
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/internal/connect/keyword"
)

// Mask stands for a secret.
const Mask = "xxxxx"

// embeddedSecret matches a secret that a slip has made part of another value,
// as in "user= password=x", "host=a;password=x" or "dbname=postgres://u:x@h".
var embeddedSecret = regexp.MustCompile(`(?i)(password|pwd|scram_(client|server)_key|client_secret)\s*=|://[^/]*:.*@`)

// Detected reports whether a password may have spilled into other options.
func Detected(o map[string]string) bool {
	for key, value := range o {
		if showsSpill(key, value) {
			return true
		}
	}
	return false
}

// showsSpill reports whether a value holds a secret's keyword, or the "@" that
// was meant to end a URI's password.
func showsSpill(key, value string) bool {
	switch {
	case key == "password":
		// postgres://db:5432?password=p@ss has the password "5432?password=p".
		return strings.Contains(value, "?") && embeddedSecret.MatchString(value)
	case keyword.Libpq[key].Secret:
		return false
	case embeddedSecret.MatchString(value):
		return true
	case key == "host":
		return strings.LastIndexByte(value, '@') > 0 // a leading one marks an abstract socket
	case key == "port":
		// Without its "@host", postgres://alice:secret has the port "secret".
		return strings.Trim(value, "0123456789,+- \t\n\v\f\r") != ""
	case key == "dbname" || !keyword.IsLibpq(key):
		return strings.Contains(value, "@")
	default:
		return false
	}
}

// Suspect reports whether key's value could be a piece of a password, given
// that a spill was detected.
func Suspect(o map[string]string, key string) bool {
	switch key {
	case "host", "port", "dbname":
		return true
	default:
		return !keyword.IsLibpq(key) || showsSpill(key, o[key])
	}
}

// Redact returns message without the pieces of a password that may have spilled
// into other options. Use it on text that can echo a host, port, database or
// parameter, such as a dial error or a server's refusal.
func Redact(o map[string]string, message string) string {
	if !Detected(o) {
		return message
	}
	var pieces []string
	for key, value := range o {
		if !Suspect(o, key) {
			continue
		}
		if !keyword.IsLibpq(key) {
			pieces = append(pieces, key)
		}
		// Word by word, because messages split, quote and truncate values.
		pieces = append(pieces, value, value[:min(len(value), maxNameLength)])
		pieces = append(pieces, strings.FieldsFunc(value, func(r rune) bool { return r < 0x80 && !isWordByte(byte(r)) })...)
	}
	slices.SortFunc(pieces, func(a, b string) int { return cmp.Compare(len(b), len(a)) })

	var out strings.Builder
	for at := 0; at < len(message); {
		i := slices.IndexFunc(pieces, func(piece string) bool { return standsAt(message, at, piece) })
		if i < 0 {
			out.WriteByte(message[at])
			at++
			continue
		}
		out.WriteString(Mask)
		at += len(pieces[i])
	}
	return out.String()
}

// maxNameLength is where the server cuts off the name of a user or database.
const maxNameLength = 63

// standsAt reports whether piece is in text at the offset, other than as part of
// a longer word. Masking the "ss" of "address" would give the piece away.
func standsAt(text string, at int, piece string) bool {
	if piece == "" || !strings.HasPrefix(text[at:], piece) {
		return false
	}
	joined := func(i int) bool { return i > 0 && i < len(text) && isWordByte(text[i-1]) && isWordByte(text[i]) }
	return !joined(at) && !joined(at+len(piece))
}

func isWordByte(c byte) bool {
	return c >= 0x80 || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}
