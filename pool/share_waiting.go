package pool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/engine"
)

// maxQueue bounds the statements that one slow statement can hold up.
const maxQueue = 64

// The waitingList holds the requests that have no connection yet. It does no
// I/O: a connection that comes free moves its share to a queue of its own.
type waitingList struct {
	mu       sync.Mutex
	requests []*request // guarded by mu
	carriers int        // goroutines in carry; guarded by mu
	loaded   int        // of those, the ones that have a queue; guarded by mu
	queued   int        // requests in those queues; guarded by mu

	count atomic.Int32 // len(requests)
}

func (p *Pool) enqueue(r *request) {
	w := &p.waiting
	w.mu.Lock()
	defer w.mu.Unlock()
	// While every connection is stuck, nothing else clears away those that left.
	if len(w.requests) == cap(w.requests) {
		w.requests = slices.DeleteFunc(w.requests, func(r *request) bool { return r.state.Load() == abandoned })
	}
	w.requests = append(w.requests, r)
	p.staff()
}

// staff starts a carrier if the waiting requests need one. The caller holds waiting.mu.
func (p *Pool) staff() {
	w := &p.waiting
	w.count.Store(int32(len(w.requests)))
	if w.carriers < p.config.MaxConns && w.carriers-w.loaded < len(w.requests) {
		w.carriers++
		go p.carry()
	}
}

// carry serves waiting requests until there are none. It takes a connection for
// one round trip at a time, in turn with those who want one to themselves, so
// they cannot starve, and nothing is ever queued behind a running statement.
func (p *Pool) carry() {
	for {
		m, err := p.acquire(p.life)
		q := p.load()
		switch {
		case err != nil:
			q.fail(err)
		case len(q.requests) > 1 && p.sharing.Load():
			p.runShared(m, q)
		case !q.give(m):
			m.release()
		}
		if !p.unload(q) {
			return
		}
	}
}

func (p *Pool) runShared(m *member, q *queue) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	q.cancel = cancel
	err := m.engine().RunShared(ctx, q)
	m.release()
	p.shared.Add(q.sent)
	if errors.Is(err, engine.ErrCannotShare) {
		p.sharing.Store(false)
	}
	if err != nil {
		q.give(nil) // if the trouble lasts, a caller gets to report it
	}
}

// load takes one connection's share of the present demand.
func (p *Pool) load() *queue {
	w := &p.waiting
	w.mu.Lock()
	defer w.mu.Unlock()
	n := min((len(w.requests)+w.queued+p.config.MaxConns-1)/p.config.MaxConns, len(w.requests), maxQueue)
	q := &queue{requests: slices.Clone(w.requests[:n])}
	w.requests = slices.Delete(w.requests, 0, n)
	w.loaded, w.queued = w.loaded+1, w.queued+n
	p.staff()
	return q
}

// unload puts back what q did not send, and reports whether its carrier is still needed.
func (p *Pool) unload(q *queue) bool {
	w := &p.waiting
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = slices.Insert(w.requests, 0, q.requests[q.next:]...)
	w.count.Store(int32(len(w.requests)))
	w.loaded, w.queued = w.loaded-1, w.queued-len(q.requests)
	if len(w.requests) < w.carriers-w.loaded {
		w.carriers--
		return false
	}
	p.staff()
	return true
}
