// Package sqldriver adapts a native connection to database/sql. The packages
// pqwire and pq both register it, with different dialects.
package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
)

// A Dialect is what differs between the registered drivers.
type Dialect struct {
	// Error, if set, translates each error before database/sql sees it.
	Error func(error) error
	// PQCopy gives a prepared COPY lib/pq's CopyData, and the ways of copyin.OpenPQ.
	PQCopy bool
}

// A Conn is a driver.Conn.
type Conn struct {
	inner   *query.Conn
	dialect Dialect
	txCtx   context.Context // BeginTx's, while database/sql holds a Tx on the connection

	opened   time.Time
	pooledAt time.Duration // since opened, which takes only the monotonic clock
}

// restedAfter is the time in the pool after which a connection is checked on its
// way out. Sooner than that, the check at the start of each call is enough.
const restedAfter = time.Millisecond

var (
	_ driver.Conn               = (*Conn)(nil)
	_ driver.ConnBeginTx        = (*Conn)(nil)
	_ driver.ConnPrepareContext = (*Conn)(nil)
	_ driver.ExecerContext      = (*Conn)(nil)
	_ driver.QueryerContext     = (*Conn)(nil)
	_ driver.NamedValueChecker  = (*Conn)(nil)
	_ driver.Pinger             = (*Conn)(nil)
	_ driver.SessionResetter    = (*Conn)(nil)
	_ driver.Validator          = (*Conn)(nil)
)

// New wraps a native connection.
func New(native *conn.Conn, dialect Dialect) *Conn {
	(*query.Conn)(native).Statements().ServeDriverValues()
	return &Conn{inner: (*query.Conn)(native), dialect: dialect, opened: time.Now()}
}

// Native returns the connection underneath.
func (c *Conn) Native() *conn.Conn { return (*conn.Conn)(c.inner) }

// Close ends the session.
func (c *Conn) Close() error { return c.Native().Close() }

// Ping makes one round trip.
func (c *Conn) Ping(ctx context.Context) error { return c.retryable(ctx, c.inner.Ping(ctx)) }

// IsValid keeps a connection out of the pool if it is closed, or if its last
// user left it in a transaction.
func (c *Conn) IsValid() bool {
	c.pooledAt = time.Since(c.opened)
	return c.inner.Reusable()
}

// ResetSession refuses a pooled connection that has died, since a sql.Conn could
// not swap it, or that no longer meets its target_session_attrs.
func (c *Conn) ResetSession(ctx context.Context) error {
	if time.Since(c.opened)-c.pooledAt >= restedAfter {
		_ = c.inner.Check(ctx) // a failure that matters closes the session
	}
	if !c.inner.Revalidate(ctx) {
		return driver.ErrBadConn
	}
	return nil
}

// CheckNamedValue lets every argument through as it is, since the right
// conversion can depend on the parameter's type.
func (c *Conn) CheckNamedValue(arg *driver.NamedValue) error {
	if _, ok := arg.Value.(sql.Out); ok {
		return errors.New("PostgreSQL has no output arguments: scan the row that the call returns")
	}
	return nil
}

// ExecContext runs a statement or a script.
func (c *Conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, query.Request{SQL: text}, args)
}

// QueryContext runs a statement or a script, and streams its rows.
func (c *Conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, query.Request{SQL: text}, args)
}

// stackArgs is how many arguments are passed on without an allocation.
const stackArgs = 16

func (c *Conn) exec(ctx context.Context, req query.Request, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 1 {
		if v, ok := args[0].Value.(*visit); ok {
			return driver.ResultNoRows, c.receive(ctx, v)
		}
	}
	ctx, release := c.withinTx(ctx)
	defer release()
	tag, err := c.inner.Exec(ctx, req, appendValues(make([]any, 0, stackArgs), args))
	if err != nil {
		return nil, c.retryable(ctx, err)
	}
	return driver.RowsAffected(tag.RowsAffected()), nil
}

func (c *Conn) query(ctx context.Context, req query.Request, args []driver.NamedValue) (driver.Rows, error) {
	ctx, release := c.withinTx(ctx)
	r := &rows{c: c}
	if err := c.inner.Query(ctx, &r.rows, req, appendValues(make([]any, 0, stackArgs), args)); err != nil {
		defer release()
		return nil, c.retryable(ctx, err)
	}
	r.rows.OnClose(release)
	return r, nil
}

func appendValues(values []any, args []driver.NamedValue) []any {
	for _, arg := range args {
		if arg.Name != "" {
			arg.Value = sql.Named(arg.Name, arg.Value)
		}
		values = append(values, arg.Value)
	}
	return values
}
