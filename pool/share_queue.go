package pool

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/pqwire/pqwire/internal/query"
)

// A queue is the requests of one connection for one round trip.
type queue struct {
	// The carrier's.
	pool       *Pool
	member     *member
	requests   []*request
	next       int           // the first that has not been taken
	unanswered []*request    // written, oldest first; overlays the taken part of requests
	since      time.Duration // after epoch, when the oldest of them could start
	behind     bool          // it is not the first of its write

	// cancel stops the statements on the server. It could hit any of them, so it
	// waits until no caller is left.
	cancel  context.CancelFunc
	callers atomic.Int32 // who wait for a written request, and the carrier until Sealed
}

var _ query.Queue = (*queue)(nil)

// run sends the requests on m in one write, answers them, and releases m.
func (q *queue) run(m *member) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	q.member, q.cancel = m, cancel
	q.callers.Store(1)
	err := m.inner().RunShared(ctx, q)
	// Callers that were just answered often come straight back. If the first of
	// them found the connection idle, it would spend a round trip on it alone.
	runtime.Gosched()
	m.release()
	if err != nil {
		q.give(nil) // if the trouble lasts, a caller gets to report it
	}
}

// take returns the next request whose caller has not left, and is not about to.
func (q *queue) take() *request {
	for q.next < len(q.requests) {
		r := q.requests[q.next]
		if q.next++; r.call.Ctx.Err() == nil && r.state.CompareAndSwap(waiting, taken) {
			return r
		}
	}
	return nil
}

func (q *queue) Take() *query.Call {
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
	q.unanswered = append(q.unanswered, r)
	q.callers.Add(1)
	r.queue = q
	r.state.Store(written)
}

func (q *queue) Sealed() {
	q.pool.putBack(q) // or they would wait for a write that they are not in
	q.pool.shared.Add(int64(len(q.unanswered)))
	q.since = time.Since(epoch)
	q.leave()
}

func (q *queue) Answered() {
	r, now := q.unanswered[0], time.Since(epoch)
	if !r.call.Alone {
		q.pool.slow.note(q.member, r.call.SQL, now-q.since, !q.behind, r.call.Err)
	}
	q.unanswered, q.since, q.behind = q.unanswered[1:], now, true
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
	if q.callers.Add(-1) == 0 {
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
