package conn

import (
	"context"

	"github.com/pqwire/pqwire/protocol"
)

// A Notice is a warning or remark from the server, passed to [Config.OnNotice].
type Notice = protocol.Diagnostics

// A Notification is a message sent with NOTIFY: the sender's PID, the Channel
// and the Payload.
type Notification = protocol.NotificationResponse

// WaitForNotification returns the oldest notification not yet returned, and
// waits for one if there is none. Those that arrive during other calls are kept
// for it, unless [Config.OnNotification] takes them. The end of ctx ends only
// the wait. Package notify has a listener that survives the loss of its connection.
func (c *Conn) WaitForNotification(ctx context.Context) (*Notification, error) {
	return c.inner().WaitForNotification(ctx)
}
