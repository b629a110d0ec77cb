package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/socket"
)

// An Exchange is exclusive use of a session, from Begin to Close. One goroutine
// may send while another receives; every other method needs both to be still.
// The holder must call Close exactly once and not touch the Exchange afterwards.
type Exchange struct {
	s       *Session
	onEnded func() // contextEnded, bound once

	state        atomic.Int32
	takeOverMu   sync.Mutex // held while state is takenOver
	interruption atomic.Pointer[interruption]
	stopWaiting  atomic.Pointer[context.CancelCauseFunc] // set by WaitForNotification
	sentWork     atomic.Bool                             // something that can run has been written
	mayHaveRun   atomic.Bool                             // and the replies so far do not rule out that it started

	// contended means that another goroutine may refer to the Exchange, so it
	// cannot be used again. Guarded by Session.mu.
	contended bool

	callState
}

// A callState is the part of an Exchange that starts afresh at each Begin. It
// belongs to whoever drives the exchange.
type callState struct {
	ctx       context.Context
	stopWatch func() bool

	abandoned    bool // the server's errors from now on are of our own making
	unfinished   bool
	cannotCommit bool
	yield        func() error
	salvage      func()
	setAside     *Buffer // replies that were read before the holder asked for them; may be nil

	released bool  // the session has moved on
	outcome  error // what ended the exchange behind its holder's back
}

// A Permit is the right to use the session, which can be withdrawn at any time, as
// a transaction's is. It is checked in the same step that claims the session. A
// nil Permit always holds.
type Permit interface {
	// Err is nil while the right holds. It must not call the Session's methods that lock.
	Err() error
}

func refusal(permit Permit) error {
	if permit == nil {
		return nil
	}
	return permit.Err()
}

// Begin borrows the session. If a suspended exchange holds it, that one has to
// yield first. When ctx ends, whatever the exchange has in flight is cancelled.
// An error means that nothing was sent. It is marked so, unless it is the permit's.
func (s *Session) Begin(ctx context.Context, permit Permit) (*Exchange, error) {
	x, err := s.enter(ctx, permit)
	if err != nil {
		return nil, cmp.Or(refusal(permit), NotRun(err))
	}
	if ctx.Done() != nil {
		x.stopWatch = context.AfterFunc(ctx, x.onEnded)
	}
	return x.checkIdle()
}

// Preempt borrows the session for clean-up, under no context. Whoever holds it is
// stopped with reason first, which takes at most the grace period.
func (s *Session) Preempt(permit Permit, reason error) (*Exchange, error) {
	for {
		x, holder, err := s.claim(context.Background(), permit)
		switch {
		case err != nil:
			return nil, err
		case x != nil:
			return x.checkIdle()
		}
		holder.stop(reason, abortDelay)
		holder.reclaim(reason)
		if i := holder.interruption.Load(); i != &tooLate {
			<-i.done
		}
		if ended := s.Err(); ended != nil {
			return nil, NotRun(closedError(ended))
		}
		runtime.Gosched() // the holder has only to hand the session back
	}
}

func (s *Session) enter(ctx context.Context, permit Permit) (*Exchange, error) {
	for {
		if err := ContextError(ctx); err != nil {
			return nil, err
		}
		if reason := s.Err(); reason != nil {
			s.Abandon(reason)
			return nil, closedError(reason)
		}
		x, holder, err := s.claim(ctx, permit)
		if holder == nil {
			return x, err
		}
		if err := s.displace(ctx, holder); err != nil {
			return nil, err
		}
	}
}

// claim returns a new current exchange, or else the one that is in the way, or
// else the permit's refusal.
func (s *Session) claim(ctx context.Context, permit Permit) (x, holder *Exchange, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := refusal(permit); err != nil {
		return nil, nil, err
	}
	if s.current != nil {
		s.current.contended = true
		return nil, s.current, nil
	}
	if x, s.spare = s.spare, nil; x == nil {
		x = &Exchange{s: s}
		x.onEnded = x.contextEnded
	}
	x.ctx = ctx
	s.current = x
	return x, nil, nil
}

// checkIdle reads what arrived while the session was idle, which is how a dead
// connection is noticed before anything is sent on it.
func (x *Exchange) checkIdle() (*Exchange, error) {
	if _, _, err := x.poll(socket.Glancing); err != nil {
		return nil, NotRun(x.Close(err))
	}
	return x, nil
}

// Session returns the session that the exchange was begun on.
func (x *Exchange) Session() *Session { return x.s }

// Err returns why the exchange should stop: its context has ended, or it was
// cancelled or abandoned. Replies keep arriving regardless, so that a statement
// that wins the race can return its result. Err is safe from any goroutine.
func (x *Exchange) Err() error {
	if i := x.interruption.Load(); i != nil && i.cause != nil {
		return i.cause
	}
	return ContextError(x.ctx)
}

// MarkRetrySafe declares that what has run so far had no effect that a retry would
// repeat. The caller must have received the last BindComplete it speaks for.
func (x *Exchange) MarkRetrySafe() { x.mayHaveRun.Store(false) }

// CannotCommit declares that nothing which the exchange sends can commit, so that
// the loss of the connection leaves no outcome in doubt. It must precede sending.
func (x *Exchange) CannotCommit() { x.cannotCommit = true }

func closedError(reason error) error {
	if errors.Is(reason, ErrClosed) {
		return reason
	}
	return fmt.Errorf("%w: %w", ErrClosed, reason)
}

// lost ends the session, and returns the error for the call that was under way.
func (x *Exchange) lost(reason error) error {
	reason = x.s.Break(reason)
	err := x.withCause(closedError(reason))
	// The server's output is ordered: had a statement started, its BindComplete
	// would have come before the error.
	if e := ServerError(reason); !x.sentWork.Load() || e != nil && evicts(e) && !x.mayHaveRun.Load() {
		return NotRun(err)
	}
	if x.cannotCommit {
		return MayHaveRun(err)
	}
	return MayHaveRun(fmt.Errorf("%w; %w", err, ErrOutcomeUnknown))
}

// withCause makes err match the reason for which the exchange was interrupted.
func (x *Exchange) withCause(err error) error {
	if cause := x.Err(); cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}
