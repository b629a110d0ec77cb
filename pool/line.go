package pool

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pqwire/pqwire/internal/session"
)

// The line admits MaxConns users at a time, in the order in which they came.
// puddle has a line too, but Close could not end a wait in it, and it cannot say
// that there is room without starting a connection whose error nobody gets.
type line struct {
	places chan struct{} // holds a value for each user

	callers  atomic.Int64 // who are waiting; a carrier is not one
	waited   atomic.Int64
	waitTime atomic.Int64
	gaveUp   atomic.Int64
}

// tryEnter takes a place if one is free, which it never is while others wait.
func (l *line) tryEnter() bool {
	select {
	case l.places <- struct{}{}:
		return true
	default:
		return false
	}
}

// wait takes a place, and reports false if either channel closes first.
func (l *line) wait(left, closed <-chan struct{}) bool {
	start := time.Now()
	select {
	case l.places <- struct{}{}:
		l.waited.Add(1)
		l.waitTime.Add(int64(time.Since(start)))
		return true
	case <-left:
	case <-closed:
	}
	return false
}

func (l *line) leave() { <-l.places }

// enter takes a place for a caller. An error is safe to retry.
func (p *Pool) enter(ctx context.Context) error {
	if ctx.Err() != nil {
		return session.NotRun(session.ContextError(ctx))
	}
	if p.line.tryEnter() {
		return nil
	}
	p.line.callers.Add(1)
	defer p.line.callers.Add(-1)
	switch {
	case p.line.wait(ctx.Done(), p.life.Done()):
		return nil
	case ctx.Err() != nil:
		return p.giveUp(ctx)
	}
	return errClosed
}

// giveUp counts a call whose context ended while it waited, and returns its error.
func (p *Pool) giveUp(ctx context.Context) error {
	p.line.gaveUp.Add(1)
	return session.NotRun(fmt.Errorf("%w, with all of the pool's connections in use (MaxConns is %d)", session.ContextError(ctx), p.config.MaxConns))
}
