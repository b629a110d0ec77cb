package pool

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

// A queue is the requests of one connection for one round trip.
type queue struct {
	// Only the worker uses these.
	pool       *Pool
	conn       *pooledConn
	requests   []*request
	next       int           // the first that has not been taken
	unanswered []*request    // written, oldest first; reuses the array of requests
	since      time.Duration // when the server could start on unanswered[0], since epoch
	behind     bool          // unanswered[0] is not the first of its write

	// cancel stops the statements on the server. It could hit any of them, so it
	// waits until no caller is left.
	cancel context.CancelFunc
	// callers counts those awaiting a result, plus one until seal.
	callers atomic.Int32
}

// run sends the requests on pc in one write, answers them, and releases pc.
func (q *queue) run(pc *pooledConn) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	q.conn, q.cancel = pc, cancel
	q.callers.Store(1)
	err := q.roundTrip(ctx, pc.inner())
	// Callers that were just answered often come straight back. If the first of
	// them found the connection idle, it would spend a round trip on it alone.
	runtime.Gosched()
	pc.release()
	if err != nil {
		q.give(nil) // if the trouble lasts, a caller gets to report it
	}
}

// take returns the next request whose caller has not left, and is not about to.
func (q *queue) take() *request {
	for q.next < len(q.requests) {
		r := q.requests[q.next]
		q.next++
		// The call may be read only once it is taken, as a caller who leaves clears it.
		if !r.state.CompareAndSwap(waiting, taken) {
			continue
		}
		if r.call.ctx.Err() == nil {
			return r
		}
		r.state.Store(waiting) // its caller is about to abandon it
	}
	return nil
}

// place says that r will be written, unless it has to run alone.
func (q *queue) place(r *request) {
	if r.call.alone {
		r.wake(taken)
		return
	}
	if q.unanswered == nil {
		q.unanswered = q.requests[:0]
	}
	q.unanswered = append(q.unanswered, r)
	// The caller may leave long before the reply comes, so keep only what the reply needs.
	clear(r.call.args)
	if r.call.want != wantRows {
		r.call.ctx = context.Background()
	}
	q.callers.Add(1)
	r.queue = q
	r.state.Store(written)
}

// seal says that no more will be taken, and comes just before the write.
func (q *queue) seal() {
	q.pool.putBack(q) // requests that did not fit must not wait for this write
	q.pool.shared.Add(int64(len(q.unanswered)))
	q.since = time.Since(epoch)
	q.leave()
}

// answer hands the oldest written request back to its caller.
func (q *queue) answer() {
	r, now := q.unanswered[0], time.Since(epoch)
	if !r.call.alone {
		q.pool.slow.note(q.conn, r.call.text, now-q.since, !q.behind, r.call.err)
	}
	q.unanswered, q.since, q.behind = q.unanswered[1:], now, true
	rows := r.call.rows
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
func (q *queue) give(pc *pooledConn) bool {
	r := q.take()
	if r == nil {
		return false
	}
	r.given, r.call.alone = pc, true
	return r.wake(taken)
}

func (q *queue) fail(err error) {
	for r := q.take(); r != nil; r = q.take() {
		r.call.err = err
		r.wake(taken)
	}
}
