package listen

import (
	"context"
	"fmt"

	"github.com/pqwire/pqwire/internal/session"
)

// All is what Unlisten takes for every channel.
const All = "*"

// Listen subscribes to a channel, whose name is quoted. It returns when the server
// has answered, and so waits for as long as there is no connection.
func (l *Listener) Listen(ctx context.Context, channel string) error {
	for {
		retry, err := l.tryListen(ctx, channel)
		if retry == nil {
			return err
		}
		select {
		case <-retry:
		case <-l.life.Done():
		case <-ctx.Done():
			return fmt.Errorf("%w, while the listener had no connection", session.ContextError(ctx))
		}
	}
}

func (l *Listener) tryListen(ctx context.Context, channel string) (retry <-chan struct{}, err error) {
	if err := l.commands.acquire(ctx); err != nil {
		return nil, err
	}
	defer l.commands.release()
	c, next, err := l.state()
	switch {
	case err != nil:
		return nil, err
	case l.channels[channel]:
		return nil, ErrListening
	case c == nil:
		return next, nil
	}
	alive, err := c.Exec(ctx, "LISTEN "+channel)
	if !alive {
		// Run may be waiting for a reader, and this caller may be the only one. Closing
		// c ends that wait, so that Run can reconnect.
		_ = c.Close()
		return next, nil
	}
	if err == nil {
		l.channels[channel] = true
	}
	return nil, err
}

// Unlisten ends a subscription, or All. It does not wait for a connection, since
// the subscriptions of a lost one have ended too.
func (l *Listener) Unlisten(ctx context.Context, channel string) error {
	if err := l.commands.acquire(ctx); err != nil {
		return err
	}
	defer l.commands.release()
	c, _, err := l.state()
	switch {
	case err != nil:
		return err
	case channel != All && !l.channels[channel]:
		return ErrNotListening
	case c != nil:
		if alive, err := c.Exec(ctx, "UNLISTEN "+channel); alive && err != nil {
			return err
		}
	}
	if delete(l.channels, channel); channel == All {
		clear(l.channels)
	}
	return nil
}

// Ping makes one round trip. It fails at once while there is no connection.
func (l *Listener) Ping(ctx context.Context) error {
	c, _, err := l.state()
	switch {
	case err != nil:
		return err
	case c == nil:
		return ErrNoConnection
	}
	return c.Ping(ctx)
}
