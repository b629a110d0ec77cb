package listen

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/pqwire/pqwire/conn"
)

// The errors of a Listener's own, which each public face words for itself.
var (
	ErrClosed       = errors.New("listener is closed")
	ErrNoConnection = errors.New("listener has no connection")
	ErrListening    = errors.New("channel is listened to already")
	ErrNotListening = errors.New("channel is not listened to")
)

// Options configure a Listener.
type Options struct {
	ConnOptions
	Connect func(context.Context) (*conn.Conn, error)

	// The pause between attempts doubles from MinPause to MaxPause. With Jitter, up to
	// half of each is left out at random.
	MinPause, MaxPause time.Duration
	Jitter             bool
}

// A Receiver is told what happens, on the goroutine of Run. Where a method has to
// wait for a reader, it gives up when abandon is closed; a gap then follows.
type Receiver interface {
	// Connected says that every channel is listened to. If lost is not nil, it ended
	// the connection before this one, and there is a gap.
	Connected(lost error, abandon <-chan struct{})
	Notified(n *conn.Notification, abandon <-chan struct{})
	Disconnected(reason error)
	AttemptFailed(reason error)
}

// A Listener keeps a connection subscribed to a set of channels.
type Listener struct {
	options Options
	life    context.Context // ends with Close
	end     context.CancelFunc

	commands lock            // orders the changes to channels with their SQL
	channels map[string]bool // by quoted name; guarded by commands

	mu      sync.Mutex
	current *Conn         // nil between connections; guarded by mu
	next    chan struct{} // closed when current is next set; guarded by mu
}

// New returns a listener for the channels, whose names are quoted. It does nothing until Run.
func New(options Options, channels ...string) *Listener {
	l := &Listener{options: options, commands: make(lock, 1), channels: map[string]bool{}, next: make(chan struct{})}
	l.life, l.end = context.WithCancel(context.Background())
	for _, channel := range channels {
		l.channels[channel] = true
	}
	return l
}

// Run receives and reconnects until Close. c is the result of Connect, or nil.
func (l *Listener) Run(c *Conn, r Receiver) {
	var lost error
	for pause := l.options.MinPause; l.life.Err() == nil; c = nil {
		if c == nil {
			var err error
			if c, err = l.Connect(l.life); err != nil {
				r.AttemptFailed(err)
				l.sleep(l.jitter(pause))
				pause += min(pause, l.options.MaxPause-pause)
				continue
			}
		}
		pause = l.options.MinPause
		earliest := time.Now().Add(l.jitter(pause))
		r.Connected(lost, c.closed)
		for n := c.Next(); n != nil; n = c.Next() {
			r.Notified(n, c.closed)
		}
		l.mu.Lock()
		l.current = nil
		l.mu.Unlock()
		lost = c.Err()
		r.Disconnected(lost)
		l.sleep(time.Until(earliest))
	}
}

// Connect opens a connection, subscribes it to every channel, and makes it the current one.
func (l *Listener) Connect(ctx context.Context) (*Conn, error) {
	native, err := l.options.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := NewConn(native, l.options.ConnOptions)
	if err := l.adopt(ctx, c); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (l *Listener) adopt(ctx context.Context, c *Conn) error {
	if err := l.commands.acquire(ctx); err != nil {
		return err
	}
	defer l.commands.release()
	for channel := range l.channels {
		if _, err := c.Exec(ctx, "LISTEN "+channel); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Closed() {
		return ErrClosed
	}
	close(l.next)
	l.current, l.next = c, make(chan struct{})
	return nil
}

func (l *Listener) jitter(d time.Duration) time.Duration {
	if l.options.Jitter {
		d -= rand.N(d/2 + 1)
	}
	return d
}

func (l *Listener) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.life.Done():
	}
}

// state returns the connection, if any, and a channel that announces the next.
func (l *Listener) state() (c *Conn, next <-chan struct{}, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Closed() {
		return nil, nil, ErrClosed
	}
	return l.current, l.next, nil
}

// Closed reports whether Close has been called.
func (l *Listener) Closed() bool { return l.life.Err() != nil }

// Close disconnects for good. A second Close returns ErrClosed.
func (l *Listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Closed() {
		return ErrClosed
	}
	l.end()
	if l.current != nil {
		_ = l.current.Close() // Listen may have closed it already
	}
	return nil
}
