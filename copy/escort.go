package pgcopy

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/pqwire/pqwire/internal/session"
)

const (
	// lookInterval is how often the connection is attended to while the caller's
	// reader or writer blocks.
	lookInterval = 20 * time.Millisecond

	// lingerLimit is how long a call that has failed waits for a Read or Write
	// to return, so that only one that is really blocked outlives it.
	lingerLimit = 50 * time.Millisecond
)

var (
	errPanicked  = errors.New("the COPY was ended by a panic")
	errDismissed = errors.New("the COPY has ended without this goroutine")
)

// An escort runs a stream on a goroutine of its own, since a Read or a Write
// cannot be interrupted and the deadline must hold. That goroutine does all the
// work, so no data changes hands. The calling one only steps in while it is
// outside, in the caller's code.
type escort struct {
	x *session.Exchange

	mu         sync.Mutex // held by whichever of the two drives the exchange
	outsideNow bool       // guarded by mu
	dismissed  bool       // guarded by mu
}

// A result is how the stream's goroutine ended.
type result struct {
	err      error
	returned bool
	panicked any // nil for runtime.Goexit
}

// run calls stream, and look now and then while that is outside, until either
// returns an error or stream is done. Then it calls finish, and passes on a panic.
func (e *escort) run(ctx context.Context, stream, look func() error, finish func(error) error) error {
	done := make(chan result, 1)
	e.mu.Lock()
	go func() {
		r := result{err: errPanicked}
		defer func() {
			r.panicked = recover()
			e.mu.Unlock()
			done <- r
		}()
		r.err = stream()
		r.returned = true
	}()

	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for ended := ctx.Done(); ; {
		select {
		case r := <-done:
			return r.passOn(finish(r.err))
		case <-ended:
			ended = nil
		case <-ticker.C:
		}
		if err := e.stepIn(look); err != nil {
			err = finish(err)
			select {
			case r := <-done:
				return r.passOn(err)
			case <-time.After(lingerLimit):
				return err
			}
		}
	}
}

func (r *result) passOn(err error) error {
	switch {
	case r.panicked != nil:
		panic(r.panicked)
	case !r.returned:
		runtime.Goexit()
	}
	return err
}

// stepIn calls look if the stream is outside. After an error the exchange is
// the calling goroutine's for good.
func (e *escort) stepIn(look func() error) error {
	if !e.mu.TryLock() {
		return nil
	}
	defer e.mu.Unlock()
	if !e.outsideNow {
		return nil
	}
	e.x.Resume()
	err := e.interrupted()
	if err == nil {
		err = look()
	}
	if e.dismissed = err != nil; e.dismissed {
		e.x.DetachBuffer() // a blocked Write may hold a row in the read buffer
	} else {
		e.x.Suspend()
	}
	return err
}

func (e *escort) interrupted() error {
	if err := e.x.Err(); err != nil {
		return err
	}
	if e.x.Session().Err() != nil {
		_, _, err := e.x.Receive() // says so at once, and in the usual words
		return err
	}
	return nil
}

// outside calls the caller's code, with the exchange suspended. After an error the
// stream must return at once.
func (e *escort) outside(call func()) (err error) {
	if err := e.x.Err(); err != nil {
		return err
	}
	e.x.Suspend()
	e.outsideNow = true
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		if e.outsideNow = false; e.dismissed {
			err = errDismissed
			return
		}
		e.x.Resume()
		err = e.interrupted()
	}()
	call()
	return nil
}

// report calls the progress function, if there is one.
func (e *escort) report(progress func(Progress), p Progress) error {
	if progress == nil {
		return nil
	}
	return e.outside(func() { progress(p) })
}
