package pool

import (
	"slices"
	"sync"
	"sync/atomic"
)

// maxQueue bounds the statements that one slow statement can hold up.
const maxQueue = 64

// The waitingList holds the requests that have no connection yet. It does no
// I/O: a connection that comes free moves its share to a queue of its own.
type waitingList struct {
	mu       sync.Mutex
	requests []*request // guarded by mu
	workers  int        // goroutines in work; guarded by mu
	busy     int        // of those, the ones that have a queue; guarded by mu
	queued   int        // requests in those queues; guarded by mu

	count atomic.Int32 // len(requests)
}

func (p *Pool) enqueue(r *request) {
	w := &p.waiting
	w.mu.Lock()
	defer w.mu.Unlock()
	// While every connection is stuck, nothing else removes abandoned requests.
	if len(w.requests) == cap(w.requests) {
		w.requests = slices.DeleteFunc(w.requests, func(r *request) bool { return r.state.Load() == abandoned })
	}
	w.requests = append(w.requests, r)
	p.startWorker()
}

// callers counts the requests whose callers are still there.
func (w *waitingList) callers() (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.requests {
		if r.state.Load() == waiting {
			n++
		}
	}
	return n
}

// startWorker starts a worker if the waiting requests need one, or fails them if the
// pool is closed. The caller holds waiting.mu.
func (p *Pool) startWorker() {
	w := &p.waiting
	if p.ctx.Err() != nil {
		(&queue{requests: w.requests}).fail(errClosed)
		w.requests = nil
	}
	w.count.Store(int32(len(w.requests)))
	if w.workers < p.config.MaxConns && w.workers-w.busy < len(w.requests) {
		w.workers++
		go p.work()
	}
}

// newQueue takes one connection's even share of the waiting and queued requests.
func (p *Pool) newQueue() *queue {
	w := &p.waiting
	w.mu.Lock()
	defer w.mu.Unlock()
	n := min((len(w.requests)+w.queued+p.config.MaxConns-1)/p.config.MaxConns, len(w.requests), maxQueue)
	q := &queue{pool: p, requests: slices.Clone(w.requests[:n])}
	w.requests = slices.Delete(w.requests, 0, n)
	w.busy, w.queued = w.busy+1, w.queued+n
	p.startWorker()
	return q
}

// putBack returns the requests that q has not taken to the head of the list.
func (p *Pool) putBack(q *queue) {
	rest := q.requests[q.next:]
	if len(rest) == 0 {
		return
	}
	w := &p.waiting
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = slices.Insert(w.requests, 0, rest...)
	q.requests, w.queued = q.requests[:q.next], w.queued-len(rest)
	p.startWorker()
}

// finishQueue ends q, and reports whether its worker is still needed.
func (p *Pool) finishQueue(q *queue) bool {
	p.putBack(q)
	w := &p.waiting
	w.mu.Lock()
	defer w.mu.Unlock()
	w.busy, w.queued = w.busy-1, w.queued-len(q.requests)
	if len(w.requests) < w.workers-w.busy {
		w.workers--
		return false
	}
	p.startWorker()
	return true
}
