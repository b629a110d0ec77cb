package conn

import (
	"database/sql"
	"errors"

	"github.com/pqwire/pqwire/internal/connect/auth"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
)

// Error is an error that the server reported. Find it with [errors.As].
// It has every field that the server sent (Code, Message, Detail, Constraint and
// so on), and can show the place in the SQL: see [protocol.Error]. Package
// sqlstate names the codes.
type Error = protocol.Error

var (
	// ErrBusy means that another goroutine was inside a call on the connection.
	// Nothing was sent, and the other call is not disturbed.
	ErrBusy = session.ErrBusy

	// ErrClosed means that the session has ended, before the call or during it.
	// The error also wraps the reason.
	ErrClosed = session.ErrClosed

	// ErrOutcomeUnknown means that the connection was lost after a request had
	// been sent. The request, or the COMMIT, may or may not have taken effect.
	ErrOutcomeUnknown = session.ErrOutcomeUnknown

	// ErrProtocol means that the server sent something that the wire protocol
	// does not allow. The connection is closed.
	ErrProtocol = session.ErrProtocol

	// ErrNoPassword means that the server asked for a password and none was
	// configured: the moment at which psql would prompt for one.
	ErrNoPassword = auth.ErrNoPassword

	// ErrNoRows means that QueryRow's statement succeeded and returned no row.
	// It is the same value as database/sql's.
	ErrNoRows = sql.ErrNoRows

	// ErrTooManyRows means that [One] found a second row.
	ErrTooManyRows = errors.New("the statement returned more than one row")

	// ErrTxDone means that the transaction or savepoint has already ended, and
	// nothing was sent. It is the same value as database/sql's.
	ErrTxDone = sql.ErrTxDone

	// ErrTxRolledBack means that Commit rolled back instead, because a statement
	// in the transaction had failed.
	ErrTxRolledBack = query.ErrTxRolledBack

	// ErrReleased means that a [Held] connection was used after its Release.
	// Nothing was sent.
	ErrReleased = query.ErrReleased

	// ErrNotificationsLost takes the place of notifications that were dropped
	// because 16 MiB of them were waiting. The connection stays usable.
	ErrNotificationsLost = session.ErrNotificationsLost
)

// SafeToRetry reports whether err proves that the server ran no part of the
// request, so that sending it again cannot run it twice. It does not say that a
// retry will succeed, and a transaction that was open on a lost connection has
// to start over.
func SafeToRetry(err error) bool { return session.SafeToRetry(err) }
