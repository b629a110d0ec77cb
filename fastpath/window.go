package fastpath

import (
	"context"
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
)

const (
	// maxInFlight is enough to hide a round trip of some milliseconds. A cancel
	// stops only the running call, so it also bounds what runs after one.
	maxInFlight = 256

	// flushSize keeps large arguments from piling up in the write buffer.
	flushSize = 32 << 10
)

// run sends the requests that have no error yet, and leaves each with its outcome.
func (b *batch) run(ctx context.Context) {
	if !slices.ContainsFunc(b.requests, func(r request) bool { return r.reply.Err == nil }) {
		return
	}
	x, err := b.c.Exchange(ctx)
	if err != nil {
		fail(b.requests, session.NotRun(err))
		return
	}
	window, err := b.start(x)
	if err != nil {
		fail(b.requests, session.NotRun(x.Close(err)))
		return
	}
	f := callWindow{c: b.c, x: x, requests: b.requests}
	for f.received < len(f.requests) {
		if f.sent-f.received <= window/2 {
			f.send(min(f.received+window, len(f.requests)))
		}
		f.receive()
	}
	_ = x.Close(nil) // every call has its own outcome, which nothing can change now
}

// start returns how many calls may be in flight.
func (b *batch) start(x *session.Exchange) (window int, err error) {
	defer b.c.Starting(b.changes, nil)
	if len(b.requests) == 1 {
		return 1, nil
	}
	// A pooler may give the backend away at any ReadyForQuery outside a
	// transaction, with the replies to later calls still on their way.
	if stays, err := b.c.StaysOnBackend(x); !stays {
		return 1, err
	}
	return maxInFlight, nil
}

// A callWindow moves requests through an exchange. It passes over those with an error.
type callWindow struct {
	c              *query.Conn
	x              *session.Exchange
	requests       []request
	sent, received int
}

// send sends the requests before end.
func (f *callWindow) send(end int) {
	for f.sent < end {
		first := f.sent
		for ; f.sent < end && f.x.Unsent() < flushSize; f.sent++ {
			if r := &f.requests[f.sent]; r.reply.Err == nil {
				if err := r.def.Append(f.c, f.x, r.formats, r.args, r.format); err != nil {
					r.reply.Err = session.NotRun(err)
				}
			}
		}
		err := f.x.Flush()
		switch {
		case err == nil:
		case f.x.Unsent() > 0 || f.x.Session().Err() == nil: // interrupted before the write
			f.x.Discard()
			fail(f.requests[first:], session.NotRun(err))
			f.sent = len(f.requests)
		default:
			f.lose(err)
		}
	}
}

// receive reads the reply to the oldest request.
func (f *callWindow) receive() {
	r := &f.requests[f.received]
	if r.reply.Err == nil {
		if err := r.reply.Receive(f.x); err != nil {
			f.lose(err)
		}
		r.settings = f.c.State().Settings()
	}
	f.received++
}

// lose ends a callWindow whose session has ended.
func (f *callWindow) lose(err error) {
	fail(f.requests[f.received:f.sent], err)
	fail(f.requests[f.sent:], session.NotRun(fmt.Errorf("not sent: %w: %v", session.ErrClosed, f.x.Session().Err())))
	f.sent = len(f.requests)
}

// fail gives err to the requests that have no error yet.
func fail(requests []request, err error) {
	for i := range requests {
		if reply := &requests[i].reply; reply.Err == nil {
			reply.Err = err
		}
	}
}
