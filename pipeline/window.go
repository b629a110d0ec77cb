package pipeline

import (
	"fmt"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
)

const (
	// Requests are written at either size, so that the server works while the rest
	// is being encoded.
	writeBytes    = 32 << 10
	writeRequests = 4096

	// window bounds the weight of the requests that are written and unanswered.
	window = 1 << 14
)

// flush writes what is queued. If that ends inside a group, the server is asked to
// answer it all the same.
func (p *pipe) flush() error {
	q, x := &p.queue, p.x
	if p.err != nil {
		return p.stop(p.err)
	}
	if q.Staged() == 0 {
		return nil
	}
	// A transaction pooler may give the backend away at a ReadyForQuery although
	// it has passed on part of the next group, for another client's Sync to commit.
	if p.endsInSync && !p.c.Direct() && (!p.beganInTx || q.ControlledTx()) {
		if err := p.AwaitLoad(q.Unsynced()); err != nil {
			return err
		}
	}
	if p.endsInSync = !x.InGroup(); !p.endsInSync {
		x.Append(&protocol.Flush{})
	}
	if err := q.Flush(); err != nil {
		return p.stop(err)
	}
	if q.Load() <= window {
		return nil
	}
	// A pooler may answer nothing of a group before its Sync. Then it is the socket
	// that holds the sender back.
	p.setAsideArrived(func() bool { return q.Load() > window/2 })
	return p.AwaitLoad(max(window/2, q.Unsynced()))
}

// flushIfFull writes once enough has gathered. If that fails, the results say so.
func (p *pipe) flushIfFull() {
	if p.x.Unsent() < writeBytes && p.queue.Staged() < writeRequests {
		return
	}
	if p.flush() == nil {
		p.setAsideArrived(p.queue.AwaitsTypes)
	}
}

// AwaitLoad holds the sender back until no more than load is unanswered.
func (p *pipe) AwaitLoad(load int64) error {
	if p.duplex == nil {
		p.setAsideDownTo(load)
		if err := p.buffer.Err(); err != nil {
			return p.stop(err)
		}
		return nil
	}
	p.duplex.wakeAt.Store(p.queue.Written() - load)
	for p.queue.Load() > load {
		select {
		case <-p.duplex.room:
		case <-p.ctx.Done():
			return p.stop(session.ContextError(p.ctx))
		}
	}
	return nil
}

func (p *pipe) setAsideDownTo(load int64) {
	for p.queue.Load() > load {
		p.setAsideOne()
	}
}

// setAsideArrived reads results for as long as they are wanted and have begun to arrive.
func (p *pipe) setAsideArrived(wanted func() bool) {
	for p.duplex == nil && wanted() && p.queue.Load() > 0 && p.x.Arrived() {
		p.setAsideOne()
	}
}

// setAsideOne moves the oldest unanswered request's result to the buffer.
func (p *pipe) setAsideOne() {
	var r result.Result
	if current := &p.result.cursor.Result; current.Live() {
		r = p.buffer.Divert(current)
	} else {
		p.queue.Next(&r)
		p.buffer.Add(&r, p.wantRows)
	}
	if p.queue.Finish(&r); p.onSetAside != nil {
		p.onSetAside(r.Err)
	}
}

// lostResults is the error for results that could not be kept.
func lostResults(reason error) error {
	return fmt.Errorf("results of the pipeline were lost, so read them sooner or raise spool_limit: %w; %w", reason, session.ErrOutcomeUnknown)
}

// A duplex is how a Stream's sender and receiver wake each other.
type duplex struct {
	work, room   chan struct{} // each holds at most one wake-up
	wakeAt       atomic.Int64  // the value of Queue.Answered that the sender waits for
	sendingEnded atomic.Bool
}

func newDuplex() *duplex { return &duplex{work: make(chan struct{}, 1), room: make(chan struct{}, 1)} }

func (d *duplex) wakeReceiver() { wake(d.work) }

// answered wakes the sender if it has been waiting for this much to be answered.
func (d *duplex) answered(total int64) {
	if total >= d.wakeAt.Load() {
		wake(d.room)
	}
}

func wake(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}
