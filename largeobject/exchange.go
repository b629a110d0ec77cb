package largeobject

import (
	"context"
	"fmt"
	"io/fs"
	"time"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/tracing"
)

// pollDelay is how long replies may stay unread between two calls on an object. A
// backend that is blocked writing them would run into statement_timeout, and fail
// the transaction over data that nobody has asked for yet.
const pollDelay = 10 * time.Millisecond

// An exchangeState is an object's use of the connection. The exchange stays open,
// suspended, between calls while the object has calls in flight, writes to send, or
// read data that could go stale. Another statement then runs yield before it starts.
//
// The exchange has no context. The object's context is watched only during a call,
// so that it cannot cancel anything between calls.
type exchangeState struct {
	x           *session.Exchange
	unwatch     func()      // set while the context is watched
	span        result.Span // traces the current call, if that waits for the server
	spanStarted bool
	pollTimer   *time.Timer // runs pollReplies
	failure     error       // why the last exchange ended badly
}

// use runs work as one call on the object. Work must acquire the connection
// before it sends, receives or buffers anything.
func (o *Object) use(work func() error) error {
	err := o.run(work)
	o.spanStarted = false
	return o.span.End("", err)
}

func (o *Object) run(work func() error) error {
	if o.closed {
		return fs.ErrClosed
	}
	if o.x != nil {
		if o.x.Resume(); o.x.Released() {
			_ = o.release(nil) // check reports the failure, unless it has been rolled back since
		}
	}
	if err := o.check(); err != nil {
		o.suspend()
		return err
	}
	err := work()
	if o.unwatch != nil {
		o.unwatch()
		o.unwatch = nil
	}
	switch {
	case o.x == nil:
		return err
	case err == nil && o.unconfirmed():
		err = o.x.Err()
	}
	if err != nil || o.x.Err() != nil || o.idle() {
		return o.release(err)
	}
	o.suspend()
	return nil
}

// check returns why the object cannot be used now.
func (o *Object) check() error {
	s := o.c.Session()
	var err error
	switch {
	case s.Err() != nil:
		err = session.ErrClosed
		if o.failure == nil && s.Err() != err { //nolint:errorlint // the bare sentinel would only be repeated
			err = fmt.Errorf("%w: %w", err, s.Err())
		}
	case o.scope.Ended():
		err = errScopeEnded
	case o.descriptor.closed.Load():
		return errDescriptorClosed
	case s.Status() == session.StatusFailed:
		err = errTxFailed
	default:
		// Losing a write fails the transaction. As it is not failed now, it
		// was rolled back to a savepoint from before the write.
		o.failure = nil
		return session.ContextError(o.ctx)
	}
	if o.failure != nil && o.failure != conn.ErrTxDone { //nolint:errorlint // unwrapped, it means an ordinary rollback
		return fmt.Errorf("%w; before that: %w", err, o.failure)
	}
	return err
}

// acquire makes sure that the object has the connection.
func (o *Object) acquire() error {
	if o.x != nil {
		return nil
	}
	// Finish the connection's earlier work under our context. That work may end the
	// transaction, so check runs again below.
	if o.c.Session().Held() {
		if err := o.c.Check(o.ctx); err != nil {
			return err
		}
	}
	x, err := o.c.Borrow(context.Background())
	if err != nil {
		return err
	}
	if err := o.check(); err != nil {
		return x.Close(err)
	}
	x.CannotCommit() // an object is open only inside a transaction
	x.OnYield(o.yield)
	o.x = x
	return nil
}

// acquireToWait is acquire for a call that may wait for the server. It also starts
// the trace span, and lets the context interrupt the wait.
func (o *Object) acquireToWait() error {
	if o.traced && !o.spanStarted {
		o.span, o.spanStarted = o.c.Trace(o.ctx, tracing.Fastpath, "", nil), true
	}
	if err := o.acquire(); err != nil || o.unwatch != nil || o.ctx.Done() == nil {
		return err
	}
	x, interrupted := o.x, make(chan struct{})
	stop := context.AfterFunc(o.ctx, func() {
		x.Interrupt(session.ContextError(o.ctx))
		close(interrupted)
	})
	o.unwatch = func() {
		if !stop() {
			<-interrupted
		}
	}
	return nil
}

func (o *Object) idle() bool {
	return len(o.pending) == 0 && !o.unconfirmed() && (o.mode == Snapshot || o.reads.empty())
}

func (o *Object) suspend() {
	if o.x == nil {
		return
	}
	if o.reads.inFlight > 0 {
		if o.pollTimer == nil {
			o.pollTimer = time.AfterFunc(pollDelay, o.pollReplies)
		} else {
			o.pollTimer.Reset(pollDelay)
		}
	}
	o.x.Suspend()
}

// pollReplies reads the replies that have arrived since the last call on the object.
func (o *Object) pollReplies() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.x == nil {
		return
	}
	o.x.PollReplies(func() error {
		err := o.receiveArrived()
		if err == nil && o.reads.inFlight > 0 {
			o.pollTimer.Reset(pollDelay)
		}
		return err
	})
}

// yield finishes the object's pending calls so that another statement can use the
// connection. It runs on that statement's goroutine.
func (o *Object) yield() error {
	if o.mode != Snapshot {
		o.dropReads()
	}
	return o.wrapError("finishing with", o.drain())
}

// release closes the exchange. If writes are unconfirmed, that fails the transaction.
func (o *Object) release(err error) error {
	clean := len(o.pending) == 0
	err = o.x.Close(err)
	o.x = nil
	if o.pollTimer != nil {
		o.pollTimer.Stop()
	}
	if o.mode != Snapshot && !o.reads.empty() || !clean || err != nil {
		o.dropReads()
	}
	if !clean || err != nil {
		o.callWindow, o.writes, o.reads.inFlight = callWindow{serverOffset: unknown}, writeBehind{}, 0
		o.failure = err
	}
	return session.MayHaveRun(err)
}
