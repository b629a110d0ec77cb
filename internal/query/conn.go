package query

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
)

// A Conn is a session and what is remembered about it. Its fields are not
// exported because conn.Conn would inherit them.
type Conn struct {
	session *session.Session
	origin  session.Origin
	tracer  tracing.Tracer // nil for none

	tx        atomic.Pointer[Tx] // the open transaction, if Begin opened it
	unchecked atomic.Bool        // the session may have stopped meeting its target

	savepoints atomic.Uint64

	mu          sync.Mutex
	attachments []any    // guarded by mu
	retired     []string // statements to close with the next flight; guarded by mu
	anyRetired  atomic.Bool

	// The rest belongs to whoever holds the exchange.
	cache       cache
	names       namer
	args        arguments
	facts       facts
	shared      []*Call // scratch for RunShared
	sharing     bool    // others' statements are appended, so nothing can be asked first
	baseTypes   map[uint32]uint32
	description protocol.RowDescription
}

// New takes over a connection that has finished startup.
func New(e session.Established, options session.Options, origin session.Origin, tracer tracing.Tracer) *Conn {
	c := &Conn{origin: origin, tracer: tracer}
	if tracer != nil {
		options.OnCancel = c.traceCancel
	}
	c.session = session.New(e, options)
	c.facts.targetChecked.Store(monotonic())
	return c
}

// Session returns the session. Use Conn.Exchange rather than its Begin.
func (c *Conn) Session() *session.Session { return c.session }

// Origin says where the session was opened.
func (c *Conn) Origin() *session.Origin { return &c.origin }

// Exchange borrows the session, and first sends a BEGIN that was held back.
func (c *Conn) Exchange(ctx context.Context) (*session.Exchange, error) {
	x, err := c.session.Begin(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.sendBegin(x); err != nil {
		return nil, x.Close(err)
	}
	return x, nil
}

// Check notices a dead connection without a round trip.
func (c *Conn) Check(ctx context.Context) error {
	x, err := c.session.Begin(ctx)
	if err != nil {
		return err
	}
	return x.Close(nil)
}

// Ping makes one round trip.
func (c *Conn) Ping(ctx context.Context) error {
	x, err := c.session.Begin(ctx)
	if err != nil {
		return err
	}
	if err = x.Close(aside(x, "", nil)); err != nil {
		return session.NotRun(err)
	}
	return nil
}

// Status is the transaction status, counting a BEGIN that is held back.
func (c *Conn) Status() byte {
	if c.heldBegin() != nil {
		return session.StatusInTx
	}
	return c.session.Status()
}

// Attachment returns the connection's one value of type T, zero at first. It is
// where sibling packages keep what they remember per connection.
func Attachment[T any](c *Conn) *T {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range c.attachments {
		if found, ok := a.(*T); ok {
			return found
		}
	}
	created := new(T)
	c.attachments = append(c.attachments, created)
	return created
}

// aside runs a statement of the driver's own as a simple query, in a round trip
// of its own, and passes each row to onRow. It must have no effect that matters
// if it is repeated.
func aside(x *session.Exchange, sql string, onRow func([][]byte)) error {
	if err := x.Query(sql); err != nil {
		return err
	}
	if err := x.Flush(); err != nil {
		return err
	}
	x.MarkRetrySafe()
	return receiveUntil(x, protocol.TypeReadyForQuery, onRow)
}

// receiveUntil reads up to and including a reply of type last. After a server's
// error it goes on only if it is waiting for ReadyForQuery.
func receiveUntil(x *session.Exchange, last byte, onRow func([][]byte)) (first error) {
	for {
		typ, body, err := x.Receive()
		switch {
		case typ == protocol.TypeErrorResponse && last == protocol.TypeReadyForQuery:
			if first == nil {
				first = err
			}
		case err != nil:
			return err
		case typ == last:
			return first
		case typ == protocol.TypeDataRow && onRow != nil:
			var row protocol.DataRow
			if err := row.Decode(body); err != nil {
				return x.Malformed(err)
			}
			onRow(row.Values)
		case !x.Owed(), isCopyStart(typ):
			return x.Malformed(fmt.Errorf("message %q came where %q was due", typ, last))
		}
	}
}

func isCopyStart(typ byte) bool {
	return typ == protocol.TypeCopyInResponse || typ == protocol.TypeCopyOutResponse || typ == protocol.TypeCopyBothResponse
}

// appendUnnamed appends Parse, Bind and Execute for one of the driver's own statements.
func appendUnnamed(x *session.Exchange, sql string, params ...[]byte) {
	// These can only fail for a zero byte or a huge message.
	_ = x.Parse(&protocol.Parse{SQL: sql})
	_ = x.Bind(&protocol.Bind{Params: params})
	_ = x.Execute("", 0)
}
