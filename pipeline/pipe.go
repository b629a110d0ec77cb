package pipeline

import (
	"context"
	"errors"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
)

var errClosed = errors.New("the pipeline is closed")

// A pipe is a query.Queue that is written in pieces, with a bound on what is
// unanswered. It lies under a Batch, a Pipeline and a Stream.
//
// Without duplex it serves one goroutine. Its exchange is suspended between
// calls, and results that are in the way of sending go to the buffer.
type pipe struct {
	c      *query.Conn
	ctx    context.Context
	x      *session.Exchange // nil while the connection is given up
	queue  query.Queue
	duplex *duplex

	// These belong to the sender.
	err        error // why nothing more can be sent
	wrote      bool  // something was written under an earlier exchange
	refused    bool  // a request came after the end
	endsInSync bool  // the last write did
	beganInTx  bool
	prepared   map[*Stmt]bool // that are not closed

	// These belong to the receiver.
	result Result
	buffer *result.Buffer
	// wantRows, if not nil, says whether rows are worth setting aside, and
	// onSetAside is told how each result that was set aside ended.
	wantRows   func() bool
	onSetAside func(error)

	yield func() error // makeWay, bound once

	span     result.Span
	closed   bool
	closeErr error
}

func newPipe(ctx context.Context, c *query.Conn) *pipe {
	p := &pipe{c: c, ctx: ctx, buffer: result.NewBuffer(c, lostResults)}
	p.result.p = p
	return p
}

// attach borrows the connection. A held BEGIN gets its own round trip: should it
// fail, later groups would run outside the transaction.
func (p *pipe) attach() error {
	x, err := p.c.Exchange(p.ctx)
	if err != nil {
		return err
	}
	if err := p.c.DetectPooler(x); err != nil {
		return x.Close(err)
	}
	p.adopt(x)
	if p.duplex == nil {
		p.yield = p.makeWay
		x.OnReclaim(p.keepResults)
	}
	return nil
}

func (p *pipe) adopt(x *session.Exchange) {
	var wake func()
	if p.duplex != nil {
		wake = p.duplex.wakeReceiver
	}
	p.x, p.wrote, p.beganInTx = x, p.wrote || p.queue.Wrote(), p.c.Status() != session.StatusIdle
	p.queue.Open(p.c, x, p, wake)
}

// resume takes the exchange back, and gives the connection up if its time is over.
func (p *pipe) resume() {
	if p.duplex != nil || p.x == nil {
		return
	}
	p.x.Resume()
	if p.x.Released() {
		p.detach(nil)
	} else if cause := p.x.Err(); cause != nil {
		p.keepResults()
		p.detach(cause)
	}
}

func (p *pipe) suspend() {
	x := p.x
	if p.duplex != nil || x == nil {
		return
	}
	if p.c.Session().Err() != nil {
		p.setAsideDownTo(0)
		_, _, lost := x.Receive() // says how the session ended
		_ = p.stop(lost)
	} else if err := p.buffer.Err(); err != nil {
		_ = p.stop(err)
	}
	if p.err != nil {
		p.keepResults()
		p.detach(p.err)
		return
	}
	// With no yield function, a call that comes inside a group is turned away
	// and the group is unharmed.
	if x.InGroup() || x.Unsent() > 0 {
		x.OnYield(nil)
	} else {
		x.OnYield(p.yield)
	}
	x.SetUnfinished(p.queue.Unfinished())
	x.Suspend()
}

// makeWay runs when another call needs the connection between two groups.
func (p *pipe) makeWay() error {
	p.setAsideDownTo(0)
	return nil
}

// keepResults keeps the results of what was written, when nothing more will be.
func (p *pipe) keepResults() {
	p.x.AbandonGroup(false)
	p.setAsideDownTo(0)
}

// detach closes the exchange, once nothing that was written is unanswered.
func (p *pipe) detach(reason error) {
	x := p.x
	p.x = nil
	if !x.Released() {
		x.SetUnfinished(p.unfinished())
		p.c.Statements().EndGroup()
	}
	if err := x.Close(reason); err != nil {
		_ = p.stop(err)
	}
}

// unfinished reports whether work was asked for whose Sync has not been written.
func (p *pipe) unfinished() bool { return p.refused || p.queue.Unfinished() }

// stop ends the sending, and returns the first reason given for that. What was
// not written yet has that reason as its result.
func (p *pipe) stop(reason error) error {
	if p.err == nil {
		if p.err = reason; p.wrote || p.queue.Wrote() {
			p.err = session.MayHaveRun(reason)
		}
	}
	p.queue.Drop(p.err)
	return p.err
}

// endSending says that nothing more will come. A group that has no Sync is rolled back.
func (p *pipe) endSending() {
	if p.unfinished() {
		_ = p.stop(ErrAbandoned)
	}
	if _ = p.stop(errClosed); p.x != nil {
		p.x.AbandonGroup(p.duplex != nil)
	}
}

// drain drops the results that are left, and returns the error of the first sync
// group among them that failed.
func (p *pipe) drain() (first error) {
	for p.advance() {
		if r := &p.result; r.Kind() == KindSync && first == nil {
			first = r.cursor.Result.Err
		}
	}
	return first
}

// close gives the connection back. It returns what drain does, or else why some
// work was left undone. A duplex pipe's sender must have finished.
func (p *pipe) close() error {
	if p.closed {
		return p.closeErr
	}
	p.resume()
	p.closed = true
	p.endSending()
	p.closeErr = p.drain()
	p.setAsideDownTo(0) // if the buffer has failed, replies can still be owed
	for stmt := range p.prepared {
		p.c.Statements().Release(stmt.statement)
	}
	if p.x != nil {
		p.detach(nil)
	}
	switch {
	case p.closeErr != nil:
	case p.buffer.Err() != nil:
		p.closeErr = p.buffer.Err()
	case p.unfinished() && p.result.groupErr != nil:
		p.closeErr = p.result.groupErr
	case p.unfinished():
		p.closeErr = p.err
	}
	p.buffer.Free()
	return p.span.End("", p.closeErr)
}
