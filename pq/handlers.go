package pq

import (
	"context"
	"database/sql/driver"

	"github.com/pqwire/pqwire/conn"
)

// A Notification is a message sent with NOTIFY.
type Notification struct {
	BePid   int    // the sender's process id
	Channel string // the channel's name
	Extra   string // the payload
}

func newNotification(n *conn.Notification) *Notification {
	return &Notification{BePid: int(n.PID), Channel: n.Channel, Extra: n.Payload}
}

// NoticeHandler returns the handler of c, or nil. It panics if c is not a
// connection of this package.
func NoticeHandler(c driver.Conn) func(*Error) { return c.(*connection).onNotice }

// SetNoticeHandler makes handler receive the notices of c; nil drops them. The
// handler runs within the call that reads the notice, and must not use c. It
// panics if c is not a connection of this package.
func SetNoticeHandler(c driver.Conn, handler func(*Error)) {
	own := c.(*connection)
	own.onNotice = handler
	if handler == nil {
		own.session().SwapNoticeHandler(nil)
		return
	}
	own.session().SwapNoticeHandler(func(n *conn.Notice) { handler(newError(n)) })
}

// SetNotificationHandler is like [SetNoticeHandler], for the notifications that
// arrive during calls on c. To wait for them, use a [Listener].
func SetNotificationHandler(c driver.Conn, handler func(*Notification)) {
	session := c.(*connection).session()
	if handler == nil {
		session.SwapNotificationHandler(nil)
		return
	}
	session.SwapNotificationHandler(func(n *conn.Notification) { handler(newNotification(n)) })
}

// A NoticeHandlerConnector gives each new connection a notice handler.
type NoticeHandlerConnector struct {
	driver.Connector
	handler func(*Error)
}

// Connect connects, and calls [SetNoticeHandler].
func (n *NoticeHandlerConnector) Connect(ctx context.Context) (driver.Conn, error) {
	c, err := n.Connector.Connect(ctx)
	if err == nil {
		SetNoticeHandler(c, n.handler)
	}
	return c, err
}

// ConnectorWithNoticeHandler wraps c. If c is such a wrapper already, it gets
// the new handler and is returned.
func ConnectorWithNoticeHandler(c driver.Connector, handler func(*Error)) *NoticeHandlerConnector {
	wrapper, ok := c.(*NoticeHandlerConnector)
	if !ok {
		wrapper = &NoticeHandlerConnector{Connector: c}
	}
	wrapper.handler = handler
	return wrapper
}

// ConnectorNoticeHandler returns the handler of a [*NoticeHandlerConnector], and
// nil for any other connector.
func ConnectorNoticeHandler(c driver.Connector) func(*Error) {
	if wrapper, ok := c.(*NoticeHandlerConnector); ok {
		return wrapper.handler
	}
	return nil
}

// A NotificationHandlerConnector gives each new connection a notification handler.
type NotificationHandlerConnector struct {
	driver.Connector
	handler func(*Notification)
}

// Connect connects, and calls [SetNotificationHandler].
func (n *NotificationHandlerConnector) Connect(ctx context.Context) (driver.Conn, error) {
	c, err := n.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	SetNotificationHandler(c, n.handler)
	if n.handler != nil {
		deliverQueued(c.(*connection).Native(), n.handler)
	}
	return c, nil
}

// deliverQueued passes on the notifications that arrived during the login, before
// there was a handler.
func deliverQueued(c *conn.Conn, handler func(*Notification)) {
	// With a context that has ended, only what is queued already is returned.
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	for {
		n, err := c.WaitForNotification(ended)
		if err != nil {
			return
		}
		handler(newNotification(n))
	}
}

// ConnectorWithNotificationHandler wraps c. If c is such a wrapper already, it
// gets the new handler and is returned.
func ConnectorWithNotificationHandler(c driver.Connector, handler func(*Notification)) *NotificationHandlerConnector {
	wrapper, ok := c.(*NotificationHandlerConnector)
	if !ok {
		wrapper = &NotificationHandlerConnector{Connector: c}
	}
	wrapper.handler = handler
	return wrapper
}

// ConnectorNotificationHandler returns the handler of a
// [*NotificationHandlerConnector], and nil for any other connector.
func ConnectorNotificationHandler(c driver.Connector) func(*Notification) {
	if wrapper, ok := c.(*NotificationHandlerConnector); ok {
		return wrapper.handler
	}
	return nil
}
