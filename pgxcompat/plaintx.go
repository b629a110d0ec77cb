package pgxcompat

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
)

var errTxOpen = errors.New("a transaction is already open on the connection: end it first, or nest with Tx.Begin")

// plainTx returns a transaction that has yet to acquire its connection.
func (q *querier) plainTx(commitSQL string) *tx {
	t := &tx{commitSQL: cmp.Or(commitSQL, "commit"), rollbackSQL: "rollback"}
	t.querier = q.on(plainTarget{t})
	return t
}

func (t *tx) acquire(ctx context.Context, from target) error {
	loan, err := from.Acquire(ctx)
	if err != nil {
		return err
	}
	// The server would take a second BEGIN, and its COMMIT would end the first transaction.
	if !t.nested && loan.TxStatus() != conn.TxIdle && !loan.IsClosed() {
		loan.Release()
		return errTxOpen
	}
	// A pool closes a connection that comes back in a transaction. Releasing a second
	// loan first rolls that back instead, within the grace period.
	if t.held, err = loan.Acquire(ctx); err != nil {
		loan.Release()
		return err
	}
	t.loan = loan
	return nil
}

// start begins a plain transaction.
func (t *tx) start(ctx context.Context, on target, beginSQL string) (pgx.Tx, error) {
	err := t.acquire(ctx, on)
	if err == nil {
		_, err = t.held.Exec(ctx, beginSQL)
	}
	if err != nil {
		t.end()
		return nil, translate(err)
	}
	return t, nil
}

// ended reports whether a plain transaction is over, perhaps by a statement that ran in it.
func (t *tx) ended() bool {
	return t.closed || t.held == nil || t.outer != nil && t.outer.ended() ||
		!t.inBatch && t.held.TxStatus() == conn.TxIdle && !t.held.IsClosed()
}

func (t *tx) finishPlain(ctx context.Context, commit bool) error {
	defer t.end()
	if t.ended() {
		return pgx.ErrTxClosed
	}
	if !commit && !t.nested && ctx.Err() != nil {
		return nil // end rolls back
	}
	command, undoes := t.commitSQL, !commit || t.nested && t.held.TxStatus() == conn.TxFailed
	if undoes {
		command = t.rollbackSQL
	}
	tag, err := t.held.Exec(ctx, command)
	if err != nil && undoes && t.nested {
		_ = t.held.Close() // or the outer transaction could commit what was to be undone
	}
	if commit && (undoes || tag == "ROLLBACK") {
		return pgx.ErrTxCommitRollback
	}
	return translate(err)
}

// end releases a plain transaction's connection, which rolls back what is still open.
func (t *tx) end() {
	if t.closed = true; t.held != nil {
		t.held.Release()
		t.loan.Release()
	}
}

// A plainTarget is a plain transaction's connection, for as long as that lasts.
type plainTarget struct{ t *tx }

func (p plainTarget) Exec(ctx context.Context, sql string, args ...any) (conn.CommandTag, error) {
	if p.t.ended() {
		return "", conn.ErrTxDone
	}
	return p.t.held.Exec(ctx, sql, args...)
}

func (p plainTarget) Query(ctx context.Context, sql string, args ...any) (*conn.Rows, error) {
	if p.t.ended() {
		return nil, conn.ErrTxDone
	}
	return p.t.held.Query(ctx, sql, args...)
}

func (p plainTarget) Acquire(ctx context.Context) (*conn.Held, error) {
	if p.t.ended() {
		return nil, conn.ErrTxDone
	}
	return p.t.held.Acquire(ctx)
}
