package session

import (
	"errors"
	"slices"

	"github.com/pqwire/pqwire/protocol"
)

// Error is an error that the server reported.
type Error = protocol.Error

// A Notice is a warning or remark from the server.
type Notice = protocol.Diagnostics

// ParseError decodes the body of an ErrorResponse. The result is an *Error, or
// wraps ErrProtocol if the body is malformed.
func ParseError(body []byte) error {
	var m protocol.ErrorResponse
	// H2 leaves out the zero that ends the list of fields.
	if err := m.Decode(body); err != nil && (m.Decode(append(slices.Clip(body), 0)) != nil || m.Message == "") {
		return violation("%w", err)
	}
	return &Error{Diagnostics: m.Diagnostics}
}

// ServerError returns the server's error inside err, or nil.
func ServerError(err error) *Error {
	var e *Error
	errors.As(err, &e)
	return e
}

func endsSession(e *Error) bool { return e.Severity == "FATAL" || e.Severity == "PANIC" }

// evicts reports whether the server ended the session for a reason that has
// nothing to do with the request: an administrator, or an idle timeout.
func evicts(e *Error) bool {
	return e.Code == "57P01" || e.Code == "57P05" || e.Code == "25P03"
}

const codeQueryCanceled = "57014"
