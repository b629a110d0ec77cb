package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/listen"
	"github.com/pqwire/pqwire/internal/query"
)

// ErrClosed means that the listener has been closed.
var ErrClosed = listen.ErrClosed

// Options tune a listener. A zero field has the default that it names.
type Options struct {
	// The pause between attempts to reconnect doubles from MinPause, 100 ms, to
	// MaxPause, 10 s. Up to half of each is left out at random.
	MinPause, MaxPause time.Duration
	// PingPeriod is how long the server may be silent before it is pinged, and how
	// long it has to answer: 30 seconds. Negative means for ever.
	PingPeriod time.Duration
	// OnError is told of each lost connection and each failed attempt, as it happens.
	// It must not block or use the listener.
	OnError func(error)
}

const (
	// connectTimeout applies where connect_timeout is not set, as no caller waits for a reconnect.
	connectTimeout = 30 * time.Second

	// maxChannel is the longest identifier. The server would listen to a longer one's start.
	maxChannel = 63
)

// A Listener receives notifications until it is closed. It is safe for concurrent use.
type Listener struct {
	inner  *listen.Listener
	events chan Event // closed once the listener has stopped
}

// Listen connects with a copy of config, and subscribes to the channels, whose names
// are case-sensitive. It returns the first connection's error, so that a wrong
// address or password shows at once. ctx has no effect on the listener afterwards.
func Listen(ctx context.Context, config *conn.Config, options Options, channels ...string) (*Listener, error) {
	if config == nil {
		return nil, errors.New("the conn.Config is nil: use conn.ParseConfig, or a pool's ConnConfig")
	}
	settings, err := options.settings(config.Clone())
	if err != nil {
		return nil, err
	}
	quoted := make([]string, len(channels))
	for i, channel := range channels {
		if quoted[i], err = quote(channel); err != nil {
			return nil, err
		}
	}
	l := &Listener{inner: listen.New(settings, quoted...), events: make(chan Event)}
	first, err := l.inner.Connect(ctx)
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(l.events)
		l.inner.Run(first, receiver{listener: l.inner, events: l.events, onError: options.OnError})
	}()
	return l, nil
}

func (o Options) settings(config *conn.Config) (listen.Options, error) {
	longest := cmp.Or(o.MaxPause, max(o.MinPause, 10*time.Second))
	shortest := cmp.Or(o.MinPause, min(longest, 100*time.Millisecond))
	if shortest < 0 || shortest > longest {
		return listen.Options{}, fmt.Errorf("listener needs 0 <= MinPause <= MaxPause, not MinPause %v and MaxPause %v", o.MinPause, o.MaxPause)
	}
	config.OnNotification = nil // it would take them all
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	return listen.Options{
		ConnOptions: listen.ConnOptions{Wrap: func(err error) error { return err }, PingPeriod: cmp.Or(o.PingPeriod, 30*time.Second)},
		Connect: func(ctx context.Context) (c *conn.Conn, err error) {
			err = query.Contain(func() error {
				c, err = conn.ConnectConfig(ctx, config)
				return err
			})
			return c, err
		},
		MinPause: shortest, MaxPause: longest, Jitter: true,
	}, nil
}

func quote(channel string) (string, error) {
	if channel == "" || len(channel) > maxChannel || strings.Contains(channel, "\x00") {
		return "", fmt.Errorf("cannot listen to channel %.80q: a name has 1 to %d bytes, none of them zero", channel, maxChannel)
	}
	return conn.QuoteIdentifier(channel), nil
}

// Events yields the notifications and gaps in order, until ctx ends or the listener
// is closed. A later loop goes on where an earlier one stopped. With several loops at
// once, each event goes to one of them.
func (l *Listener) Events(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for ctx.Err() == nil {
			select {
			case event, ok := <-l.events:
				if !ok || !yield(event) {
					return
				}
			case <-ctx.Done():
			}
		}
	}
}

// Listen adds a channel, unless it is there already. It returns once the server is
// listening, and so waits, until ctx ends, while there is no connection.
func (l *Listener) Listen(ctx context.Context, channel string) error {
	quoted, err := quote(channel)
	if err != nil {
		return err
	}
	if err := l.inner.Listen(ctx, quoted); !errors.Is(err, listen.ErrListening) {
		return err
	}
	return nil
}

// Unlisten drops a channel, if it is there. It does not wait for a connection.
// Notifications that were already on their way are still delivered.
func (l *Listener) Unlisten(ctx context.Context, channel string) error {
	if err := l.inner.Unlisten(ctx, conn.QuoteIdentifier(channel)); !errors.Is(err, listen.ErrNotListening) {
		return err
	}
	return nil
}

// Close disconnects, and ends every loop over Events. Closing twice does nothing.
func (l *Listener) Close() error {
	_ = l.inner.Close() // fails only the second time
	return nil
}
