package session

import (
	"context"
	"errors"
	"fmt"
	"net"
)

// The sentinel errors; package conn documents what each promises.
var (
	ErrBusy              = errors.New("connection is busy with another call: a connection serves one goroutine at a time, so use a pool or a lock")
	ErrClosed            = errors.New("connection is closed")
	ErrProtocol          = errors.New("server broke the wire protocol")
	ErrOutcomeUnknown    = errors.New("outcome unknown: the request was sent and may have been committed")
	ErrNotificationsLost = errors.New("notifications were dropped because too many were left unread")

	// ErrAbandoned is what Close returns when it had to roll back unfinished
	// work and was given no reason.
	ErrAbandoned = errors.New("unfinished work was abandoned and rolled back")
)

// A verdict says whether a retry is safe. The outermost one in an error counts,
// as an inner one may be about another request.
type verdict struct {
	error
	notRun bool
}

func (v *verdict) Unwrap() error     { return v.error }
func (v *verdict) SafeToRetry() bool { return v.notRun }

// NotRun marks err as having arisen before the server could start on the request.
func NotRun(err error) error {
	if err == nil || SafeToRetry(err) {
		return err
	}
	if errors.Is(err, ErrOutcomeUnknown) {
		err = otherOutcome{err}
	}
	return &verdict{error: err, notRun: true}
}

// An otherOutcome is the error of an earlier request, or of another connection.
// It does not match ErrOutcomeUnknown, which is not true of the present request.
type otherOutcome struct{ error }

func (e otherOutcome) Is(target error) bool {
	return target != ErrOutcomeUnknown && errors.Is(e.error, target)
}

func (e otherOutcome) As(target any) bool { return errors.As(e.error, target) }

// MayHaveRun takes the mark of NotRun off err. It is for an error that comes
// from elsewhere, such as a caller's reader, once something has been sent.
func MayHaveRun(err error) error {
	if !SafeToRetry(err) {
		return err
	}
	return &verdict{error: err}
}

// SafeToRetry reports whether err proves that the server ran nothing of the request.
func SafeToRetry(err error) bool {
	// Package pq returns the error of a failed dial bare, as applications assert its type.
	if dial, ok := err.(*net.OpError); ok && dial.Op == "dial" { //nolint:errorlint // wrapped, it may be about anything
		return true
	}
	var v *verdict
	return errors.As(err, &v) && v.notRun
}

// ContextError is ctx.Err, joined by the cause if the context has its own.
func ContextError(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return &contextError{err: err, cause: cause, done: ctx.Done()}
	}
	return err
}

// A contextError matches a context's error and its cause. Under an errgroup the
// cause is the failure of another connection, so what it says about retries,
// the session and the server is hidden: none of that is true of this one.
type contextError struct {
	err, cause error
	done       <-chan struct{} // identifies the context
}

func (e *contextError) Error() string {
	if errors.Is(e.cause, e.err) {
		return e.cause.Error()
	}
	return e.err.Error() + ": " + e.cause.Error()
}

func (e *contextError) Unwrap() error { return e.err }

func (e *contextError) Is(target error) bool {
	if other, ok := target.(*contextError); ok {
		return other.done == e.done
	}
	switch target {
	case ErrBusy, ErrClosed, ErrProtocol, ErrOutcomeUnknown, ErrAbandoned:
		return false
	}
	return errors.Is(e.cause, target)
}

func (e *contextError) As(target any) bool {
	switch target.(type) {
	case **verdict, **Error:
		return false
	}
	return errors.As(e.cause, target)
}

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrProtocol, fmt.Errorf(format, args...))
}
