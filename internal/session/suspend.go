package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/socket"
)

// Who drives an exchange.
const (
	running   int32 = iota // its holder, inside a call
	suspended              // nobody: the holder has returned to its caller
	takenOver              // another call, or the watcher of its context
)

var errCannotYield = errors.New("connection is in the middle of a COPY or a pipeline group: finish that first")

// Suspend leaves the exchange open while control is back with the holder's caller,
// as between two rows. Until Resume the holder must not touch the exchange, or
// any state that its yield function uses. Bodies already received stay valid.
//
// Two things can happen to a suspended exchange. Another call needs the session:
// then the replies still owed are set aside for Receive to replay, or the
// function given to OnYield runs. Or it is interrupted: then it is closed in its
// holder's place, and Receive, Flush and Close return the reason.
func (x *Exchange) Suspend() {
	x.state.Store(suspended)
	// An interruption that found the exchange running left this to us.
	if i := x.interruption.Load(); i != nil && i != &tooLate {
		x.reclaim(nil)
	}
}

// Resume takes a suspended exchange back.
func (x *Exchange) Resume() {
	if x.state.CompareAndSwap(suspended, running) {
		return
	}
	x.takeOverMu.Lock()
	x.state.Store(running)
	x.takeOverMu.Unlock()
}

// Released reports whether the session moved on while the exchange was suspended.
// Nothing may be appended then. Close is still owed, and says what happened.
func (x *Exchange) Released() bool { return x.released }

// OnYield sets how the suspended exchange makes way for another call. yield runs
// on that call's goroutine, as the holder, and should finish what is in flight
// without closing. The exchange is then closed in the holder's place. An error
// from either fails the other call, and is kept for the holder's Close.
func (x *Exchange) OnYield(yield func() error) { x.yield = yield }

// OnReclaim sets what reads the owed replies, as the holder, before a suspended
// exchange that was interrupted or abandoned is closed in its place.
func (x *Exchange) OnReclaim(salvage func()) { x.salvage = salvage }

func (x *Exchange) takeOver() bool {
	x.takeOverMu.Lock()
	if x.state.CompareAndSwap(suspended, takenOver) {
		return true
	}
	x.takeOverMu.Unlock()
	return false
}

func (x *Exchange) handBack() {
	x.state.Store(suspended)
	x.takeOverMu.Unlock()
}

// closeForHolder ends an exchange that was taken over and keeps the result for its holder.
func (x *Exchange) closeForHolder(err error) error {
	x.outcome = x.merge(err, x.resynchronise())
	x.release(false)
	return x.outcome
}

// reclaim closes the exchange if it is suspended, for the given reason or else for
// that of its interruption. Someone has to read: a backend that is blocked
// writing does not see a cancel.
func (x *Exchange) reclaim(reason error) {
	if !x.takeOver() {
		return
	}
	defer x.handBack()
	if x.released {
		return
	}
	if reason == nil {
		reason = x.Err()
	}
	x.DetachBuffer()
	if x.Owed() {
		x.interrupt(nil, abortDelay)
	}
	if x.salvage != nil {
		x.salvage()
	}
	_ = x.closeForHolder(reason)
}

// Abandon closes the suspended exchange, if there is one, without keeping its
// replies. Its holder gets reason.
func (s *Session) Abandon(reason error) {
	if x := s.holder(); x != nil {
		x.reclaim(reason)
	}
}

// holder returns the current exchange, which is then never used for another call.
func (s *Session) holder() *Exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		s.current.contended = true
	}
	return s.current
}

// displace makes holder give up the session, for a call that runs under ctx.
func (s *Session) displace(ctx context.Context, holder *Exchange) error {
	// With one contender at a time, takeOver can only wait for a reclaim, which
	// the grace period bounds.
	if !s.entering.CompareAndSwap(false, true) {
		return ErrBusy
	}
	defer s.entering.Store(false)
	if !holder.takeOver() {
		return ErrBusy
	}
	defer holder.handBack()
	if holder.released {
		return nil
	}
	holder.DetachBuffer()
	if holder.yield == nil {
		return holder.makeWay(ctx)
	}
	defer holder.interruptOn(ctx)()
	if err := holder.closeForHolder(holder.yield()); err != nil {
		return fmt.Errorf("finishing earlier work on the connection: %w", err)
	}
	return nil
}

// interruptOn puts an exchange that was taken over under the context of the call that took it over.
func (x *Exchange) interruptOn(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { x.interrupt(ContextError(ctx), 0) })
}

// makeWay spools all that is owed and releases the session. If ctx ends or the
// spool is full, the exchange stays open and has lost nothing.
func (x *Exchange) makeWay(ctx context.Context) error {
	s := x.s
	if s.ledger.stagedGroup.open || x.Unsent() > 0 || s.ledger.phase == phaseCopyIn || s.ledger.phase >= phaseCopyBoth {
		return errCannotYield
	}
	stop := s.link.WakeOn(ctx)
	fault, err := x.spoolReplies(s.options.SpoolLimit)
	stop()
	switch {
	case errors.Is(err, socket.ErrWoken):
		return ContextError(ctx)
	case err != nil:
		return fmt.Errorf("an earlier result is still open on the connection: %w; read or close it first", err)
	case fault != nil:
		x.interrupt(nil, abortDelay)
	}
	if s.ledger.front() != noRequest { // closing has a COPY to end; a result that is whole must not be interrupted
		defer x.interruptOn(ctx)()
	}
	_ = x.closeForHolder(fault) // the holder's to report; enter sees if the session died
	return nil
}

// spoolReplies moves what is owed into the buffer. A fault ends the exchange;
// after err it can go on.
func (x *Exchange) spoolReplies(limit int64) (fault, err error) {
	s := x.s
	if x.setAside == nil {
		x.setAside = s.newBuffer(limit)
	}
	for s.ledger.front() != noRequest && !s.ledger.awaitsCopyData() {
		var typ byte
		var body []byte
		if _, size, peekErr := s.reader.Peek(); peekErr != nil {
			fault = x.readError(peekErr)
		} else if err := x.setAside.Reserve(size); err != nil {
			return nil, err
		} else {
			typ, body, fault = x.step()
		}
		if errors.Is(fault, socket.ErrWoken) {
			return nil, fault
		}
		if typ != 0 {
			fault = x.setAside.Put(typ, body)
		}
		if fault != nil {
			return fault, nil
		}
	}
	return nil, nil
}

// ReadAhead is for an exchange that was interrupted before its caller saw any of
// the result. It reads ahead, as far as memory allows, and reports whether the
// server got to the end. Receive then replays the real outcome.
func (x *Exchange) ReadAhead() bool {
	x.DetachBuffer()
	fault, err := x.spoolReplies(x.s.options.SpoolMemory)
	if fault != nil || err != nil {
		return false
	}
	_ = x.closeForHolder(nil) // kept for Close
	return true
}

// dropSetAside frees the replies that were set aside, and returns the first error among them.
func (x *Exchange) dropSetAside() (err error) {
	for err == nil && x.setAside.Pending() {
		_, _, err = x.Receive()
	}
	x.setAside.Free()
	x.setAside = nil
	return err
}

// PollReplies runs work as the holder of a suspended exchange, from any goroutine. Unlike
// Resume, it makes a call that needs the session wait instead of fail, so work
// must not wait for the server. An error from work closes the exchange in its
// holder's place. If the exchange is running or released, PollReplies does nothing.
func (x *Exchange) PollReplies(work func() error) {
	if !x.takeOver() {
		return
	}
	var err error
	if !x.released {
		err = work()
	}
	x.handBack()
	if err != nil {
		x.reclaim(err)
	}
}
