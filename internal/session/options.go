package session

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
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

// Origin says where and how a session was opened.
type Origin struct {
	Host               string
	Port               int
	User, Database     string
	ProtocolVersion    uint32
	Replication        bool
	TargetSessionAttrs string // as libpq spells it; empty means "any"
}

// StatementMode says when statements get a name on the server.
type StatementMode int

// The statement modes.
const (
	ModeAuto StatementMode = iota
	ModeOneShot
	ModeNamed
)

// Options are the driver's own settings. Zero means the default.
type Options struct {
	StatementMode      StatementMode
	StatementCacheSize int
	CancelGracePeriod  time.Duration
	MaxMessageSize     int
	SpoolMemory        int64
	SpoolLimit         int64
	DisableFastpath    bool
	OnNotice           func(*Notice)
	OnNotification     func(*Notification)
	Types              *types.Registry
	Tracer             *protocol.Tracer

	// OnCancel is called, on a goroutine of the session's, before the first cancel
	// request for an exchange. end then learns whether the session survived.
	// Neither may block.
	OnCancel func(ctx context.Context) (end func(error))
}

func (o Options) withDefaults() Options {
	o.StatementCacheSize = cmp.Or(o.StatementCacheSize, 256)
	o.CancelGracePeriod = cmp.Or(o.CancelGracePeriod, time.Second)
	o.MaxMessageSize = cmp.Or(o.MaxMessageSize, 1<<30)
	o.SpoolMemory = cmp.Or(o.SpoolMemory, 4<<20)
	o.SpoolLimit = cmp.Or(o.SpoolLimit, 4<<30)
	return o
}
