package notify

import (
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/listen"
	"github.com/pqwire/pqwire/internal/query"
)

// An Event is a [Notification] or a [Gap].
type Event interface{ isEvent() }

// A Notification is a message sent with NOTIFY or pg_notify.
type Notification struct {
	Channel string
	Payload string
	PID     uint32 // of the sender's session
}

// A Gap stands where notifications may have been missed. Every channel is listened
// to again by the time it is delivered, so state that is read afresh now is complete.
type Gap struct {
	Err error // what ended the last connection
}

func (Notification) isEvent() {}
func (Gap) isEvent()          {}

// A receiver passes what happens on to the reader of events.
type receiver struct {
	listener *listen.Listener
	events   chan<- Event
	onError  func(error)
}

func (r receiver) Connected(lost error, abandon <-chan struct{}) {
	if lost != nil {
		r.send(Gap{Err: lost}, abandon)
	}
}

func (r receiver) Notified(n *conn.Notification, abandon <-chan struct{}) {
	r.send(Notification{Channel: n.Channel, Payload: n.Payload, PID: n.PID}, abandon)
}

func (r receiver) Disconnected(reason error)  { r.report(reason) }
func (r receiver) AttemptFailed(reason error) { r.report(reason) }

func (r receiver) report(err error) {
	if r.onError != nil && !r.listener.Closed() {
		_ = query.Contain(func() error { r.onError(err); return nil })
	}
}

func (r receiver) send(event Event, abandon <-chan struct{}) {
	select {
	case r.events <- event:
	case <-abandon:
	}
}
