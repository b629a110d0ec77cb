package conninfo

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const mask = "xxxxx"

// embeddedSecret matches a secret that a slip has made part of another value,
// as in "user= password=x", "host=a;password=x" or "dbname=postgres://u:x@h".
var embeddedSecret = regexp.MustCompile(`(?i)(password|pwd|scram_(client|server)_key|client_secret)\s*=|://[^/]*:.*@`)

// Garbled reports whether a password may have spilled into other options.
//
// An unescaped "/" or "@" in a URI's password is no syntax error. libpq reads
// postgres://alice:pa/ss@db as host "alice", port "pa" and database "ss@db", and
// so does [Parse]. When Garbled is true, printed Options mask every value that
// could be such a piece, and messages from elsewhere need [Options.Redact].
func (o Options) Garbled() bool {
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
	case keywords[key].secret:
		return false
	case embeddedSecret.MatchString(value):
		return true
	case key == "host":
		return strings.LastIndexByte(value, '@') > 0 // a leading one marks an abstract socket
	case key == "port":
		// Without its "@host", postgres://alice:secret has the port "secret".
		return strings.Trim(value, "0123456789,+-"+blanks) != ""
	case key == "dbname" || !IsKeyword(key):
		return strings.Contains(value, "@")
	default:
		return false
	}
}

// suspect reports whether key's value could be a piece of a password, given
// that the options are garbled.
func (o Options) suspect(key string) bool {
	switch key {
	case "host", "port", "dbname":
		return true
	default:
		return !IsKeyword(key) || showsSpill(key, o[key])
	}
}

// Redact returns message without the pieces of a password that may have spilled
// into other options; see [Options.Garbled]. Use it on text that can echo a
// host, port, database or parameter, such as a dial error or a server's refusal.
// If the options are not garbled, message is returned as it is.
func (o Options) Redact(message string) string {
	if !o.Garbled() {
		return message
	}
	var pieces []string
	for key, value := range o {
		if !o.suspect(key) {
			continue
		}
		if !IsKeyword(key) {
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
		out.WriteString(mask)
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

// masked returns a copy of o that is safe to print.
func (o Options) masked() Options {
	garbled := o.Garbled()
	out := make(Options, len(o))
	for key, value := range o {
		switch {
		case garbled && !IsKeyword(key):
			out[mask] = mask
		case value != "" && (namesSecret(key) || garbled && o.suspect(key)):
			out[key] = mask
		default:
			out[key] = value
		}
	}
	return out
}

// namesSecret also covers a misspelt keyword in Options that were built in code.
func namesSecret(key string) bool {
	if k, ok := keywords[key]; ok {
		return k.secret
	}
	return keywords[suggest(key)].secret
}

// show quotes key's value for an error message.
func (o Options) show(key string) string {
	if o.Garbled() || strings.Contains(o[key], "@") {
		return "(not shown: it may be part of a password)"
	}
	return strconv.Quote(o[key])
}
