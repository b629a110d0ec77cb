package pq

import (
	"context"
	"errors"
	"sync"

	"github.com/pqwire/pqwire/conn"
)

var errListenerConnClosed = errors.New("pq: ListenerConn has been closed")

// A ListenerConn is one connection that waits for notifications. Unlike a
// [Listener], it does not reconnect. It is safe for concurrent use.
type ListenerConn struct {
	native *conn.Conn
	life   context.Context // ends with the connection; its cause is Err
	end    context.CancelCauseFunc

	closing sync.Once
	closed  chan struct{} // by Close

	turn      sync.Mutex         // held for a command, and to start a wait
	interrupt context.CancelFunc // ends the current wait; guarded by turn
	waiting   sync.Mutex         // held for a wait
}

// NewListenerConn connects with the connection string name. It sends each
// notification to notificationChan, and closes that when the connection ends.
func NewListenerConn(name string, notificationChan chan<- *Notification) (*ListenerConn, error) {
	return openListenerConn(context.Background(), lateConnector{dsn: name}, notificationChan)
}

// openListenerConn returns a connection that lasts no longer than ctx.
func openListenerConn(ctx context.Context, connector lateConnector, out chan<- *Notification) (*ListenerConn, error) {
	c, err := connector.connect(ctx)
	if err != nil {
		return nil, err
	}
	l := &ListenerConn{native: c.Native(), interrupt: func() {}, closed: make(chan struct{})}
	l.life, l.end = context.WithCancelCause(ctx)
	go l.deliver(out)
	return l, nil
}

// deliver holds no lock while it sends, so a slow reader blocks no command.
func (l *ListenerConn) deliver(out chan<- *Notification) {
	defer close(out)
	defer l.native.Close()
	for l.life.Err() == nil {
		n, err := l.wait()
		switch {
		case err == nil:
			select {
			case out <- newNotification(n):
			case <-l.life.Done():
			}
		case l.native.IsClosed() || !errors.Is(err, context.Canceled):
			// Dropped notifications end the connection too, because that is the only
			// way to tell the reader of a gap.
			l.end(translate(err))
		}
	}
}

func (l *ListenerConn) wait() (*conn.Notification, error) {
	ctx, cancel := context.WithCancel(l.life)
	defer cancel()
	l.turn.Lock()
	l.interrupt = cancel
	l.waiting.Lock()
	defer l.waiting.Unlock()
	l.turn.Unlock()
	return l.native.WaitForNotification(ctx)
}

func (l *ListenerConn) command(run func(context.Context) error) (executed bool, err error) {
	l.turn.Lock()
	defer l.turn.Unlock()
	l.interrupt()
	l.waiting.Lock()
	defer l.waiting.Unlock()
	if err := l.Err(); err != nil {
		return false, err
	}
	err = translate(run(l.life))
	if e := As(err); e != nil {
		e.query = "" // the SQL may be the driver's own, so the text shows no position in it
	}
	if err != nil && l.native.IsClosed() {
		l.end(err) // deliver may be waiting for its reader, and not notice
	}
	return err == nil || l.life.Err() == nil, err
}

// ExecSimpleQuery runs SQL without arguments, and drops any rows. If executed is
// false, the connection has ended and err says why. Otherwise err is the
// statement's own.
func (l *ListenerConn) ExecSimpleQuery(q string) (executed bool, err error) {
	return l.command(func(ctx context.Context) error {
		_, err := l.native.Exec(ctx, q)
		return err
	})
}

// Listen runs LISTEN, with the results of [ListenerConn.ExecSimpleQuery].
func (l *ListenerConn) Listen(channel string) (bool, error) {
	return l.ExecSimpleQuery("LISTEN " + QuoteIdentifier(channel))
}

// Unlisten runs UNLISTEN, with the results of [ListenerConn.ExecSimpleQuery].
func (l *ListenerConn) Unlisten(channel string) (bool, error) {
	return l.ExecSimpleQuery("UNLISTEN " + QuoteIdentifier(channel))
}

// UnlistenAll runs UNLISTEN *, with the results of [ListenerConn.ExecSimpleQuery].
func (l *ListenerConn) UnlistenAll() (bool, error) { return l.ExecSimpleQuery("UNLISTEN *") }

// Ping checks with one round trip that the server answers.
func (l *ListenerConn) Ping() error {
	_, err := l.command(l.native.Ping)
	return err
}

// Close ends the connection, and any call that is running on it. A second Close
// returns an error.
func (l *ListenerConn) Close() error {
	err := errListenerConnClosed
	l.closing.Do(func() {
		close(l.closed)
		l.end(errListenerConnClosed)
		err = l.native.Close()
	})
	return err
}

// Err returns why the connection ended, or nil while it lasts.
func (l *ListenerConn) Err() error { return context.Cause(l.life) }
