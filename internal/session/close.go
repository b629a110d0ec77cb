package session

import (
	"cmp"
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
	if x.setAside != nil {
		err = x.merge(err, x.dropSetAside())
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
	asked := false // the server has been told to send what it holds back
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
			x.Append(&protocol.Flush{})
			asked = true
		case l.front() != noRequest:
		case l.writtenGroup.executed && !l.skipping, x.unfinished && s.Status() == StatusInTx && !l.skipping:
			x.rollBackGroup()
			x.unfinished = false
			first = cmp.Or(first, ErrAbandoned)
		case l.writtenGroup.open:
			x.Append(&protocol.Sync{})
		default:
			return first
		}
		if x.Unsent() > 0 {
			if err := x.write(forCaller); err != nil {
				return err
			}
			continue
		}
		typ, body, err := x.next()
		if err != nil {
			if first != nil && !x.abandoned && ServerError(err) == nil {
				return fmt.Errorf("%w; before that: %w", err, first)
			}
			return err
		}
		if typ == protocol.TypeErrorResponse && first == nil && !x.abandoned {
			first = x.serverError(body)
		}
	}
}

// endCopy ends our half of a COPY. A backend that waits for data ignores cancel
// requests, so this is the only way to stop it.
func (x *Exchange) endCopy() {
	if x.s.ledger.phase == phaseCopyIn {
		x.Append(&protocol.CopyFail{Reason: abandonedText})
	} else {
		x.Append(&protocol.CopyDone{})
	}
}

// abandonedText is what the server's log shows of work that the client gave up.
const abandonedText = "abandoned by the client"

// FailGroup appends a statement that the server refuses, which is the only way
// to have it roll back the open sync group and skip the rest.
func (x *Exchange) FailGroup() { x.Append(&protocol.Parse{SQL: abandonedText}) }

// rollBackGroup ends the open sync group, which a Sync alone would commit.
func (x *Exchange) rollBackGroup() {
	x.FailGroup()
	x.Append(&protocol.Sync{})
	x.abandoned = true
}

// AbandonGroup drops what was not flushed. If a part of a sync group has been
// written, it also fails and ends that group, even after an interruption: a pooler
// may answer nothing before the Sync. The group must start no COPY FROM STDIN.
// duplex says that another goroutine is receiving.
func (x *Exchange) AbandonGroup(duplex bool) {
	if x.Discard(); !x.InGroup() {
		return
	}
	x.rollBackGroup()
	why := forCaller
	if duplex {
		why = forDuplex
	}
	_ = x.write(why) // Receive and Close report a lost connection
}

// release hands the session on. With reuse the holder is done with x too.
func (x *Exchange) release(reuse bool) {
	s := x.s
	if x.stopWatch != nil && !x.stopWatch() {
		reuse = false
	}
	if !x.interruption.CompareAndSwap(nil, &tooLate) {
		x.interruption.Load().awaitCancels()
		reuse = false
	}
	s.out.shrink()
	if s.Err() != nil {
		s.link.DropBacklog()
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
