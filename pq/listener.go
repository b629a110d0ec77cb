package pq

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

var (
	// ErrChannelAlreadyOpen is Listen's error for a channel that is listened to.
	ErrChannelAlreadyOpen = errors.New("pq: channel is already open")
	// ErrChannelNotOpen is Unlisten's error for a channel that is not.
	ErrChannelNotOpen = errors.New("pq: channel is not open")

	errNoConnection = errors.New("pq: the listener has no connection")
)

// ListenerEventType is a change in the state of a [Listener]'s connection.
type ListenerEventType int

const (
	// ListenerEventConnected reports the first connection.
	ListenerEventConnected ListenerEventType = iota
	// ListenerEventDisconnected reports a lost connection, with the reason.
	ListenerEventDisconnected
	// ListenerEventReconnected reports a later connection. A nil follows on Notify.
	ListenerEventReconnected
	// ListenerEventConnectionAttemptFailed reports a failed attempt, with the reason.
	ListenerEventConnectionAttemptFailed
)

// String returns the event's name, such as "reconnected".
func (l ListenerEventType) String() string {
	names := [...]string{"connected", "disconnected", "reconnected", "connectionAttemptFailed"}
	if l < 0 || int(l) >= len(names) {
		return ""
	}
	return names[l]
}

// EventCallbackType is told of a [Listener]'s events. No notification is
// delivered, and no connection made, until it returns.
type EventCallbackType func(event ListenerEventType, err error)

// A Listener receives notifications on a connection of its own, which it
// replaces when it is lost. It is safe for concurrent use.
type Listener struct {
	// Notify delivers the notifications, and is closed after Close. A nil marks a
	// gap: some may have been missed, and every channel is listened to again.
	Notify chan *Notification

	life context.Context // ends with Close
	end  context.CancelFunc

	commands sync.Mutex      // orders the changes to channels with their SQL
	channels map[string]bool // guarded by commands

	mu      sync.Mutex
	current *ListenerConn // nil between connections; guarded by mu
	next    chan struct{} // closed when current is next set; guarded by mu
}

const notifyBuffer = 32

// NewListener returns at once, and connects in the background. It leaves
// minReconnect between attempts, doubled after each failure up to maxReconnect.
// cb may be nil.
func NewListener(dsn string, minReconnect, maxReconnect time.Duration, cb EventCallbackType) *Listener {
	return NewDialListener(nil, dsn, minReconnect, maxReconnect, cb)
}

// NewDialListener is like [NewListener], with sockets from d.
func NewDialListener(d Dialer, dsn string, minReconnect, maxReconnect time.Duration, cb EventCallbackType) *Listener {
	l := &Listener{Notify: make(chan *Notification, notifyBuffer), channels: map[string]bool{}, next: make(chan struct{})}
	l.life, l.end = context.WithCancel(context.Background())
	minReconnect = max(minReconnect, time.Millisecond)
	go l.run(lateConnector{dsn, d}, minReconnect, max(minReconnect, maxReconnect), func(event ListenerEventType, err error) {
		if cb != nil && l.life.Err() == nil {
			cb(event, err)
		}
	})
	return l
}

func (l *Listener) run(connector lateConnector, shortest, longest time.Duration, report EventCallbackType) {
	defer close(l.Notify)
	event, pause := ListenerEventConnected, shortest
	for l.life.Err() == nil {
		incoming := make(chan *Notification)
		c, err := l.connect(connector, incoming)
		if err != nil {
			report(ListenerEventConnectionAttemptFailed, err)
			l.sleep(pause)
			pause += min(pause, longest-pause)
			continue
		}
		earliest := time.Now().Add(shortest)
		report(event, nil)
		if event == ListenerEventReconnected {
			l.send(c, nil)
		}
		for n := range incoming {
			l.send(c, n)
		}
		l.mu.Lock()
		l.current = nil
		l.mu.Unlock()
		report(ListenerEventDisconnected, c.Err())
		event, pause = ListenerEventReconnected, shortest
		l.sleep(time.Until(earliest))
	}
}

// connect opens a connection, subscribes it to every channel, and makes it the
// current one.
func (l *Listener) connect(connector lateConnector, incoming chan<- *Notification) (*ListenerConn, error) {
	c, err := openListenerConn(l.life, connector, incoming)
	if err != nil {
		return nil, err
	}
	l.commands.Lock()
	defer l.commands.Unlock()
	for channel := range l.channels {
		if _, err := c.Listen(channel); err != nil {
			_ = c.Close()
			return nil, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.next)
	l.current, l.next = c, make(chan struct{})
	return c, nil
}

// send waits until Notify takes n. If c is closed first, n is dropped, and the nil
// that follows the next connection tells the reader of the gap.
func (l *Listener) send(c *ListenerConn, n *Notification) {
	select {
	case l.Notify <- n:
	case <-c.closed:
	case <-l.life.Done():
	}
}

func (l *Listener) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.life.Done():
	}
}

// state returns the connection, if any, and a channel that announces the next.
func (l *Listener) state() (c *ListenerConn, next <-chan struct{}, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return nil, nil, net.ErrClosed
	}
	return l.current, l.next, nil
}

// NotificationChannel returns Notify.
func (l *Listener) NotificationChannel() <-chan *Notification { return l.Notify }

// Listen subscribes to a channel, whose name is case-sensitive. It returns when
// the server has answered, and so waits for as long as there is no connection,
// or until Close.
func (l *Listener) Listen(channel string) error {
	for {
		retry, err := l.tryListen(channel)
		if retry == nil {
			return err
		}
		select {
		case <-retry:
		case <-l.life.Done():
		}
	}
}

func (l *Listener) tryListen(channel string) (retry <-chan struct{}, err error) {
	l.commands.Lock()
	defer l.commands.Unlock()
	c, next, err := l.state()
	switch {
	case err != nil:
		return nil, err
	case l.channels[channel]:
		return nil, ErrChannelAlreadyOpen
	case c == nil:
		return next, nil
	}
	executed, err := c.Listen(channel)
	if !executed {
		// run may be blocked sending to Notify, and this caller may be Notify's only
		// reader. Closing c unblocks run, so that it can reconnect.
		_ = c.Close()
		return next, nil
	}
	if err == nil {
		l.channels[channel] = true
	}
	return nil, err
}

// Unlisten ends a subscription. It does not wait for a connection. Notifications
// that were already on their way are still delivered.
func (l *Listener) Unlisten(channel string) error {
	l.commands.Lock()
	defer l.commands.Unlock()
	if l.life.Err() == nil && !l.channels[channel] {
		return ErrChannelNotOpen
	}
	err := l.unlisten(QuoteIdentifier(channel))
	if err == nil {
		delete(l.channels, channel)
	}
	return err
}

// UnlistenAll is like [Listener.Unlisten], for every channel.
func (l *Listener) UnlistenAll() error {
	l.commands.Lock()
	defer l.commands.Unlock()
	err := l.unlisten("*")
	if err == nil {
		clear(l.channels)
	}
	return err
}

// unlisten treats a lost connection as success, since its subscriptions have ended too.
func (l *Listener) unlisten(target string) error {
	c, _, err := l.state()
	if c == nil {
		return err
	}
	if executed, err := c.ExecSimpleQuery("UNLISTEN " + target); executed {
		return err
	}
	return nil
}

// Ping checks with one round trip that the server answers. It fails at once
// while there is no connection.
func (l *Listener) Ping() error {
	c, _, err := l.state()
	switch {
	case err != nil:
		return err
	case c == nil:
		return errNoConnection
	}
	return c.Ping()
}

// Close disconnects for good. From then on every method that returns an error
// returns [net.ErrClosed].
func (l *Listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return net.ErrClosed
	}
	l.end()
	if l.current != nil {
		_ = l.current.Close() // Listen may have closed it already
	}
	return nil
}
