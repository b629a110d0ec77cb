package query

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/session"
)

// ErrTxRolledBack is a commit that had to be a rollback.
var ErrTxRolledBack = errors.New("commit failed: the transaction was rolled back because of an earlier error")

var (
	errInTx    = errors.New("a transaction is already open on the connection: end it first, or nest with Tx.Begin")
	errTxEnded = fmt.Errorf("%w, by a statement that was run inside it", sql.ErrTxDone)
)

// A Tx is a transaction, or a savepoint in one.
type Tx struct {
	c     *Conn
	done  atomic.Bool
	onEnd func()

	// For a transaction.
	beginSQL    string
	held        atomic.Bool // BEGIN waits to travel with the first statement
	beginFailed bool

	// For a savepoint.
	savepoint string
	scope     *session.Scope
}

// BeginSQL returns the statement that opens a transaction with these options.
// Where an option is not given, the session's default holds.
func BeginSQL(isolation sql.IsolationLevel, readOnly, deferrable bool) (string, error) {
	begin := "BEGIN"
	switch isolation {
	case sql.LevelDefault:
	case sql.LevelReadUncommitted:
		begin += " ISOLATION LEVEL READ UNCOMMITTED"
	case sql.LevelReadCommitted:
		begin += " ISOLATION LEVEL READ COMMITTED"
	case sql.LevelRepeatableRead, sql.LevelSnapshot:
		begin += " ISOLATION LEVEL REPEATABLE READ"
	case sql.LevelSerializable:
		begin += " ISOLATION LEVEL SERIALIZABLE"
	default:
		return "", fmt.Errorf("PostgreSQL has no isolation level %q", isolation)
	}
	if readOnly {
		begin += " READ ONLY"
	}
	if deferrable {
		begin += " DEFERRABLE"
	}
	return begin, nil
}

// Begin opens a transaction with the given BEGIN statement.
func (c *Conn) Begin(ctx context.Context, beginSQL string) (*Tx, error) {
	x, err := c.session.Begin(ctx)
	if err != nil {
		return nil, err
	}
	if c.Status() != session.StatusIdle {
		return nil, x.Close(errInTx)
	}
	tx := &Tx{c: c, beginSQL: beginSQL}
	tx.held.Store(true)
	c.tx.Store(tx)
	if c.session.Options().StatementMode != session.ModeAuto {
		err = c.sendBegin(x)
	}
	if err = x.Close(err); err != nil {
		c.tx.Store(nil)
		if c.session.Err() != nil {
			err = session.NotRun(err)
		}
		return nil, err
	}
	return tx, nil
}

func (c *Conn) heldBegin() *Tx {
	if tx := c.tx.Load(); tx != nil && tx.held.Load() {
		return tx
	}
	return nil
}

// sendBegin sends a BEGIN that is held back, in a round trip of its own.
func (c *Conn) sendBegin(x *session.Exchange) error {
	tx := c.heldBegin()
	if tx == nil {
		return nil
	}
	err := aside(x, tx.beginSQL, nil)
	if c.session.Status() != session.StatusIdle {
		tx.held.Store(false) // it took effect, even if a cancel then hit
		return err
	}
	return tx.began(err)
}

// began records the outcome of BEGIN. After a failure it stays held, so that no
// later statement runs outside the transaction.
func (tx *Tx) began(err error) error {
	tx.held.Store(err != nil)
	tx.beginFailed = tx.beginFailed || session.ServerError(err) != nil
	return err
}

// Conn returns the transaction's connection.
func (tx *Tx) Conn() *Conn { return tx.c }

// Err is nil while statements can run in the transaction.
func (tx *Tx) Err() error {
	switch {
	case tx.done.Load(), tx.scope != nil && tx.scope.Ended():
		return sql.ErrTxDone
	case tx.scope == nil && (tx.c.tx.Load() != tx || tx.c.Status() == session.StatusIdle):
		return errTxEnded
	}
	return nil
}

// Begin sets a savepoint.
func (tx *Tx) Begin(ctx context.Context) (*Tx, error) {
	if err := tx.Err(); err != nil {
		return nil, err
	}
	c := tx.c
	nested := &Tx{c: c, savepoint: "pqwire_" + strconv.FormatUint(c.savepoints.Add(1), 10)}
	if _, err := c.Exec(ctx, Request{SQL: "SAVEPOINT " + nested.savepoint, Once: true}, nil); err != nil {
		return nil, err
	}
	nested.scope = c.session.Scope()
	return nested, nil
}

// Commit ends the transaction either way: if it cannot commit, it rolls back.
func (tx *Tx) Commit(ctx context.Context) error {
	if err := tx.Err(); err != nil {
		tx.end()
		return err
	}
	defer tx.c.session.LimitCleanup(ctx)()
	err := tx.commit(ctx)
	if errors.Is(err, session.ErrBusy) {
		return err
	}
	if err != nil && tx.Err() == nil {
		_ = tx.rollback() // fails only if the session is closed, which rolls back too
	}
	tx.end()
	return err
}

func (tx *Tx) commit(ctx context.Context) error {
	c := tx.c
	switch {
	case tx.beginFailed, c.Status() == session.StatusFailed:
		return ErrTxRolledBack
	case tx.held.Load():
		return c.Check(ctx)
	case tx.scope != nil:
		_, err := c.Exec(ctx, Request{SQL: "RELEASE " + tx.savepoint, Once: true}, nil)
		return err
	}
	var r result
	err := c.start(ctx, &r, Request{SQL: "COMMIT"}, nil, false)
	if err == nil {
		err = r.finish(nil)
	}
	switch {
	case r.tag == "COMMIT": // sent once it is durable; a cancel or a cut can still come behind it
		return nil
	case errors.Is(err, session.ErrOutcomeUnknown):
		return fmt.Errorf("COMMIT: %w", err)
	case err == nil:
		return ErrTxRolledBack
	}
	return err
}

// Rollback goes through even if ctx has ended, within the grace period.
func (tx *Tx) Rollback(ctx context.Context) error {
	if err := tx.Err(); err != nil {
		tx.end()
		return err
	}
	defer tx.c.session.LimitCleanup(ctx)()
	err := tx.rollback()
	if !errors.Is(err, session.ErrBusy) {
		tx.end()
	}
	return err
}

func (tx *Tx) rollback() error {
	if tx.held.Load() {
		return nil
	}
	req := Request{SQL: "ROLLBACK"}
	if tx.scope != nil {
		req = Request{SQL: "ROLLBACK TO " + tx.savepoint + "; RELEASE " + tx.savepoint, Once: true}
	}
	// Whatever is still open was started in what is being rolled back.
	tx.c.session.Abandon(sql.ErrTxDone)
	_, err := tx.c.Exec(context.Background(), req, nil)
	return err
}

// OnEnd has f called once Commit or Rollback has ended the transaction.
func (tx *Tx) OnEnd(f func()) { tx.onEnd = f }

func (tx *Tx) end() {
	if tx.done.Swap(true) {
		return
	}
	tx.c.tx.CompareAndSwap(tx, nil)
	if tx.onEnd != nil {
		tx.onEnd()
	}
}
