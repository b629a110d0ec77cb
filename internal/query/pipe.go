package query

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
)

// ErrAborted is the result of a request behind a failed one in its sync group.
var ErrAborted = errors.New("not run: an earlier request of the sync group failed")

var errPipeClosed = errors.New("the pipeline is closed")

// A PipeKind says what was queued.
type PipeKind uint8

// The kinds of request.
const (
	PipeQuery PipeKind = iota
	PipePrepare
	PipeDescribe
	PipeCloseStmt
	PipeSync
)

// A pipeOp is what the receiver has to know of one request.
type pipeOp struct {
	kind      PipeKind
	described bool // its replies hold a description
	text      *pipeText
	detail    *pipeDetail // nil for an ordinary request
}

// A pipeDetail is the part of a pipeOp that few need.
type pipeDetail struct {
	refusal error    // a failing Parse was sent in the request's place
	dropped error    // the request was never written
	assumed []uint32 // remembered parameter types that its arguments relied on

	// A request with done is the driver's own, and has no result. These run on
	// the receiver.
	done     func(error)
	onRow    func([][]byte)
	onParams func([]uint32)
	sql      string // that its error is about
}

func (op *pipeOp) hidden() bool { return op.detail != nil && op.detail.done != nil }

// weight is the share of the window that op takes: it keeps its SQL alive.
func (op *pipeOp) weight() int64 {
	if op.described {
		return 1 + int64(len(op.text.sql)>>10)
	}
	return 1
}

// pipeWindow bounds the weight of the requests that are written and unanswered.
const pipeWindow = 1 << 14

// A Pipe sends requests without waiting for the replies to earlier ones.
//
// One from OpenPipe serves one goroutine. Its exchange is suspended between calls,
// and replies that are in the way go to the shelf. One from OpenDuplexPipe has a
// sender, which calls the methods in pipe_send.go and then EndSending, and a
// receiver, which calls Next and then Drain. Close needs both to have finished.
type Pipe struct {
	c      *Conn
	ctx    context.Context
	duplex bool
	batch  bool              // there is only one sync group
	x      *session.Exchange // nil while the connection is given up

	send    pipeSender
	receive pipeReceiver
	shelf   pipeShelf
	result  PipeResult

	// What passes between sender and receiver.
	mu           sync.Mutex
	written      []pipeOp            // guarded by mu
	sendingEnded bool                // guarded by mu
	stale        map[*statement]bool // whose remembered types proved wrong; guarded by mu
	anyStale     atomic.Bool
	load         atomic.Int64  // the weight of what is written and unanswered
	typesDue     atomic.Int32  // descriptions that countRun asked for and that have not come
	direct       atomic.Bool   // there is known to be no pooler
	digitsLearnt atomic.Uint64 // the last pipeSender.digitsEra that the server answered for
	work, room   chan struct{} // wake the receiver and the sender of a duplex pipe

	span     Span
	closed   bool
	closeErr error
}

// OpenPipe starts a pipeline for one goroutine.
func (c *Conn) OpenPipe(ctx context.Context) (*Pipe, error) {
	p := &Pipe{c: c, ctx: ctx, span: c.Trace(ctx, tracing.Pipeline, "", nil)}
	if err := p.attach(); err != nil {
		return nil, p.span.End("", err)
	}
	p.suspend()
	return p, nil
}

// OpenDuplexPipe starts a pipeline for a sender and a receiver. It keeps the
// connection until Close.
func (c *Conn) OpenDuplexPipe(ctx context.Context) (*Pipe, error) {
	p := &Pipe{c: c, ctx: ctx, duplex: true, work: make(chan struct{}, 1), room: make(chan struct{}, 1)}
	if err := p.attach(); err != nil {
		return nil, err
	}
	return p, nil
}

// attach borrows the connection. A held-back BEGIN gets its own round trip:
// should it fail, later groups would run outside the transaction.
func (p *Pipe) attach() error {
	x, err := p.c.Exchange(p.ctx)
	if err != nil {
		return err
	}
	// In a transaction the question would take a snapshot, so there it travels
	// with a statement that does.
	if p.c.Status() == session.StatusIdle {
		if err := p.c.LearnRoute(x); err != nil {
			return x.Close(err)
		}
	}
	p.adopt(x)
	return nil
}

// adopt gives the sender its own copy of what belongs to the receiver from now on.
func (p *Pipe) adopt(x *session.Exchange) {
	s, facts, history := &p.send, &p.c.facts, x.History()
	p.x = x
	if !p.duplex {
		p.receive.yield = p.yield
		x.OnReclaim(p.shelveAll)
	}
	if history.Epoch() != s.history.Epoch() {
		s.schema++
	}
	s.history, s.texts, s.last = *history, nil, nil
	s.redefined, s.encodingMoved = false, false
	s.joinedTx = p.c.Status() != session.StatusIdle
	s.askRoute = facts.route == routeUnknown
	p.direct.Store(facts.route == routeDirect)
	s.digitsEra++
	s.digitsTouched = facts.digitsTouched
	if facts.digitsKnown && (!facts.digitsTouched || facts.digitsAt == history.Utilities) {
		p.digitsLearnt.Store(s.digitsEra)
	}
	s.closeRetired = true
}

// resume takes the exchange back, and gives the connection up if its time is over.
func (p *Pipe) resume() {
	if p.duplex || p.x == nil {
		return
	}
	p.x.Resume()
	if p.x.Released() {
		p.detach(nil)
	} else if cause := p.x.Err(); cause != nil {
		p.shelveAll()
		p.detach(cause)
	}
}

func (p *Pipe) suspend() {
	x := p.x
	if p.duplex || x == nil {
		return
	}
	if err := cmp.Or(p.receive.lost, p.shelf.err); err != nil {
		_ = p.stop(err)
	}
	if p.send.err != nil {
		p.shelveAll()
		p.detach(p.send.err)
		return
	}
	// With no yield function, a call that comes inside a group is turned away
	// and the group is unharmed.
	if x.InGroup() || x.Unsent() > 0 {
		x.OnYield(nil)
	} else {
		x.OnYield(p.receive.yield)
	}
	x.SetUnfinished(p.send.unfinished)
	x.Suspend()
}

func (p *Pipe) yield() error {
	p.shelveAll()
	p.forgetStale()
	return nil
}

// detach closes the exchange, once nothing that was written is unanswered. That
// rolls back a group whose Sync was not written.
func (p *Pipe) detach(reason error) {
	x := p.x
	p.x = nil
	if !x.Released() {
		p.forgetStale()
		x.SetUnfinished(p.send.unfinished)
	}
	if err := x.Close(reason); err != nil {
		_ = p.stop(err)
	}
}

// stop ends the sending, and returns the first reason given for that. What was
// not written yet has that reason as its result.
func (p *Pipe) stop(reason error) error {
	s := &p.send
	if s.err == nil {
		if s.err = reason; s.wrote {
			s.err = session.MayHaveRun(reason)
		}
	}
	dropped := &pipeDetail{dropped: s.err}
	for i := range s.staged {
		op := &s.staged[i]
		if op.hidden() {
			op.detail.dropped = s.err
		} else {
			op.detail = dropped
		}
	}
	p.announce()
	return s.err
}

// announce hands the staged requests to the receiver.
func (p *Pipe) announce() {
	s := &p.send
	var weight int64
	for i := range s.staged {
		weight += s.staged[i].weight()
	}
	p.load.Add(weight)
	p.mu.Lock()
	p.written = append(p.written, s.staged...)
	p.mu.Unlock()
	clear(s.staged)
	s.staged = s.staged[:0]
	wake(p.work)
}

func wake(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// EndSending tells the receiver that nothing more will come. A group that has
// no Sync will be rolled back.
func (p *Pipe) EndSending() {
	if p.send.unfinished {
		_ = p.stop(session.ErrAbandoned)
	}
	_ = p.stop(errPipeClosed)
	p.mu.Lock()
	p.sendingEnded = true
	p.mu.Unlock()
	wake(p.work)
}

// Drain drops the results that are left, and returns the error of the first
// sync group among them that failed. It is for a duplex pipe's receiver.
func (p *Pipe) Drain() (first error) {
	for p.advance() {
		if r := &p.result; r.kind == PipeSync && first == nil {
			first = r.err
		}
	}
	return first
}

// Close gives the connection back. It returns what Drain does, or else why some
// work was left undone.
func (p *Pipe) Close() error {
	if p.closed {
		return p.closeErr
	}
	p.resume()
	p.closed = true
	p.EndSending()
	p.closeErr = p.Drain()
	p.shelveAll() // if the shelf has failed, replies can still be owed
	if p.x != nil {
		p.detach(nil)
	}
	p.shelf.free()
	p.retireNames()
	switch {
	case p.closeErr != nil:
	case p.shelf.err != nil:
		p.closeErr = p.shelf.err
	case p.send.unfinished && p.result.groupErr != nil:
		p.closeErr = p.result.groupErr
	case p.send.unfinished:
		p.closeErr = p.send.err
	}
	return p.span.End("", p.closeErr)
}

// doubt has the sender forget a statement's remembered types.
func (p *Pipe) doubt(st *statement) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stale == nil {
		p.stale = map[*statement]bool{}
	}
	p.stale[st] = true
	p.anyStale.Store(true)
}

func (p *Pipe) forgetStale() {
	if !p.anyStale.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for st := range p.stale {
		p.c.forget(st)
	}
	clear(p.stale)
	p.anyStale.Store(false)
}

// closeRetired queues the Close messages that wait for the connection's next flight.
func (p *Pipe) closeRetired() {
	p.send.closeRetired = false
	c := p.c
	if !c.anyRetired.Load() {
		return
	}
	c.mu.Lock()
	names := c.retired
	c.retired = nil
	c.anyRetired.Store(false)
	c.mu.Unlock()
	for _, name := range names {
		_ = p.x.Release(protocol.KindStatement, name) // our own names always encode
		p.stage(pipeOp{kind: PipeCloseStmt, detail: &pipeDetail{done: func(err error) {
			if err != nil {
				c.retire(name)
			}
		}}})
	}
}
