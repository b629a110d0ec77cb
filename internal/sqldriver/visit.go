package sqldriver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/conn"
)

// visitSQL is what logging wrappers, and other drivers, see of a visit.
const visitSQL = "-- pqwire.WithConn"

// A visit is the argument that carries a function to a connection. sql.Tx has
// no Raw method, but ExecContext gets there through any wrapper.
type visit struct {
	f       func(*conn.Conn) error
	arrived bool
	err     error // kept from database/sql, which would call f again for ErrBadConn
}

// An Execer is a *sql.DB, *sql.Conn or *sql.Tx.
type Execer interface {
	ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error)
}

// Visit calls f once with the native connection behind q.
func Visit(ctx context.Context, q Execer, f func(*conn.Conn) error) error {
	v := &visit{f: f}
	_, err := q.ExecContext(ctx, visitSQL, v)
	switch {
	case v.arrived:
		return v.err
	case err == nil:
		return errors.New("WithConn needs a database that was opened with the pqwire driver")
	default:
		return fmt.Errorf("reaching a pqwire connection: %w", err)
	}
}

func (c *Conn) receive(ctx context.Context, v *visit) error {
	// While nothing has run, a dead connection can still be swapped. One that is
	// held is not fresh from the pool, and checking would disturb its holder.
	if !c.inner.Session().Held() {
		if err := c.inner.Check(ctx); err != nil {
			return c.retryable(ctx, err)
		}
	}
	v.arrived = true
	v.err = v.f(c.Native())
	return nil
}
