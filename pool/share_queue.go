package pool

import (
	"context"
	"sync"

	"github.com/pqwire/pqwire/internal/engine"
)

// A queue is the requests of one connection for one round trip.
type queue struct {
	// The carrier's.
	requests   []*request
	next       int        // the first that has not been taken
	unanswered []*request // written, oldest first; overlays the taken part of requests
	sent       int64

	// cancel stops the statements on the server. It could hit any of them, so it
	// waits until no caller is left.
	cancel  context.CancelFunc
	mu      sync.Mutex
	callers int // who wait for a written request; guarded by mu
}

var _ engine.Queue = (*queue)(nil)

// take returns the next request whose caller has not left.
func (q *queue) take() *request {
	for q.next < len(q.requests) {
		r := q.requests[q.next]
		if q.next++; r.state.CompareAndSwap(waiting, taken) {
			return r
		}
	}
	return nil
}

func (q *queue) Take() *engine.Call {
	if r := q.take(); r != nil {
		return &r.call
	}
	return nil
}

func (q *queue) Placed() {
	r := q.requests[q.next-1]
	if r.call.Alone {
		r.wake(taken)
		return
	}
	if q.unanswered == nil {
		q.unanswered = q.requests[:0]
	}
	q.unanswered, q.sent = append(q.unanswered, r), q.sent+1
	q.mu.Lock()
	q.callers++
	q.mu.Unlock()
	r.queue = q
	r.state.Store(written)
}

func (q *queue) Answered() {
	r := q.unanswered[0]
	q.unanswered = q.unanswered[1:]
	rows := r.call.Rows
	switch delivered := r.wake(written); {
	case delivered && len(q.unanswered) > 0:
		q.leave()
	case !delivered && rows != nil:
		_ = rows.Close()
	}
}

// leave notes that one caller waits no more.
func (q *queue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.callers--; q.callers == 0 {
		q.cancel()
	}
}

// give lets the first caller run its statement itself, and reports whether there is one.
func (q *queue) give(m *member) bool {
	r := q.take()
	if r == nil {
		return false
	}
	r.given, r.call.Alone = m, true
	return r.wake(taken)
}

func (q *queue) fail(err error) {
	for r := q.take(); r != nil; r = q.take() {
		r.call.Err = err
		r.wake(taken)
	}
}
