package pgxcompat

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pqwire/pqwire/conn"
)

// A Conn has the query methods of a *pgx.Conn, and those of a *pgxpool.Conn. It serves
// one goroutine at a time.
type Conn struct {
	querier
	native *conn.Conn
	held   *conn.Held // nil unless it is a pool's
}

// Connect opens one connection. dsn may have pgx's keys.
func Connect(ctx context.Context, dsn string) (*Conn, error) {
	config, err := ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	native, err := conn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, translate(err)
	}
	return WrapConn(native, Options{}), nil
}

// WrapConn gives a native connection pgx's methods. Both can be used in turn.
func WrapConn(native *conn.Conn, options Options) *Conn {
	return &Conn{querier: newQuerier(native, options), native: native}
}

// Native returns the connection underneath.
func (c *Conn) Native() *conn.Conn { return c.native }

// Conn returns c, which stands for both a pool's connection and the *pgx.Conn in it.
func (c *Conn) Conn() *Conn { return c }

// Release gives a pool's connection back. It does nothing to any other, or a second time.
func (c *Conn) Release() {
	if c.held != nil {
		c.held.Release()
	}
}

// Hijack takes the connection out of its pool for good, and returns c. As in pgxpool,
// it panics after Release.
func (c *Conn) Hijack() *Conn {
	if c.held != nil {
		if _, err := c.held.Detach(); err != nil {
			panic("pgxcompat: cannot hijack the connection: " + err.Error())
		}
	}
	return c
}

// Close ends the session. It does not wait for the server.
func (c *Conn) Close(context.Context) error { return c.native.Close() }

// IsClosed reports whether the session has ended, or the connection was released.
func (c *Conn) IsClosed() bool { return c.native.IsClosed() }

// Ping checks that the server answers.
func (c *Conn) Ping(ctx context.Context) error { return translate(c.native.Ping(ctx)) }

// Begin opens a transaction.
func (c *Conn) Begin(ctx context.Context) (pgx.Tx, error) { return c.BeginTx(ctx, pgx.TxOptions{}) }

// BeginTx is Begin with options.
func (c *Conn) BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	return c.begin(ctx, c.native, options)
}

// Deallocate forgets a name that Prepare gave.
func (c *Conn) Deallocate(_ context.Context, name string) error {
	c.names.change(func(texts map[string]string) { delete(texts, name) })
	return nil
}

// DeallocateAll forgets those names, and drops the session's prepared statements.
func (c *Conn) DeallocateAll(ctx context.Context) error {
	c.names.change(func(texts map[string]string) { clear(texts) })
	_, err := c.native.Exec(ctx, "DEALLOCATE ALL")
	return translate(err)
}

// WaitForNotification returns the next notification on a channel that the session listens to.
func (c *Conn) WaitForNotification(ctx context.Context) (*pgconn.Notification, error) {
	n, err := c.native.WaitForNotification(ctx)
	if err != nil {
		return nil, translate(err)
	}
	return &pgconn.Notification{PID: n.PID, Channel: n.Channel, Payload: n.Payload}, nil
}
