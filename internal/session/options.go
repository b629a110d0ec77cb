package session

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/pqwire/pqwire/protocol"
)

// Established is what startup hands over after the first ReadyForQuery.
type Established struct {
	Conn       net.Conn // carries the messages: TLS, or Socket itself
	Socket     net.Conn // what the dialer returned
	Reader     *protocol.Reader
	PID        uint32
	CancelKey  []byte // empty if the server sent no BackendKeyData
	Parameters map[string]string

	// Notifications arrived during startup, as a login trigger can cause.
	Notifications []*protocol.NotificationResponse

	// DialCancel opens a connection to the same address, with the same dialer
	// and TLS, that is ready for a CancelRequest.
	DialCancel func(context.Context) (net.Conn, error)
}

// An Observer is told what the replies say about the session, as they are read.
type Observer interface {
	ParameterChanged(name, value string)
	CommandCompleted(tag []byte)
	// Ready says whether the session was in a transaction block before a
	// ReadyForQuery, and whether it is now.
	Ready(wasInTx, inTx bool)
}

// Options are the driver's own settings. Zero means the default.
type Options struct {
	CancelGracePeriod time.Duration
	MaxMessageSize    int
	SpoolMemory       int64
	SpoolLimit        int64
	OnNotice          func(*Notice)
	OnNotification    func(*Notification)
	Tracer            *protocol.Tracer

	// OnCancel is called, on a goroutine of the session's, before the first cancel
	// request for an exchange. end then learns whether the session survived.
	// Neither may block.
	OnCancel func(ctx context.Context) (end func(error))
}

func (o Options) withDefaults() Options {
	o.CancelGracePeriod = cmp.Or(o.CancelGracePeriod, time.Second)
	o.MaxMessageSize = cmp.Or(o.MaxMessageSize, 1<<30)
	o.SpoolMemory = cmp.Or(o.SpoolMemory, 4<<20)
	o.SpoolLimit = cmp.Or(o.SpoolLimit, 4<<30)
	return o
}
