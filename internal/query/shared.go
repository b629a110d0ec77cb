package query

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
)

var errNeedsLookup = errors.New("a parameter's type has to be asked for")

// maxSharedBytes ends a shared write, so that large arguments are not gathered without bound.
const maxSharedBytes = 256 << 10

// Shareable reports whether sql is one statement that, as far as its text can
// tell, neither changes nor depends on the state of a session.
func Shareable(sql string) bool {
	info := sqltext.Analyze(sql, false)
	return shareable(&info)
}

func shareable(info *sqltext.Info) bool {
	return info.Statements == 1 && info.Kind == sqltext.Plannable && !info.ChangesSettings && !info.UsesSession && !info.MovesNames
}

// A Want is what the caller of a shared statement is waiting for.
type Want uint8

// The results that can be wanted.
const (
	WantTag Want = iota
	WantRow
	WantRows
)

// A Call is one caller's statement and, once it is answered, its result.
type Call struct {
	Ctx  context.Context
	SQL  string
	Args []any
	Want Want

	// Alone means that nothing of the statement ran, and that it needs a
	// connection to itself. Otherwise the result is in the fields below.
	Alone bool
	Tag   CommandTag
	Row   Row
	Rows  *Rows
	Err   error

	flight flight
	span   Span
}

// A Queue is the calls that share one connection for one round trip.
type Queue interface {
	// Take returns the next call to send, or nil. Placed follows each call.
	Take() *Call
	// Placed says that the call's Args are done with, and that it will be written
	// unless it is Alone.
	Placed()
	// Sealed says that no more will be taken, and comes just before the write.
	Sealed()
	// Answered says that the oldest call that was written has its result or is Alone.
	Answered()
}

// ErrCannotShare is a connection on which statements must go one at a time.
var ErrCannotShare = errors.New("statements cannot be pipelined through this pooler")

// ReadyToShare reports, without any I/O, that Revalidate and PrepareToShare would
// both succeed and ask the server nothing. The caller must have the connection to itself.
func (c *Conn) ReadyToShare() bool {
	f := &c.facts
	return f.digitsKnown && !f.digitsTouched && c.routeMayShare() && c.Reusable() &&
		(!c.hasTarget() || !c.unchecked.Load() && c.targetIsFresh())
}

// An older pooler can hand the backend to another client between two groups
// while it is still forwarding the second.
func (c *Conn) routeMayShare() bool {
	return c.facts.route == routeDirect || c.session.Options().StatementMode == session.ModeNamed
}

// PrepareToShare asks the server what RunShared has to know.
func (c *Conn) PrepareToShare(ctx context.Context) error {
	x, err := c.Exchange(ctx)
	if err != nil {
		return err
	}
	if !c.routeMayShare() {
		if err = c.LearnRoute(x); err == nil && !c.routeMayShare() {
			err = ErrCannotShare
		}
	}
	if err == nil {
		err = c.LearnFloatDigits(x)
	}
	return x.Close(err)
}

// RunShared follows PrepareToShare. It sends the queue's calls in one write, each
// with a Sync of its own, and answers them in order. It answers every call that
// it takes. An error means that it took none.
func (c *Conn) RunShared(ctx context.Context, queue Queue) (err error) {
	var x *session.Exchange
	if panicked := c.contain(func() { x, err = c.Exchange(ctx) }); panicked != nil || err != nil {
		return firstError(err, panicked)
	}
	calls := c.shared[:0]
	c.sharing = true
	for x.Unsent() < maxSharedBytes {
		call := queue.Take()
		if call == nil {
			break
		}
		if call.Alone = !c.appendShared(x, call, len(calls) == 0); !call.Alone {
			call.span = c.Trace(call.Ctx, tracing.Query, call.SQL, call.Args)
			calls = append(calls, call)
		}
		queue.Placed()
	}
	c.sharing = false
	queue.Sealed()
	var lost error
	if c.contain(func() { lost = x.Flush() }) != nil {
		_, _, lost = x.Receive()
	}
	for i, call := range calls {
		if lost != nil {
			call.Err = call.span.End("", call.flight.receive(new(result), lost)) // drops a name that was never sent
		} else if c.contain(func() { lost = c.receiveShared(call) }) != nil {
			_, _, lost = x.Receive()
			call.Err = call.span.End("", lost)
		}
		// Only a failure of the write itself, or one before the first reply, is
		// marked as safe, and then for all.
		call.Alone = call.Alone || session.SafeToRetry(call.Err)
		queue.Answered()
		calls[i] = nil
	}
	c.shared = calls
	_ = x.Close(lost) // each call has been told
	return nil
}

// contain ends the session if f panics, in a notice handler for one, and returns
// the reason.
func (c *Conn) contain(f func()) (reason error) {
	if panicked := Contain(func() error { f(); return nil }); panicked != nil {
		return c.session.Break(panicked)
	}
	return nil
}

// Contain turns a panic of f into an error. It is for work that calls the
// application's code on a goroutine of a pool's, where no caller could recover.
func Contain(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return f()
}

// appendShared reports whether the call was appended. Whatever stands in its
// way, a refusal or a panic too, it meets again when it runs alone.
func (c *Conn) appendShared(x *session.Exchange, call *Call, first bool) (ok bool) {
	mark := x.Mark()
	defer func() {
		if !ok {
			_ = recover()
			x.Rewind(mark)
		}
	}()
	st := c.lookup(call.SQL, x.History())
	// The text may read differently here, under standard_conforming_strings=off.
	if c.admit(x, st, len(call.Args)) != nil || !shareable(&st.info) {
		return false
	}
	c.args.reset()
	for i := range call.Args {
		if c.encodeOne(x, st, i, call.Args) != nil {
			return false
		}
	}
	f := &call.flight
	*f = flight{c: c, x: x, st: st, trusting: c.args.typed}
	if first {
		f.closes = c.appendRetired(x)
	}
	return f.appendStatement() == nil
}

// receiveShared reads one call's replies. It returns an error only if the
// connection is lost, and then no later call can be answered.
func (c *Conn) receiveShared(call *Call) (lost error) {
	f := &call.flight
	c.closed(f.closes)
	r := result{c: c, x: f.x, sql: call.SQL}
	err := f.receive(&r, nil)
	var recording *session.Exchange
	switch {
	case err != nil:
		call.Alone = f.dropIfStale(err)
	case call.Want == WantRow && r.peeked != nil:
		err = r.holdFirst(&call.Row)
	case call.Want == WantRows && r.peeked != nil:
		recording = c.session.Recording(call.Ctx)
		err = record(&r, recording)
	}
	if c.session.Err() == nil {
		err = firstError(err, r.skipSet())
	}
	if c.session.Err() == nil {
		err = firstError(err, receiveUntil(f.x, protocol.TypeReadyForQuery, nil))
	}
	if c.session.Err() != nil {
		_, _, lost = f.x.Receive()
		if err != nil && !call.Alone && !errors.Is(err, session.ErrClosed) {
			err = fmt.Errorf("%w; then %w", err, lost)
		}
	}
	call.Tag, call.Err = r.tag, call.span.End(r.tag, c.Annotate(err, call.SQL))
	switch {
	case recording != nil:
		recording.EndRecording(call.Err)
		call.Rows = &Rows{result: result{c: c, x: recording, sql: call.SQL, settings: r.settings, columns: r.columns, inSet: true}}
		call.Rows.wait()
		call.Err = nil
	case err != nil:
	case call.Want == WantRow && call.Row.held == nil:
		call.Err = sql.ErrNoRows
	case call.Want == WantRows:
		call.Rows = &Rows{result: result{c: c, tag: r.tag}, record: Record{Columns: r.columns}}
	}
	return lost
}

func firstError(first, second error) error {
	if first != nil {
		return first
	}
	return second
}

// record copies a result set, so that a slow reader of it holds nobody up.
func record(r *result, recording *session.Exchange) error {
	for {
		body, err := r.row()
		switch {
		case err != nil:
			return err
		case body == nil:
			return recording.Record(protocol.TypeCommandComplete, append([]byte(r.tag), 0))
		case recording.Err() != nil: // nobody can read it any more
			continue
		}
		if err := recording.Record(protocol.TypeDataRow, body); err != nil {
			return fmt.Errorf("the statement ran, but its rows were lost: %w", err)
		}
	}
}
