package session

import (
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/protocol"
)

// Close gives the session back, in step with the server or closed. It drops
// what was not flushed, fails a COPY that waits for data, reads what is owed,
// rolls back a sync group that has no Sync yet, and waits out a cancel.
//
// err is the holder's own result. Close returns it, or if it is nil the first
// error met on the way. It takes as long as the server does, unless the
// exchange's context ends.
func (x *Exchange) Close(err error) error {
	if x.replay != nil {
		err = x.merge(err, x.closeReplay())
	}
	if x.released {
		return x.merge(err, x.outcome)
	}
	err = x.merge(err, x.resynchronise())
	x.release(true)
	return err
}

// Abort is Close for work that is not wanted any more: unless it ends promptly
// it is cancelled, and the grace period starts now.
func (x *Exchange) Abort(err error) error {
	if x.Owed() && !x.released {
		x.interrupt(nil, abortDelay)
	}
	return x.Close(err)
}

// SetUnfinished says whether the holder has accepted work from its caller that
// the server has not confirmed. If the exchange closes in that state inside a
// transaction block, the transaction is made to fail, so that it cannot commit
// without that work.
func (x *Exchange) SetUnfinished(unfinished bool) { x.unfinished = unfinished }

// merge combines the holder's error with one found while closing.
func (x *Exchange) merge(own, found error) error {
	switch {
	case own == nil:
		return found
	case found == nil:
		return own
	case errors.Is(found, own): // the server's answer to the interruption, say
		return found
	case !errors.Is(found, ErrClosed), errors.Is(own, ErrClosed):
		return own
	case SafeToRetry(own): // only requests of the driver's own were in flight
		return fmt.Errorf("%w; then %w", own, closedError(x.s.Err()))
	default:
		return fmt.Errorf("%w; then %w", own, found)
	}
}

// resynchronise brings client and server in step, and returns the first error.
func (x *Exchange) resynchronise() (first error) {
	s, l := x.s, &x.s.ledger
	x.Discard()
	abandoned := false // the errors that follow are of our own making
	asked := false     // the server has been told to send what it holds back
	for {
		switch {
		case s.Err() != nil && (l.front() != noRequest || l.writtenGroup.open || x.unfinished):
			return x.lost(s.Err())
		case l.awaitsCopyData():
			x.endCopy()
			asked = false
		case l.front() != noRequest && l.writtenGroup.open && !asked:
			// The replies come first: one of them may start a COPY, in which
			// any other message would be fatal.
			x.RequestFlush()
			asked = true
		case l.front() != noRequest:
		case l.writtenGroup.executed && !l.skipping, x.unfinished && s.Status() == StatusInTx && !l.skipping:
			// A Sync alone would commit. Only an error undoes the work.
			_ = x.Parse(&protocol.Parse{SQL: "abandoned by the client"})
			x.Sync()
			x.unfinished, abandoned = false, true
			if first == nil {
				first = ErrAbandoned
			}
		case l.writtenGroup.open:
			x.Sync()
		default:
			return first
		}
		if x.Unsent() > 0 {
			if err := x.flush(); err != nil {
				return err
			}
			continue
		}
		typ, body, err := x.next()
		if err != nil {
			if first != nil && !abandoned && ServerError(err) == nil {
				return fmt.Errorf("%w; before that: %w", err, first)
			}
			return err
		}
		if typ == protocol.TypeErrorResponse && first == nil {
			first = x.serverError(body)
		}
	}
}

// endCopy ends our half of a COPY. A backend that waits for data ignores cancel
// requests, so this is the only way to stop it.
func (x *Exchange) endCopy() {
	if x.s.ledger.phase != phaseCopyIn {
		x.CopyDone()
		return
	}
	x.s.out, _ = (&protocol.CopyFail{Reason: "abandoned by the client"}).Append(x.s.out)
	x.s.ledger.stage(copyEndRequest)
}

// release hands the session on. With reuse the holder is done with x too.
func (x *Exchange) release(reuse bool) {
	s := x.s
	if x.stopWatch != nil && !x.stopWatch() {
		reuse = false
	}
	if !x.interruption.CompareAndSwap(nil, &tooLate) {
		x.interruption.Load().settle()
		reuse = false
	}
	if cap(s.out) > keptWriteBuffer {
		s.out = nil
	}
	if s.Err() != nil {
		s.link.backlog.Reset()
	}
	x.released = true

	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = nil
	if reuse && !x.contended {
		x.callState = callState{}
		x.interruption.Store(nil)
		x.sentWork.Store(false)
		x.mayHaveRun.Store(false)
		s.spare = x
	}
}

func (x *Exchange) releasedError() error {
	if x.outcome != nil {
		return x.outcome
	}
	return errors.New("the connection has moved on to another call")
}
