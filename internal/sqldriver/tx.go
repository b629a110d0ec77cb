package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/pqwire/pqwire/internal/engine"
)

type tx struct {
	c   *Conn
	tx  *engine.Tx
	ctx context.Context // BeginTx's, as Commit and Rollback get none
}

// Begin is BeginTx with the defaults.
func (c *Conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

// BeginTx opens a transaction. ctx also bounds its Commit and Rollback.
func (c *Conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	begin, err := engine.BeginSQL(sql.IsolationLevel(options.Isolation), options.ReadOnly, false)
	if err != nil {
		return nil, c.translate(err)
	}
	opened, err := c.engine.Begin(ctx, begin)
	if err != nil {
		return nil, c.retryable(ctx, err)
	}
	c.inTx = true
	return &tx{c: c, tx: opened, ctx: ctx}, nil
}

func (t *tx) Commit() error {
	t.c.inTx = false
	return t.c.translate(t.tx.Commit(t.ctx))
}

func (t *tx) Rollback() error {
	t.c.inTx = false
	return t.c.translate(t.tx.Rollback(t.ctx))
}
