package query

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
)

var errInTx = errors.New("a transaction is already open on the connection: end it first, or nest with Tx.Begin")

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
	x, err := c.Borrow(ctx)
	if err != nil {
		return nil, err
	}
	if c.Status() != session.StatusIdle {
		return nil, x.Close(errInTx)
	}
	// Probe for a pooler and for savepoints now, as a refused probe would fail the transaction.
	if c.options.StatementMode == stmt.Auto || c.wantsDirect {
		err = c.DetectPooler(x)
	}
	if err == nil {
		err = c.tryGuard(x)
	}
	var tx *Tx
	if err == nil {
		tx, err = c.BeginOn(x, beginSQL, c.options.StatementMode == stmt.Auto)
		tx.untraced = false
	}
	if err = x.Close(err); err == nil {
		return tx, nil
	}
	if tx != nil {
		_ = tx.Rollback(ctx) // BEGIN may have taken effect before a cancel hit
	}
	if c.session.Err() != nil {
		err = session.NotRun(err)
	}
	return nil, err
}

// BeginOn is Begin for the holder of x, on an idle connection. The tracer is not told
// of the Tx, which has to be ended even if it comes with an error.
//
// With hold, BEGIN waits to travel with the first statement. It does so only if there
// is known to be no pooler, as some choose a server by the last statement of a write.
func (c *Conn) BeginOn(x *session.Exchange, beginSQL string, hold bool) (*Tx, error) {
	tx := &Tx{c: c, beginSQL: beginSQL, untraced: true}
	tx.held.Store(true)
	c.enter(tx)
	if hold && c.Direct() {
		return tx, nil
	}
	return tx, c.sendBegin(x)
}

// AdoptTx returns a Tx for the transaction that the holder of the exchange has just
// opened with a BEGIN of its own. The tracer is not told of it.
func (c *Conn) AdoptTx() *Tx {
	tx := &Tx{c: c, untraced: true}
	c.enter(tx)
	return tx
}

func (c *Conn) enter(tx *Tx) {
	tx.endsBefore.Store(c.state.TxEnds())
	c.tx.Store(tx)
}

// BeginIfIdle opens a transaction, or returns nil if one is open already.
func (c *Conn) BeginIfIdle(ctx context.Context) (*Tx, error) {
	tx, err := c.Begin(ctx, "BEGIN")
	if errors.Is(err, errInTx) {
		return nil, nil
	}
	return tx, err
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
	err := c.InternalQuery(x, tx.beginSQL, nil)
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
	if session.ServerError(err) != nil {
		tx.beginFailed.Store(true)
	}
	return err
}
