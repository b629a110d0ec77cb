package query

import (
	"sync"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/stmt"
)

// A request is what the receiver has to know to read one result.
type request struct {
	kind    result.Kind
	changes sqltext.Change

	// Which replies to expect.
	simple, describes, binds, executes bool

	mayBeStale bool // it relies on what the server said earlier
	failsGroup bool // a failing statement was sent in its place

	st      *stmt.Statement
	parse   *stmt.Parse         // what was parsed or bound, if that can be bound again
	formats *stmt.ResultFormats // its columns, if they are known before it is sent
	err     error               // its result, if it never reached the server
	dropped bool                // err stands even if an earlier request of the group fails
}

// weight is the share of a pipeline's window that r takes: it keeps its SQL alive.
func (r *request) weight() int64 {
	if r.describes {
		return 1 + int64(len(r.st.SQL)>>10)
	}
	return 1
}

// An Owner has a Queue on which requests follow one another without waiting, so
// that one which has gone stale cannot be sent again.
type Owner interface {
	// AwaitLoad returns once the Queue's Load is no more than load.
	AwaitLoad(load int64) error
}

// A Queue holds the requests of one exchange until their results are taken.
//
// The methods in send.go append a request each. Flush writes them, and Next and
// Finish take their results in order. A query is one request and a Sync, a batch
// is many and a Sync, and statements that share a connection have a Sync each.
type Queue struct {
	c *Conn
	x *session.Exchange

	owner Owner  // nil unless the queue is a pipeline's
	wake  func() // nil unless another goroutine receives; tells it of new requests

	// These belong to the sender.
	staged           []request // appended but not written
	queued, written  int64     // the weight of all requests so far, and of those written
	lastSync, synced int64     // the value of queued at the last Sync, and at the last that is written
	redefinedAt      int64     // the value of queued at the last request that may change what statements mean
	closing          int       // how many of the cache's statements to close are appended
	unansweredBegin  *Tx       // whose held BEGIN is appended or unanswered
	began            *Tx       // whose BEGIN went with this queue
	guardReplies     int       // how many replies to a verification come before the first result
	inGuard          bool      // the verification failed, so its savepoint is still there
	group            openGroup
	wrote            bool
	noLookups        bool
	unfinished       bool        // work was asked for whose Sync has not been written
	redefined        bool        // the end of a transaction may change what statements mean
	encodingChanged  bool        // client_encoding may not be what was last reported
	controlledTx     bool        // some request starts or ends a transaction or a savepoint
	awaited          *stmt.Parse // what the last run was bound to, if it has arguments

	mu     sync.Mutex
	passed []request // on their way to the receiver; guarded by mu if wake is set

	// These belong to the receiver.
	owed     []request // owed[next] is the oldest unanswered one
	next     int
	skipping bool // the group has failed, so nothing more of it is answered

	answered atomic.Int64 // the weight of the requests that are finished
}

// An openGroup describes the caller's requests since the last Sync.
type openGroup struct {
	works      bool // one runs a statement
	controlsTx bool
	redefines  bool
	failed     bool // the rest need not be sent
}

// Queue returns the connection's own queue, empty, for the holder of x.
func (c *Conn) Queue(x *session.Exchange) *Queue {
	c.queue.Open(c, x, nil, nil)
	return &c.queue
}

// Open empties the queue and ties it to an exchange. owner and wake are nil, or as
// the fields of these names say.
func (q *Queue) Open(c *Conn, x *session.Exchange, owner Owner, wake func()) {
	clear(q.staged)
	clear(q.passed)
	clear(q.owed)
	*q = Queue{
		c: c, x: x, owner: owner, wake: wake, redefined: c.state.TxEndRedefines(),
		staged: q.staged[:0], passed: q.passed[:0], owed: q.owed[:0],
	}
	c.cache.EndGroup()
}

// ForbidLookups makes Run return ErrNeedsLookup rather than wait for the server.
func (q *Queue) ForbidLookups() { q.noLookups = true }

func (q *Queue) stage(r request) {
	q.staged = append(q.staged, r)
	q.queued += r.weight()
}

// Staged is the number of requests that are appended and not written.
func (q *Queue) Staged() int { return len(q.staged) }

// Written is the weight of all requests that have been written.
func (q *Queue) Written() int64 { return q.written }

// Answered is the weight of all requests that are finished. It is safe from any goroutine.
func (q *Queue) Answered() int64 { return q.answered.Load() }

// Load is the weight of the requests that are written and unanswered.
func (q *Queue) Load() int64 { return q.written - q.answered.Load() }

// Unsynced is the weight of the written requests behind the last Sync. A pooler may
// hold those back, so only a caller who asks for their results may wait for them.
func (q *Queue) Unsynced() int64 { return q.written - q.synced }

// Unfinished reports whether work was asked for whose Sync has not been written.
func (q *Queue) Unfinished() bool { return q.unfinished }

// Wrote reports whether any request has been written.
func (q *Queue) Wrote() bool { return q.wrote }

// ControlledTx reports whether some request may have ended the transaction block
// that the queue was opened in.
func (q *Queue) ControlledTx() bool { return q.controlledTx }

// AwaitsTypes reports whether arguments could be sent faster once replies that are
// on their way have been read.
func (q *Queue) AwaitsTypes() bool { return q.awaited != nil && q.awaited.Description() == nil }

// Flush writes the staged requests. After an error they are still staged, for Drop,
// unless another goroutine receives and the write itself has failed.
func (q *Queue) Flush() (err error) {
	if q.wake != nil {
		err = q.x.FlushDuplex(q.pass)
	} else if err = q.x.Flush(); err == nil {
		q.pass()
	}
	if err == nil {
		q.flushed()
		q.wrote, q.unfinished = true, q.group.works
	}
	return err
}

// flushed notes that all that was appended has been written.
func (q *Queue) flushed() {
	if q.closing > 0 {
		q.c.cache.Closed(q.closing)
		q.closing = 0
	}
}

// Drop makes err the result of the staged requests, which are then never written.
func (q *Queue) Drop(err error) {
	for i := range q.staged {
		q.staged[i].err, q.staged[i].dropped = err, true
	}
	q.pass()
}

// pass hands the staged requests to the receiver.
func (q *Queue) pass() {
	q.written, q.synced = q.queued, q.lastSync
	if q.wake != nil {
		defer q.wake()
		q.mu.Lock()
		defer q.mu.Unlock()
	}
	if len(q.passed) == 0 {
		q.passed, q.staged = q.staged, q.passed
		return
	}
	q.passed = append(q.passed, q.staged...)
	clear(q.staged)
	q.staged = q.staged[:0]
}

// take returns the oldest request that is written and has not been taken, or nil.
func (q *Queue) take() *request {
	if q.next == len(q.owed) {
		clear(q.owed)
		if q.wake != nil {
			q.mu.Lock()
			defer q.mu.Unlock()
		}
		if q.owed, q.passed, q.next = q.passed, q.owed[:0], 0; len(q.owed) == 0 {
			return nil
		}
	}
	q.next++
	return &q.owed[q.next-1]
}
