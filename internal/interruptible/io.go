package interruptible

import (
	"context"
	"runtime"
	"time"
)

const (
	// pollInterval is how often Wait calls its giveUp function.
	pollInterval = 20 * time.Millisecond

	// maxLinger keeps a long grace period from delaying the error of every call
	// whose reader is blocked.
	maxLinger = 250 * time.Millisecond
)

// An IO is work that may block in the application's code.
type IO struct {
	done chan struct{}

	// These are set before done is closed.
	returned bool
	panicked any
}

// Start runs work on a new goroutine.
func Start(work func()) *IO {
	w := &IO{done: make(chan struct{})}
	go func() {
		defer close(w.done)
		defer func() { w.panicked = recover() }()
		work()
		w.returned = true
	}()
	return w
}

// Wait reports whether the work has ended. If not, it has been left behind and
// still owns whatever it uses.
//
// With a nil giveUp, Wait gives up when ctx ends. Otherwise it calls giveUp then
// and at short intervals, until that returns true. After giving up it lingers for a
// quarter of the grace period, up to maxLinger, so that work which is merely slow
// does not outlive the call. Time that giveUp spends on clean-up counts towards that.
func (w *IO) Wait(ctx context.Context, grace time.Duration, giveUp func() bool) (ended bool) {
	var tick <-chan time.Time
	if giveUp != nil {
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		tick = ticker.C
	}
	for cancelled := ctx.Done(); ; {
		select {
		case <-w.done:
			return true
		case <-cancelled:
			cancelled = nil
		case <-tick:
		}
		if deadline := time.Now().Add(min(grace/4, maxLinger)); giveUp == nil || giveUp() {
			return w.waitUntil(deadline)
		}
	}
}

func (w *IO) waitUntil(deadline time.Time) (ended bool) {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-w.done:
	case <-timer.C:
	}
	select { // both may have been ready
	case <-w.done:
		return true
	default:
		return false
	}
}

// Repanic repeats the work's panic or [runtime.Goexit], if there was one, on the
// calling goroutine. Wait must have returned true.
func (w *IO) Repanic() {
	switch {
	case w.panicked != nil:
		panic(w.panicked)
	case !w.returned:
		runtime.Goexit()
	}
}
