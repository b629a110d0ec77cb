package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/socket"
	"github.com/pqwire/pqwire/protocol"
)

// A Notification is a message sent with NOTIFY.
type Notification = protocol.NotificationResponse

// Bounds on what a server can make the session remember.
const (
	maxParameters        = 256
	maxParameterSize     = 64 << 10
	maxNotificationBytes = 16 << 20
)

var errHandlerPanicked = errors.New("a notice or notification handler panicked")

func (s *Session) handleAsync(typ byte, body []byte) error {
	switch typ {
	case protocol.TypeParameterStatus:
		if len(body) > maxParameterSize {
			return fmt.Errorf("ParameterStatus of %d bytes", len(body))
		}
		var m protocol.ParameterStatus
		if err := m.Decode(body); err != nil {
			return err
		}
		s.setParameter(m.Name, m.Value)
	case protocol.TypeNoticeResponse:
		var m protocol.NoticeResponse
		if err := m.Decode(body); err != nil {
			return err
		}
		if handle := s.onNotice.Load(); *handle != nil {
			s.callHandler(func() { (*handle)(&m.Diagnostics) })
		}
	default:
		m := new(Notification)
		if err := m.Decode(body); err != nil {
			return err
		}
		s.deliver(m)
	}
	return nil
}

// deliver passes a notification to the handler, or queues it if there is none.
func (s *Session) deliver(n *Notification) {
	if handle := s.onNotification.Load(); *handle != nil {
		s.callHandler(func() { (*handle)(n) })
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notifications.push(n)
}

// SwapNoticeHandler installs the handler for notices and returns the old one.
func (s *Session) SwapNoticeHandler(handle func(*Notice)) func(*Notice) {
	return *s.onNotice.Swap(&handle)
}

// SwapNotificationHandler installs the handler for notifications and returns the old one.
func (s *Session) SwapNotificationHandler(handle func(*Notification)) func(*Notification) {
	return *s.onNotification.Swap(&handle)
}

// callHandler ends the session if a panic unwinds through the exchange.
func (s *Session) callHandler(call func()) {
	returned := false
	defer func() {
		if !returned {
			_ = s.Break(errHandlerPanicked)
		}
	}()
	call()
	returned = true
}

func (s *Session) setParameter(name, value string) {
	s.mu.Lock()
	old, known := s.parameters[name]
	if known || len(s.parameters) < maxParameters {
		s.parameters[name] = value
	}
	s.mu.Unlock()
	if !known || old != value {
		s.observer.ParameterChanged(name, value)
	}
}

// A notificationQueue holds notifications until they are waited for. A nil
// entry marks a place where some were dropped.
type notificationQueue struct {
	entries []*Notification
	bytes   int
}

func notificationSize(n *Notification) int { return 64 + len(n.Channel) + len(n.Payload) }

func (q *notificationQueue) push(n *Notification) {
	switch size := notificationSize(n); {
	case q.bytes+size <= maxNotificationBytes:
		q.entries, q.bytes = append(q.entries, n), q.bytes+size
	case len(q.entries) == 0 || q.entries[len(q.entries)-1] != nil:
		q.entries = append(q.entries, nil)
	}
}

func (s *Session) takeNotification() (*Notification, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := &s.notifications
	if len(q.entries) == 0 {
		return nil, nil
	}
	n := q.entries[0]
	q.entries[0], q.entries = nil, q.entries[1:]
	if n == nil {
		return nil, ErrNotificationsLost
	}
	q.bytes -= notificationSize(n)
	return n, nil
}

// WaitForNotification returns the oldest unread notification. The end of ctx
// only ends the wait: nothing is running, so nothing is cancelled.
func (s *Session) WaitForNotification(ctx context.Context, permit Permit) (*Notification, error) {
	if err := refusal(permit); err != nil {
		return nil, err
	}
	if n, err := s.takeNotification(); n != nil || err != nil {
		return n, err
	}
	x, err := s.enter(ctx, permit)
	if err != nil {
		return nil, err
	}
	ctx, stopWaiting := context.WithCancelCause(ctx)
	defer stopWaiting(nil)
	x.stopWaiting.Store(&stopWaiting)
	if !x.interruption.CompareAndSwap(nil, &tooLate) {
		return nil, x.Close(x.Err())
	}
	stop := s.link.WakeOn(ctx)
	n, err := s.takeNotification() // one may have come behind the rows that enter set aside
	for n == nil && err == nil {
		if _, _, err = x.step(); err == nil {
			n, err = s.takeNotification()
		}
	}
	stop()
	if errors.Is(err, socket.ErrWoken) {
		err = ContextError(ctx)
	}
	return n, x.Close(err)
}
