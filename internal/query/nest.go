package query

import (
	"context"
	"errors"
	"strconv"
)

// BeginIfIdle opens a transaction, or returns nil if one is open already.
func (c *Conn) BeginIfIdle(ctx context.Context) (*Tx, error) {
	tx, err := c.Begin(ctx, "BEGIN")
	if errors.Is(err, errInTx) {
		return nil, nil
	}
	return tx, err
}

// BeginOrNest opens a transaction, or sets a savepoint in the one that is open,
// however that was begun.
func (c *Conn) BeginOrNest(ctx context.Context) (*Tx, error) {
	if tx, err := c.BeginIfIdle(ctx); tx != nil || err != nil {
		return tx, err
	}
	nested := &Tx{c: c, savepoint: "pqwire_" + strconv.FormatUint(c.savepoints.Add(1), 10)}
	if _, err := c.Exec(ctx, Request{SQL: "SAVEPOINT " + nested.savepoint, Once: true}, nil); err != nil {
		return nil, err
	}
	nested.scope = c.session.Scope()
	return nested, nil
}
