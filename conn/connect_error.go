package conn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/internal/session"
)

// ConnectError says why no connection could be made. [errors.Is] and [errors.As]
// look at every attempt, the last one first, so they find a server's [*Error]
// and the error of a context that ended.
type ConnectError struct {
	User     string
	Database string
	Attempts []ConnectAttempt // in the order tried

	// redact is nil unless a password may have spilled into other settings.
	redact func(string) string
}

// ConnectAttempt is one failed try.
type ConnectAttempt struct {
	Host    Host
	Address string // what was dialled; empty if the host could not be resolved
	Err     error
}

// Error lists each attempt and its cause.
func (e *ConnectError) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "cannot connect as %q to database %q:", e.User, e.Database)
	for _, attempt := range e.Attempts {
		if len(e.Attempts) > 1 {
			b.WriteString("\n\t")
		} else {
			b.WriteByte(' ')
		}
		switch host := attempt.Host.String(); {
		case attempt.Address == "" || attempt.Address == host:
			b.WriteString(host)
		case strings.HasPrefix(attempt.Address, attempt.Host.Name+"/"):
			b.WriteString(attempt.Address)
		default:
			fmt.Fprintf(&b, "%s (%s)", host, attempt.Address)
		}
		fmt.Fprintf(&b, ": %v", attempt.Err)
	}
	if e.redact != nil {
		return e.redact(b.String()) + ` (parts are masked in case they belong to a password: in a URI, write "/" and "@" in a password as %2F and %40)`
	}
	return b.String()
}

// GoString keeps the %#v verb from showing what Error masks.
func (e *ConnectError) GoString() string { return fmt.Sprintf("&conn.ConnectError{%q}", e.Error()) }

// MarshalText keeps encoders such as encoding/json from showing what Error masks.
func (e *ConnectError) MarshalText() ([]byte, error) { return []byte(e.Error()), nil }

// Unwrap returns the attempts' errors, the last one first, each marked as
// [SafeToRetry].
func (e *ConnectError) Unwrap() []error {
	errs := make([]error, 0, len(e.Attempts))
	for _, attempt := range slices.Backward(e.Attempts) {
		errs = append(errs, session.NotRun(attempt.Err))
	}
	return errs
}
