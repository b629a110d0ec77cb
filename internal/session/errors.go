package session

import (
	"context"
	"errors"
	"fmt"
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

// notRun marks an error that arose before the server could start on the request.
type notRun struct{ error }

func (e notRun) Unwrap() error   { return e.error }
func (notRun) SafeToRetry() bool { return true }

// NotRun marks err as safe to retry.
func NotRun(err error) error {
	if SafeToRetry(err) {
		return err
	}
	return notRun{err}
}

// SafeToRetry reports whether err proves that the server ran nothing of the request.
func SafeToRetry(err error) bool {
	var mark notRun
	return errors.As(err, &mark)
}

// ContextError is ctx.Err, joined by the cause if the context has its own.
func ContextError(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrProtocol, fmt.Errorf(format, args...))
}
