package types

import (
	"strings"
	"unicode/utf8"

	"github.com/pqwire/pqwire/internal/literal"
)

// Settings holds the session settings that affect values, and converts values
// under them. It is immutable and safe for concurrent use. Start with
// [NewSettings].
type Settings struct {
	reported
	charset   literal.Charset
	utf8      bool      // the client encoding is UTF8, so other bytes need not be sent to be refused
	verbatim  bool      // the server stores UTF-8 without conversion
	described bool      // the catalog has the present shapes of the value being decoded
	unsettled *Settings // the receiver itself if it is unsettled
}

// reported is the comparable part of Settings. The server does not report
// bytea_output, but each of its forms can be told by its shape.
type reported struct {
	registry       *Registry
	clientEncoding string
	serverEncoding string
	zone           *zone
	dateStyle      dateStyle
	dayFirst       bool
	plainIntervals bool // IntervalStyle is known to be the default
}

type dateStyle uint8

const (
	styleISO dateStyle = iota
	styleSQL
	stylePostgres
	styleGerman
)

// detached serves the Scan and Value methods, which have no session to ask.
var detached = NewSettings(nil).With("client_encoding", "").Unsettled()

// NewSettings returns the settings of a session with UTF8, ISO dates and UTC.
// The registry may be nil.
func NewSettings(r *Registry) *Settings {
	return reported{registry: r, clientEncoding: "UTF8", serverEncoding: "UTF8", zone: utcZone}.settings()
}

func (r reported) settings() *Settings {
	unconverted := r.serverEncoding == "UTF8" || r.serverEncoding == "SQL_ASCII"
	isUTF8 := r.clientEncoding == "UTF8"
	pair := new([2]Settings)
	pair[0] = Settings{
		reported:  r,
		charset:   literal.CharsetOf(r.clientEncoding),
		utf8:      isUTF8,
		verbatim:  unconverted && (isUTF8 || r.clientEncoding == "SQL_ASCII"),
		unsettled: &pair[1],
	}
	pair[1] = pair[0]
	return &pair[0]
}

// With returns the settings after the server has reported a parameter, or the
// receiver if that changes nothing. Under a client_encoding other than UTF8,
// even an unknown one, it is left to the server to judge the bytes of text.
func (s *Settings) With(name, value string) *Settings {
	r := s.reported
	switch name {
	case "client_encoding":
		r.clientEncoding = encodingName(value)
	case "server_encoding":
		r.serverEncoding = encodingName(value)
	case "TimeZone":
		r.zone = loadZone(value)
	case "IntervalStyle":
		r.plainIntervals = value == "postgres"
	case "DateStyle":
		style, _, _ := strings.Cut(value, ",")
		r.dateStyle = dateStyles[style]
		r.dayFirst = strings.Contains(value, "DMY")
	}
	if r == s.reported {
		return s
	}
	if s.isUnsettled() {
		return r.settings().unsettled
	}
	return r.settings()
}

var dateStyles = map[string]dateStyle{"SQL": styleSQL, "Postgres": stylePostgres, "German": styleGerman}

// encodingName undoes the aliases that the server or a pooler may echo.
func encodingName(name string) string {
	switch name = strings.ToUpper(name); name {
	case "UTF8", "UTF-8", "UNICODE":
		return "UTF8"
	}
	return strings.Clone(name)
}

// Unsettled returns the settings for a request that may itself change them:
// the server reports a change only after the rows. Text that another DateStyle
// or TimeZone would give another meaning is then refused.
func (s *Settings) Unsettled() *Settings { return s.unsettled }

func (s *Settings) isUnsettled() bool { return s.unsettled == s }

// CheckText returns an error if the client encoding is UTF8 and text, such as a
// statement's SQL, is not.
func (s *Settings) CheckText(text string) error {
	if s.utf8 && !utf8.ValidString(text) {
		return errNotUTF8
	}
	return nil
}

// The bytes that must not be part of a longer character where text is handled a
// byte at a time.
const (
	escapeMarks  = `\`
	literalMarks = `\{}[]`
	copyMarks    = "\\{}[]|^~`@_:;<=>?" // any may be a delimiter, quote or escape
)

// checkEscapable guards text that is about to be escaped. Under UTF8, checkSent
// refuses the same text with the better reason.
func (s *Settings) checkEscapable(text []byte, marks string) error {
	if s.utf8 {
		return nil
	}
	return s.charset.Check(text, marks)
}

func isASCII(text []byte) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
