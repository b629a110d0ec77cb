package query

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/session"
)

// ErrReleased is a call on a handle that has been given back.
var ErrReleased = errors.New("the connection was released: acquire another")

var errNotPooled = errors.New("only a connection that was acquired from a pool can be detached")

// A Lender is the pool's side of a lease. One of its methods is called, once.
type Lender interface {
	// Return takes the connection back.
	Return()
	// Disown gives it up for good.
	Disown()
}

// The states of a lease.
const (
	leased int32 = iota
	released
	detached
)

// A lease is the permit of a handle that ends when it is released.
type lease struct {
	handle Conn
	state  atomic.Int32
	within session.Permit // the handle ends with this too; may be nil
	lender Lender         // nil unless a pool lent the connection
	idle   bool           // no transaction was open when it was lent
}

func (l *lease) Err() error {
	switch {
	case l.state.Load() == released:
		return ErrReleased
	case l.within != nil:
		return l.within.Err()
	}
	return nil
}

func (c *Conn) lend(within session.Permit, lender Lender) *Conn {
	l := &lease{within: within, lender: lender, idle: lender == nil && c.Status() == session.StatusIdle}
	l.handle = Conn{connection: c.connection, permit: l}
	return &l.handle
}

// Lend returns a handle that ends with its Release, or with c. lender may be nil.
func (c *Conn) Lend(lender Lender) *Conn { return c.lend(c.permit, lender) }

// Lend returns a handle that ends with its Release, or with the transaction.
func (tx *Tx) Lend() *Conn { return tx.c.lend((*sameTx)(tx), nil) }

// sameTx is the permit of a transaction's lease. Unlike the Tx, it does not go on into a chained transaction.
type sameTx Tx

func (s *sameTx) Err() error {
	err := (*Tx)(s).Err()
	if err == nil && (*Tx)(s).EndedInside() {
		return errTxEnded
	}
	return err
}

// LentBy returns the transaction that lent this handle, or nil if none did or the handle has ended.
func (c *Conn) LentBy() *Tx {
	for l, ok := c.permit.(*lease); ok; l, ok = l.within.(*lease) {
		if tx, ok := l.within.(*sameTx); ok && c.expired() == nil {
			return (*Tx)(tx)
		}
	}
	return nil
}

// Release ends a handle that came from Lend. Nothing can start on it from the moment
// at which its lender looks at the connection.
func (c *Conn) Release() {
	l, ok := c.permit.(*lease)
	if !ok {
		return
	}
	if l.lender == nil && l.Err() == nil { // no pool will close the connection, so the transaction is ended here
		tx := c.tx.Load()
		if tx == nil && l.idle && c.Status() != session.StatusIdle { // it was begun in SQL
			tx = c.AdoptTx()
		}
		if tx != nil && tx.c.dependsOn(l) {
			_ = tx.Rollback(endedContext) // fails only if the session is closed
		}
	}
	if l.state.CompareAndSwap(leased, released) && l.lender != nil {
		l.lender.Return()
	}
}

// dependsOn reports whether c is l's handle, or was lent by one that is.
func (c *Conn) dependsOn(l *lease) bool {
	for inner, ok := c.permit.(*lease); ok; inner, ok = inner.within.(*lease) {
		if inner == l {
			return true
		}
	}
	return false
}

// Detach makes a pool's handle last as long as the connection.
func (c *Conn) Detach() error {
	l, ok := c.permit.(*lease)
	if !ok || l.lender == nil {
		return errNotPooled
	}
	if l.state.CompareAndSwap(leased, detached) {
		l.lender.Disown()
	}
	return l.Err()
}

// endedContext limits a clean-up to the grace period, and a wait to what has arrived.
var endedContext = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Nested reports whether tx is a savepoint.
func (tx *Tx) Nested() bool { return tx.scope != nil }

// BeganWith reports whether the transaction that tx is, or is in, was opened by beginSQL.
func (tx *Tx) BeganWith(beginSQL string) bool {
	outer := tx.c.tx.Load()
	return outer != nil && outer.beginSQL == beginSQL
}
