package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/pqwire/pqwire/internal/query"
)

type tx struct {
	c   *Conn
	tx  *query.Tx
	ctx context.Context // BeginTx's, as Commit and Rollback get none
}

// Begin is BeginTx with the defaults.
func (c *Conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

// BeginTx opens a transaction. ctx also bounds its Commit and Rollback.
func (c *Conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	begin, err := query.BeginSQL(sql.IsolationLevel(options.Isolation), options.ReadOnly, false)
	if err != nil {
		return nil, c.translate(err)
	}
	opened, err := c.inner.Begin(ctx, begin)
	if err != nil {
		return nil, c.retryable(ctx, err)
	}
	c.txCtx = ctx
	return &tx{c: c, tx: opened, ctx: ctx}, nil
}

func (t *tx) Commit() error {
	t.c.txCtx = nil
	return t.c.translate(t.tx.Commit(t.ctx))
}

func (t *tx) Rollback() error {
	t.c.txCtx = nil
	return t.c.translate(t.tx.Rollback(t.ctx))
}

// withinTx makes a statement's context end with that of its transaction too.
// database/sql rolls back then, but would first wait for the statement.
func (c *Conn) withinTx(ctx context.Context) (both context.Context, release func()) {
	txCtx := c.txCtx
	switch {
	case txCtx == nil || txCtx.Done() == nil || txCtx.Done() == ctx.Done():
		return ctx, func() {}
	case ctx == context.Background():
		return txCtx, func() {}
	}
	both, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(txCtx, func() { cancel(txCtx.Err()) })
	return both, func() {
		stop()
		cancel(nil)
	}
}
