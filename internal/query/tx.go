package query

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/state"
	"github.com/pqwire/pqwire/tracing"
)

// ErrTxRolledBack is a commit that had to be a rollback.
var ErrTxRolledBack = errors.New("commit failed: the transaction was rolled back because of an earlier error")

var errTxEnded = fmt.Errorf("%w, by a statement that was run inside it", sql.ErrTxDone)

// A Tx is a transaction, or a savepoint in one. It is the session.Permit of its
// statements, so none of them can start once Commit or Rollback has.
type Tx struct {
	c    *Conn
	done atomic.Bool // Commit or Rollback has taken on ending it

	// For a transaction.
	beginSQL    string
	untraced    bool        // it is part of an operation that the tracer knows of
	held        atomic.Bool // BEGIN waits to travel with the first statement
	beginFailed atomic.Bool
	endsBefore  atomic.Uint64 // the state's TxEnds when it began

	// For a transaction of a pool's.
	onEnd  func()
	handle Conn // what Conn returns

	// For a savepoint.
	savepoint Savepoint
	scope     *state.Scope
}

// Conn returns the transaction's connection.
func (tx *Tx) Conn() *Conn {
	if tx.onEnd != nil {
		return &tx.handle
	}
	return tx.c
}

// OnEnd has release called once Commit or Rollback has ended the transaction. The
// connection is then somebody else's, so the handle that Conn returns ends too.
func (tx *Tx) OnEnd(release func()) {
	tx.onEnd, tx.handle = release, Conn{connection: tx.c.connection, permit: (*untilDone)(tx)}
}

// untilDone is the permit of a pooled transaction's handle.
type untilDone Tx

func (tx *untilDone) Err() error {
	if tx.done.Load() {
		return sql.ErrTxDone
	}
	return nil
}

// whileOpen is the permit of Commit and Rollback: the server still has the
// transaction or the savepoint.
type whileOpen Tx

func (tx *whileOpen) Err() error {
	c := tx.c
	switch {
	case c.expired() != nil, tx.scope != nil && tx.scope.Gone():
		return sql.ErrTxDone
	case tx.scope == nil && (c.tx.Load() != (*Tx)(tx) || c.Status() == session.StatusIdle):
		return errTxEnded
	}
	return nil
}

// Err is nil while statements can run in the transaction.
func (tx *Tx) Err() error {
	if tx.done.Load() {
		return sql.ErrTxDone
	}
	return (*whileOpen)(tx).Err()
}

// EndedInside reports whether a statement has ended the transaction, if only to
// begin another, as COMMIT AND CHAIN does.
func (tx *Tx) EndedInside() bool {
	return tx.scope == nil && tx.endsBefore.Load() != tx.c.state.TxEnds()
}

// Commit ends the transaction either way, unless the connection is busy: if it
// cannot commit, it rolls back.
func (tx *Tx) Commit(ctx context.Context) error {
	c := tx.c
	if tx.Err() == nil && (tx.beginFailed.Load() || c.Status() == session.StatusFailed) {
		_ = tx.Rollback(ctx) // fails only if the session is closed, which rolls back too
		return ErrTxRolledBack
	}
	x, err := c.session.Begin(ctx, tx)
	switch {
	case errors.Is(err, session.ErrBusy):
		return err
	case err != nil:
		_ = tx.Rollback(ctx)
		return err
	case tx.done.Swap(true): // a Rollback came first, and waits for the session
		return x.Close(sql.ErrTxDone)
	}
	defer tx.end()
	defer c.session.LimitCleanup(ctx)()
	if err = tx.commit(ctx, x); err != nil {
		_ = tx.rollback()
	}
	return err
}

func (tx *Tx) commit(ctx context.Context, x *session.Exchange) error {
	if tx.scope != nil {
		_, err := tx.run(ctx, x, tx.savepoint.ReleaseSQL())
		return err
	}
	tag, err := tx.run(ctx, x, "COMMIT")
	switch {
	case tag == "COMMIT": // sent once it is durable; a cancel or a cut can still come behind it
		return nil
	case errors.Is(err, session.ErrOutcomeUnknown):
		return fmt.Errorf("COMMIT: %w", err)
	case err == nil && tag == "ROLLBACK":
		return ErrTxRolledBack
	}
	return err
}

// Rollback stops whatever runs in the transaction. It goes through even if ctx has
// ended, within the grace period.
func (tx *Tx) Rollback(ctx context.Context) error {
	if tx.done.Swap(true) {
		return sql.ErrTxDone
	}
	defer tx.end()
	if err := (*whileOpen)(tx).Err(); err != nil {
		return err
	}
	defer tx.c.session.LimitCleanup(ctx)()
	return tx.rollback()
}

func (tx *Tx) rollback() error {
	// Whatever holds the session was started in what is being rolled back.
	x, err := tx.c.session.Preempt((*whileOpen)(tx), sql.ErrTxDone)
	if err != nil {
		if tx.held.Load() { // the server has nothing to undo
			return nil
		}
		return err
	}
	command := "ROLLBACK"
	if tx.scope != nil {
		command = tx.savepoint.UndoSQL()
	}
	_, err = tx.run(context.Background(), x, command)
	return err
}

// run sends the command that ends tx, unless its BEGIN was never sent, and closes x.
func (tx *Tx) run(ctx context.Context, x *session.Exchange, command string) (result.CommandTag, error) {
	c := tx.c
	if tx.held.Load() {
		c.tx.CompareAndSwap(tx, nil)
		return "", x.Close(nil)
	}
	var r result.Result
	if !tx.untraced {
		r.Span = c.Trace(ctx, tracing.Query, command, nil)
	}
	err := c.startOn(x, &r, Request{SQL: command, Internal: tx.scope != nil}, nil)
	if err == nil {
		err = r.Drain()
	}
	if err == nil && tx.scope != nil {
		tx.scope.Drop()
	}
	return r.Tag, err
}

func (tx *Tx) end() {
	tx.c.tx.CompareAndSwap(tx, nil)
	if tx.onEnd != nil {
		tx.onEnd()
	}
}
