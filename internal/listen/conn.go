package listen

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/session"
)

// ErrConnClosed is why a Conn ended, if Close ended it.
var ErrConnClosed = errors.New("the listener's connection has been closed")

// ConnOptions configure a Conn.
type ConnOptions struct {
	// Wrap turns each error of the connection into the one that callers get.
	Wrap func(error) error
	// PingPeriod, if positive, is how long the server may be silent before it is
	// pinged, and how long it has to answer any command.
	PingPeriod time.Duration
}

// A Conn is one connection that waits for notifications, and makes way for commands
// from other goroutines meanwhile.
type Conn struct {
	native  *conn.Conn
	options ConnOptions
	life    context.Context // ends with the connection; its cause is Err
	end     context.CancelCauseFunc

	closing sync.Once
	closed  chan struct{} // by Close

	turn      lock               // held for a command, and to start a wait
	interrupt context.CancelFunc // ends the current wait; guarded by turn
	waiting   sync.Mutex         // held for a wait
}

// A lock is a mutex whose waiters can give up.
type lock chan struct{}

func (l lock) acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return session.NotRun(session.ContextError(ctx))
	}
}

func (l lock) release() { <-l }

// NewConn takes native over.
func NewConn(native *conn.Conn, options ConnOptions) *Conn {
	c := &Conn{native: native, options: options, closed: make(chan struct{}), turn: make(lock, 1), interrupt: func() {}}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// Next waits for a notification, and returns nil once the connection has ended. It
// is for one goroutine. Between its calls nothing is locked, so a slow reader blocks no command.
func (c *Conn) Next() *conn.Notification {
	for c.life.Err() == nil {
		n, err := c.wait()
		switch open := !c.native.IsClosed(); {
		case err == nil:
			return n
		case open && errors.Is(err, context.Canceled): // for a command
		case open && errors.Is(err, context.DeadlineExceeded):
			_ = c.Ping(context.Background()) // a failure that matters ends the connection
		default:
			// Dropped notifications end the connection too, because that is the only
			// way to tell pq's reader of a gap.
			c.fail(c.options.Wrap(err))
		}
	}
	return nil
}

func (c *Conn) wait() (*conn.Notification, error) {
	ctx, cancel := c.limit(context.Background())
	defer cancel()
	c.turn <- struct{}{}
	c.interrupt = cancel
	c.waiting.Lock()
	defer c.waiting.Unlock()
	c.turn.release()
	return c.native.WaitForNotification(ctx)
}

func (c *Conn) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.options.PingPeriod > 0 {
		return context.WithTimeout(ctx, c.options.PingPeriod)
	}
	return context.WithCancel(ctx)
}

func (c *Conn) command(ctx context.Context, run func(context.Context) error) (alive bool, err error) {
	if err := c.turn.acquire(ctx); err != nil {
		return true, err
	}
	defer c.turn.release()
	c.interrupt()
	c.waiting.Lock()
	defer c.waiting.Unlock()
	if err := c.Err(); err != nil {
		return false, err
	}
	ctx, cancel := c.limit(ctx)
	defer cancel()
	if err = run(ctx); err == nil {
		return true, nil
	}
	if err = c.options.Wrap(err); c.native.IsClosed() {
		c.fail(err) // the goroutine that calls Next may be waiting for its reader, and not notice
		return false, c.Err()
	}
	return true, err
}

// Exec runs sql. If alive is false, the connection has ended and err says why.
func (c *Conn) Exec(ctx context.Context, sql string) (alive bool, err error) {
	return c.command(ctx, func(ctx context.Context) error {
		_, err := c.native.Exec(ctx, sql)
		return err
	})
}

// Ping makes one round trip.
func (c *Conn) Ping(ctx context.Context) error {
	_, err := c.command(ctx, c.native.Ping)
	return err
}

// fail ends the connection, and whatever is running on it. The first reason stands.
func (c *Conn) fail(reason error) {
	c.end(reason)
	_ = c.native.Close()
}

// Close ends the connection. A second Close returns an error.
func (c *Conn) Close() error {
	err := c.options.Wrap(ErrConnClosed)
	c.closing.Do(func() {
		close(c.closed)
		c.fail(err)
		err = nil
	})
	return err
}

// Done is closed when the connection ends.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err returns why the connection ended, or nil while it lasts.
func (c *Conn) Err() error { return context.Cause(c.life) }
