package pq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/connect/account"
	"github.com/pqwire/pqwire/internal/connect/transport"
	"github.com/pqwire/pqwire/internal/sqldriver"
	"github.com/pqwire/pqwire/pq/pqerror"
)

// These errors have lib/pq's text, which applications match.
var (
	// ErrInFailedTransaction means that Commit rolled back instead, because a
	// statement had failed. It wraps [conn.ErrTxRolledBack].
	ErrInFailedTransaction error = &reworded{"pq: could not complete operation in a failed transaction", conn.ErrTxRolledBack}

	// ErrSSLNotSupported means that sslmode demands TLS and the server has none.
	ErrSSLNotSupported = errors.New("pq: SSL is not enabled on the server")

	// ErrCouldNotDetectUsername means that no user is set and the operating
	// system's is unknown.
	ErrCouldNotDetectUsername = errors.New("pq: could not detect default username; please provide one explicitly")

	// ErrSSLKeyHasWorldPermissions means that others can read the sslkey file.
	ErrSSLKeyHasWorldPermissions = errors.New("pq: private key has world access; permissions should be u=rw,g=r (0640) if owned by root, or u=rw (0600), or less")

	// ErrSSLKeyUnknownOwnership is never returned: a key whose owner is unknown is
	// held to the stricter mode, 0600.
	ErrSSLKeyUnknownOwnership = errors.New("pq: could not get owner information for private key, may not be properly protected")

	// ErrNotSupported means that Query was called on a prepared COPY.
	ErrNotSupported = errors.New("pq: unsupported command")
)

// reworded is an error with another text.
type reworded struct {
	text  string
	cause error
}

func (e *reworded) Error() string { return e.text }
func (e *reworded) Unwrap() error { return e.cause }

// translate puts lib/pq's errors outermost, since applications find them with
// type assertions and ==.
func translate(err error) error {
	var server *conn.Error
	switch {
	case As(err) != nil:
		return err
	case errors.Is(err, conn.ErrTxRolledBack):
		return ErrInFailedTransaction
	case errors.Is(err, sqldriver.ErrCopyOutsideTx):
		return fmt.Errorf("pq: %w", err)
	case errors.Is(err, sqldriver.ErrCopyQuery):
		return ErrNotSupported
	case errors.As(err, &server):
		e := newError(&server.Diagnostics)
		e.query, e.cause = server.SQL, err
		return e
	}
	return err
}

func newError(d *conn.Notice) *Error {
	number := func(n int, field byte) string {
		if n == 0 {
			return d.Unknown[field]
		}
		return strconv.Itoa(n)
	}
	return &Error{
		Severity:         d.Severity,
		Code:             pqerror.Code(d.Code),
		Message:          d.Message,
		Detail:           d.Detail,
		Hint:             d.Hint,
		Position:         number(d.Position, 'P'),
		InternalPosition: number(d.InternalPosition, 'p'),
		InternalQuery:    d.InternalQuery,
		Where:            d.Where,
		Schema:           d.Schema,
		Table:            d.Table,
		Column:           d.Column,
		DataTypeName:     d.DataType,
		Constraint:       d.Constraint,
		File:             d.File,
		Line:             number(d.Line, 'L'),
		Routine:          d.Routine,
	}
}

// translateConnect returns the bare cause of a failed login. With several hosts
// the text lists them all, and the cause is found with errors.Is or As.
func translateConnect(ctx context.Context, err error) error {
	var failure *conn.ConnectError
	if !errors.As(err, &failure) || len(failure.Attempts) == 0 {
		return translateConfig(err)
	}
	last := failure.Attempts[len(failure.Attempts)-1]
	cause := translate(err)
	var dial *net.OpError
	switch {
	case As(cause) != nil, ctx.Err() != nil:
	case errors.Is(last.Err, transport.ErrNoTLS):
		cause = ErrSSLNotSupported
	case errors.Is(last.Err, transport.ErrKeyExposed):
		cause = ErrSSLKeyHasWorldPermissions
	case errors.As(last.Err, &dial) && dial.Op == "dial":
		cause = dial
	}
	if slices.ContainsFunc(failure.Attempts, func(a conn.ConnectAttempt) bool { return a.Host != last.Host }) {
		return &reworded{"pq: " + err.Error(), errors.Join(cause, err)}
	}
	return cause
}

func translateConfig(err error) error {
	if errors.Is(err, account.ErrUnknown) {
		return ErrCouldNotDetectUsername
	}
	return fmt.Errorf("pq: %w", err)
}
