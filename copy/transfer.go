package pgcopy

import (
	"context"
	"errors"
	"sync"

	"github.com/pqwire/pqwire/internal/interruptible"
	"github.com/pqwire/pqwire/internal/session"
)

var (
	errPanicked   = errors.New("the COPY was ended by a panic")
	errLeftBehind = errors.New("the COPY has ended without this goroutine")
)

// A transfer runs the whole loop of From or To as interruptible I/O, so that no
// data passes between goroutines. While the loop is in the application's Read or
// Write, the calling goroutine may take the exchange over to look for a failure.
type transfer struct {
	x *session.Exchange

	mu         sync.Mutex // held by whichever goroutine drives the exchange
	inUserCode bool       // guarded by mu
	leftBehind bool       // guarded by mu; the loop must not touch the exchange again
}

// run calls loop, and poll now and then while loop is in the application's code,
// until loop returns or poll fails. Then it calls finish, and passes on a panic.
func (t *transfer) run(ctx context.Context, loop, poll func() error, finish func(error) error) (err error) {
	grace := t.x.Session().Options().CancelGracePeriod
	loopErr := errPanicked
	t.mu.Lock()
	work := interruptible.Start(func() {
		defer t.mu.Unlock()
		loopErr = loop()
	})
	finished := false
	ended := work.Wait(ctx, grace, func() bool {
		if failure := t.takeOver(poll); failure != nil {
			err, finished = finish(failure), true
		}
		return finished
	})
	if !finished {
		err = finish(loopErr)
	}
	if ended {
		work.Repanic()
	}
	return err
}

// takeOver calls poll if the loop is in the application's code. After an error
// the exchange stays with the calling goroutine.
func (t *transfer) takeOver(poll func() error) error {
	if !t.mu.TryLock() {
		return nil
	}
	defer t.mu.Unlock()
	if !t.inUserCode {
		return nil
	}
	t.x.Resume()
	err := t.interrupted()
	if err == nil {
		err = poll()
	}
	if t.leftBehind = err != nil; t.leftBehind {
		t.x.DetachBuffer() // a blocked Write may hold a row in the read buffer
	} else {
		t.x.Suspend()
	}
	return err
}

func (t *transfer) interrupted() error {
	if err := t.x.Err(); err != nil {
		return err
	}
	if t.x.Session().Err() != nil {
		_, _, err := t.x.Receive() // returns the usual error for a closed session at once
		return err
	}
	return nil
}

// callUser calls the application's code, with the exchange suspended. After an
// error the loop must return at once.
func (t *transfer) callUser(call func()) (err error) {
	if err := t.x.Err(); err != nil {
		return err
	}
	t.x.Suspend()
	t.inUserCode = true
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		if t.inUserCode = false; t.leftBehind {
			err = errLeftBehind
			return
		}
		t.x.Resume()
		err = t.interrupted()
	}()
	call()
	return nil
}

// report calls the progress function, if there is one.
func (t *transfer) report(progress func(Progress), p Progress) error {
	if progress == nil {
		return nil
	}
	return t.callUser(func() { progress(p) })
}
