package types

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Settings holds the session settings that affect values, and converts values
// under them. It is immutable and safe for concurrent use. Start with
// [NewSettings].
type Settings struct {
	reported
	utf8      bool      // text on the wire is UTF-8
	verbatim  bool      // and the server stores it without conversion
	unsettled *Settings // the receiver itself if it is unsettled
}

// reported is the comparable part of Settings. IntervalStyle and bytea_output
// are not in it, because each of their forms can be told by its shape.
type reported struct {
	registry       *Registry
	clientEncoding string
	serverEncoding string
	zone           *zone
	dateStyle      dateStyle
	dayFirst       bool
	roundedFloats  bool
}

type dateStyle uint8

const (
	styleISO dateStyle = iota
	styleSQL
	stylePostgres
	styleGerman
)

// detached serves the Scan and Value methods, which have no session to ask.
var detached = NewSettings(nil).Unsettled()

// NewSettings returns the settings of a session with UTF8, ISO dates and UTC.
// The registry may be nil.
func NewSettings(r *Registry) *Settings {
	return reported{registry: r, clientEncoding: "UTF8", serverEncoding: "UTF8", zone: utcZone}.settings()
}

func (r reported) settings() *Settings {
	unconverted := r.serverEncoding == "UTF8" || r.serverEncoding == "SQL_ASCII"
	isUTF8 := r.clientEncoding == "UTF8" || (r.clientEncoding == "SQL_ASCII" && unconverted)
	pair := new([2]Settings)
	pair[0] = Settings{reported: r, utf8: isUTF8, verbatim: isUTF8 && unconverted, unsettled: &pair[1]}
	pair[1] = pair[0]
	return &pair[0]
}

// With returns the settings after the server has reported a parameter, or the
// receiver if that changes nothing. It also takes extra_float_digits, which
// the server does not report.
func (s *Settings) With(name, value string) *Settings {
	r := s.reported
	switch name {
	case "client_encoding":
		r.clientEncoding = encodingName(value)
	case "server_encoding":
		r.serverEncoding = encodingName(value)
	case "TimeZone":
		r.zone = loadZone(value)
	case "DateStyle":
		style, _, _ := strings.Cut(value, ",")
		r.dateStyle = dateStyles[style]
		r.dayFirst = strings.Contains(value, "DMY")
	case "extra_float_digits":
		digits, err := strconv.Atoi(value)
		r.roundedFloats = err != nil || digits < 1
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

// CheckText returns an error if the client encoding cannot carry text, such as
// a statement's SQL.
func (s *Settings) CheckText(text string) error {
	if s.utf8 {
		if !utf8.ValidString(text) {
			return errNotUTF8
		}
		return nil
	}
	if !isASCII(text) {
		return s.encodingError()
	}
	return nil
}

// checkReceived reports whether text from the server means the same in Go.
func (s *Settings) checkReceived(text []byte) error {
	if s.utf8 {
		if utf8.Valid(text) {
			return nil
		}
		return errReceivedEncoding
	}
	if !isASCII(text) {
		return s.encodingError()
	}
	return nil
}

var (
	errReceivedEncoding = errors.New("the text is not valid UTF-8; keep client_encoding at UTF8, or cast the value to bytea")
	errFloatDigits      = errors.New("the server rounds floats while extra_float_digits is below 1; set it to 1 or more")
)

func (s *Settings) encodingError() error {
	return fmt.Errorf("the text is not ASCII and client_encoding is %s; set it to UTF8", s.clientEncoding)
}

func isASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
