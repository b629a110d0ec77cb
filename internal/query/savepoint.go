package query

import (
	"context"
	"strconv"
)

// A Savepoint is the name of one, as SQL spells it.
type Savepoint string

// SetSQL is the command that sets the savepoint.
func (s Savepoint) SetSQL() string { return "SAVEPOINT " + string(s) }

// ReleaseSQL is the command that ends the savepoint and keeps its work.
func (s Savepoint) ReleaseSQL() string { return "RELEASE " + string(s) }

// UndoSQL is the script that rolls back to the savepoint and ends it.
func (s Savepoint) UndoSQL() string { return "ROLLBACK TO " + string(s) + "; " + s.ReleaseSQL() }

// Begin sets a savepoint.
func (tx *Tx) Begin(ctx context.Context) (*Tx, error) { return tx.Conn().savepoint(ctx, tx) }

// BeginOrNest opens a transaction, or sets a savepoint in the one that is open,
// however that was begun.
func (c *Conn) BeginOrNest(ctx context.Context) (*Tx, error) {
	if tx, err := c.BeginIfIdle(ctx); tx != nil || err != nil {
		return tx, err
	}
	return c.savepoint(ctx, nil)
}

func (c *Conn) savepoint(ctx context.Context, parent *Tx) (*Tx, error) {
	name := Savepoint("pqwire_" + strconv.FormatUint(c.savepoints.Add(1), 10))
	if _, err := c.Exec(ctx, Request{SQL: name.SetSQL(), Internal: true, Tx: parent}, nil); err != nil {
		return nil, err
	}
	return &Tx{c: c, savepoint: name, scope: c.state.Savepoint(string(name))}, nil
}
