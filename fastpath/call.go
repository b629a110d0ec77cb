package fastpath

import (
	"context"
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/tracing"
)

// A Call is one function call for [DoAll].
type Call struct {
	Func Func

	// Args are Go values, converted as a query's arguments are for the types that
	// the function declares. nil is NULL, and a [Value] is sent as it is.
	Args []any

	// Dest receives the result, as a destination of Scan does. A [*Value] gets it
	// unconverted, and nil drops it.
	Dest any

	// Err is set by DoAll. If the call was never sent, [conn.SafeToRetry] accepts it.
	Err error
}

// Get calls f and returns its result as a T. If the result can be NULL, make T a
// pointer or a [database/sql.Null].
func Get[T any](ctx context.Context, c *conn.Conn, f Func, args ...any) (T, error) {
	var result, zero T
	if err := Do(ctx, c, f, &result, args...); err != nil {
		return zero, err
	}
	return result, nil
}

// Do calls f and stores its result in dest. [Call] describes args and dest.
func Do(ctx context.Context, c *conn.Conn, f Func, dest any, args ...any) error {
	calls := [1]Call{{Func: f, Args: args, Dest: dest}}
	return DoAll(ctx, c, calls[:])
}

// DoAll makes the calls in order, without waiting for each before sending the
// next. It sets every call's Err, and returns the first that is not nil, which
// [conn.SafeToRetry] accepts only if no call was sent.
//
// An error does not stop the calls behind it. Outside a transaction they run, and
// each commits by itself; inside one, a server's error fails them all. When ctx
// ends no more calls are sent, but those in flight may still run.
func DoAll(ctx context.Context, c *conn.Conn, calls []Call) (err error) {
	b := batch{c: (*query.Conn)(c)}
	span := b.c.Trace(ctx, tracing.Fastpath, "", nil)
	defer func() { _ = span.End("", err) }()
	for rest := calls; len(rest) > 0; rest = rest[len(b.requests):] {
		// Arguments and destinations run the caller's code, so they are converted
		// while the connection is not held.
		b.prepare(ctx, rest)
		b.run(ctx)
		for i := range b.requests {
			call := &rest[i]
			if call.Err = b.deliver(&b.requests[i], call); call.Err != nil {
				call.Err = fmt.Errorf("calling %v: %w", call.Func, call.Err)
			}
		}
	}
	return firstError(calls)
}

// firstError is safe to retry only if every call's error is.
func firstError(calls []Call) error {
	first := slices.IndexFunc(calls, func(call Call) bool { return call.Err != nil })
	switch {
	case first < 0:
		return nil
	case slices.ContainsFunc(calls, func(call Call) bool { return !conn.SafeToRetry(call.Err) }):
		return session.MayHaveRun(calls[first].Err)
	}
	return calls[first].Err
}
