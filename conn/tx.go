package conn

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
)

// A TxStatus says whether the session is in a transaction block.
type TxStatus byte

// The transaction statuses, with the values that they have on the wire.
const (
	TxIdle   TxStatus = session.StatusIdle
	TxOpen   TxStatus = session.StatusInTx
	TxFailed TxStatus = session.StatusFailed // only a rollback will be accepted
)

// String describes the status in words.
func (s TxStatus) String() string {
	switch s {
	case TxOpen:
		return "in a transaction"
	case TxFailed:
		return "in a failed transaction"
	default:
		return "idle"
	}
}

// TxStatus is the status after the last request that finished.
func (c *Conn) TxStatus() TxStatus { return TxStatus(c.inner().Status()) }

// TxOptions configure a transaction. What is left zero follows the session's defaults.
type TxOptions struct {
	Isolation  sql.IsolationLevel
	ReadOnly   bool
	Deferrable bool
}

// A Tx is a transaction, or a savepoint inside one.
type Tx query.Tx

// Begin opens a transaction with the session's defaults. ctx governs only this
// call. In statement mode auto and with no pooler, BEGIN travels with the first
// statement. On a connection that was acquired from a [Tx], it sets a savepoint.
func (c *Conn) Begin(ctx context.Context) (*Tx, error) { return c.BeginTx(ctx, TxOptions{}) }

// BeginTx is Begin with options.
func (c *Conn) BeginTx(ctx context.Context, options TxOptions) (*Tx, error) {
	if outer := c.inner().LentBy(); outer != nil {
		return (*Tx)(outer).BeginTx(ctx, options)
	}
	begin, err := query.BeginSQL(options.Isolation, options.ReadOnly, options.Deferrable)
	if err != nil {
		return nil, err
	}
	tx, err := c.inner().Begin(ctx, begin)
	return (*Tx)(tx), err
}

func (tx *Tx) inner() *query.Tx { return (*query.Tx)(tx) }

// Conn returns the transaction's connection. For a batch, a COPY or a large object
// that must not run outside the transaction, use [Tx.Acquire].
//
// That of a pool's transaction lasts only until Commit or Rollback: after that its
// calls return [ErrTxDone], and Cancel and Close do nothing.
func (tx *Tx) Conn() *Conn { return (*Conn)(tx.inner().Conn()) }

// Begin sets a savepoint. The Commit of the Tx that it returns releases the
// savepoint, and its Rollback undoes what came after it.
func (tx *Tx) Begin(ctx context.Context) (*Tx, error) {
	nested, err := tx.inner().Begin(ctx)
	return (*Tx)(nested), err
}

// BeginTx is Begin, and makes a Tx a [Beginner]. A savepoint has no options of its
// own, so they must be zero or those that the transaction was begun with.
func (tx *Tx) BeginTx(ctx context.Context, options TxOptions) (*Tx, error) {
	begin, err := query.BeginSQL(options.Isolation, options.ReadOnly, options.Deferrable)
	if err != nil {
		return nil, err
	}
	if options != (TxOptions{}) && tx.inner().Err() == nil && !tx.inner().BeganWith(begin) {
		return nil, session.NotRun(fmt.Errorf("a savepoint cannot have the options %+v: give them to the outer transaction", options))
	}
	return tx.Begin(ctx)
}

// Commit ends the transaction. If it returns an error, the transaction was
// rolled back, unless that error is [ErrOutcomeUnknown] or [ErrBusy].
func (tx *Tx) Commit(ctx context.Context) error { return tx.inner().Commit(ctx) }

// Rollback undoes the transaction. It ends any rows still open in it, and cancels
// a statement that another goroutine is running. It works even if ctx has ended,
// within the grace period. After Commit it does nothing and returns [ErrTxDone],
// so it can be deferred.
func (tx *Tx) Rollback(ctx context.Context) error { return tx.inner().Rollback(ctx) }

// Exec is [Conn.Exec], but fails once the transaction has ended.
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) (CommandTag, error) {
	return tx.Conn().exec(ctx, query.Request{SQL: sql, Tx: tx.inner()}, args)
}

// Query is [Conn.Query], but fails once the transaction has ended.
func (tx *Tx) Query(ctx context.Context, sql string, args ...any) (*Rows, error) {
	return tx.Conn().query(ctx, query.Request{SQL: sql, Tx: tx.inner()}, args)
}

// QueryRow is [Conn.QueryRow], but fails once the transaction has ended.
func (tx *Tx) QueryRow(ctx context.Context, sql string, args ...any) *Row {
	var row Row // small enough to inline, so that row stays on the caller's stack
	tx.queryRow(ctx, &row, sql, args)
	return &row
}

//go:noinline
func (tx *Tx) queryRow(ctx context.Context, row *Row, sql string, args []any) {
	tx.inner().Conn().QueryRow(ctx, (*result.Row)(row), query.Request{SQL: sql, Tx: tx.inner()}, args)
}
