package pool

import (
	"context"
	"fmt"
	"time"

	"github.com/pqwire/pqwire/internal/session"
)

// A semaphore has MaxConns slots, and is the only place where anything waits for
// a connection. A channel serves its blocked senders in order, so the wait is fair.
//
// Whoever uses, opens or checks a connection holds a slot meanwhile. So a new
// holder either finds an idle connection or may open one without passing MaxConns.
type semaphore chan struct{}

// tryAcquire takes a slot if one is free, which it never is while others wait.
func (s semaphore) tryAcquire() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

// acquire waits for a slot, and reports false if either channel is closed first.
func (s semaphore) acquire(cancelled, closed <-chan struct{}) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-cancelled:
	case <-closed:
	}
	return false
}

func (s semaphore) release() { <-s }

// acquireSlot takes a slot for a caller. An error is safe to retry.
func (p *Pool) acquireSlot(ctx context.Context) error {
	if ctx.Err() != nil {
		return session.NotRun(session.ContextError(ctx))
	}
	if p.slots.tryAcquire() {
		return nil
	}
	p.blocked.Add(1)
	defer p.blocked.Add(-1)
	switch {
	case p.waitForSlot(ctx.Done()):
		return nil
	case ctx.Err() != nil:
		return p.giveUp(ctx)
	}
	return errClosed
}

// waitForSlot takes a slot and counts the wait. It reports false if cancelled or
// the pool is closed first.
func (p *Pool) waitForSlot(cancelled <-chan struct{}) bool {
	start := time.Now()
	if !p.slots.acquire(cancelled, p.ctx.Done()) {
		return false
	}
	p.waited.Add(1)
	p.waitTime.Add(int64(time.Since(start)))
	return true
}

// giveUp counts a call whose context ended while it waited, and returns its error.
func (p *Pool) giveUp(ctx context.Context) error {
	p.gaveUp.Add(1)
	return session.NotRun(fmt.Errorf("%w, with all of the pool's connections in use (MaxConns is %d)", session.ContextError(ctx), p.config.MaxConns))
}
