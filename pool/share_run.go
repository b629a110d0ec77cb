package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/tracing"
)

// maxSharedBytes ends a shared write, so that large arguments are not gathered without bound.
const maxSharedBytes = 256 << 10

// roundTrip sends the requests in one write, each with a Sync of its own, and answers
// them in order. It answers every request that it takes. An error means that it took none.
func (q *queue) roundTrip(ctx context.Context, c *query.Conn) (err error) {
	var x *session.Exchange
	if panicked := contain(c, func() { x, err = c.Borrow(ctx) }); panicked != nil || err != nil {
		return cmp.Or(err, panicked)
	}
	sent := c.Queue(x)
	sent.ForbidLookups()
	for x.Unsent() < maxSharedBytes {
		r := q.take()
		if r == nil {
			break
		}
		call := &r.call
		if call.alone = !appendCall(c, sent, call); !call.alone {
			call.span = c.Trace(call.ctx, tracing.Query, call.sql, stmt.Values(call.args))
		}
		q.place(r)
	}
	q.seal()
	var lost error
	if contain(c, func() { lost = sent.Flush() }) != nil {
		_, _, lost = x.Receive()
	}
	for len(q.unanswered) > 0 {
		call := &q.unanswered[0].call
		if lost != nil {
			call.err = call.span.End("", lost)
		} else if contain(c, func() { lost = receiveCall(c, x, sent, call) }) != nil {
			_, _, lost = x.Receive()
			call.err = call.span.End("", lost)
		}
		// A call that is known not to have run is retried alone. That happens only if the write
		// failed or no reply had come, and then it holds for every call.
		call.alone = call.alone || session.SafeToRetry(call.err)
		q.answer()
	}
	_ = x.Close(lost) // each call has been told
	return nil
}

// contain ends the session if f panics, in a notice handler for one, and returns the reason.
func contain(c *query.Conn, f func()) (reason error) {
	if panicked := query.Contain(func() error { f(); return nil }); panicked != nil {
		return c.Session().Break(panicked)
	}
	return nil
}

// appendCall reports whether the call was appended. Whatever stands in its way, a
// refusal or a panic too, it meets again when it runs alone.
func appendCall(c *query.Conn, sent *query.Queue, call *call) (appended bool) {
	defer func() {
		if !appended {
			_ = recover()
		}
	}()
	// The text may read differently here, under standard_conforming_strings=off.
	st := c.Statements().Get(call.sql)
	if !mayShare(&st.Info) || sent.Run(st, call.args) != nil {
		return false
	}
	sent.Sync()
	return true
}

// receiveCall reads one call's results. It returns an error only if the connection
// is lost, and then no later call can be answered.
func receiveCall(c *query.Conn, x *session.Exchange, sent *query.Queue, call *call) (lost error) {
	var r, sync result.Result
	sent.Next(&r)
	hasRows := r.Peek()
	switch call.want {
	case wantRow:
		call.row.Hold(&r)
	case wantRows:
		call.rows = result.SetAside(call.ctx, &r)
	}
	sent.Finish(&r)
	sent.Next(&sync)
	sent.Finish(&sync)
	err := cmp.Or(r.Err, c.Annotate(sync.Err, call.sql))
	if c.Session().Err() != nil {
		_, _, lost = x.Receive()
		if err != nil && !r.Stale && !errors.Is(err, session.ErrClosed) {
			err = fmt.Errorf("%w; then %w", err, lost)
		}
	}
	call.alone, call.tag, call.err = r.Stale, r.Tag, call.span.End(r.Tag, err)
	switch {
	case call.want == wantRow:
		call.row.End(err)
		call.err = call.row.Err()
	case call.want == wantRows && hasRows: // the error comes after the rows
		call.rows.SetOutcome(err)
		call.err = nil
	case err != nil:
		call.rows = nil
	}
	return lost
}
