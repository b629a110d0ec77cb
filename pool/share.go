package pool

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/valuer"
)

// A request is a statement whose caller found every connection in use.
type request struct {
	call  call
	state atomic.Int32
	woken chan struct{} // gets one value, unless the caller has left
	queue *queue        // set before the state becomes written
	given *pooledConn   // a connection for the caller to use itself
}

// The states of a request.
const (
	waiting   int32 = iota
	taken           // a worker is reading it, so the caller cannot leave
	written         // it has been sent, or is about to be
	answered        // woken has its value, or soon will
	abandoned       // the caller has left
)

var requests = sync.Pool{New: func() any { return &request{woken: make(chan struct{}, 1)} }}

// A want is what the caller of a shared statement is waiting for.
type want uint8

const (
	wantTag want = iota
	wantRow
	wantRows
)

// A call is one caller's statement and, once it is answered, its result.
type call struct {
	ctx  context.Context
	text string // as the caller wrote it, which is how the slow list knows it
	sql  string // with its names numbered
	args []any
	want want
	span result.Span

	// alone means that nothing of the statement ran, and that it needs a connection
	// to itself. Otherwise its result is in answer.
	alone bool
	answer
}

// shareable reports whether sql is one statement that, as far as its text can tell,
// neither changes nor depends on the state of a session.
func shareable(sql string) bool {
	info := sqltext.Analyze(sql, false)
	return mayShare(&info)
}

func mayShare(info *sqltext.Info) bool {
	return info.Statements == 1 && info.Kind == sqltext.Plannable && info.Changes == 0 && !info.UsesSession
}

// An answer is the result of a shared statement.
type answer struct {
	tag  result.CommandTag
	row  result.Row
	rows *result.Rows
	err  error
}

// tryShared runs the statement on a shared connection if it can be shared and every
// connection is in use. Otherwise the caller has to run it with the resolved
// arguments: on pc, or if that is nil on any connection.
func (p *Pool) tryShared(ctx context.Context, sql string, args []any, wanted want, a *answer) (pc *pooledConn, resolved []any, isAnswered bool) {
	// Valuers are called once, here, because a statement may be encoded on more than one connection.
	numbered, resolved, err := valuer.BindAnywhere(sql, args)
	if err != nil {
		a.err = session.NotRun(err)
		return nil, nil, true
	}
	pc, isAnswered = p.share(ctx, sql, numbered, resolved, wanted, a)
	return pc, resolved, isAnswered
}

func (p *Pool) share(ctx context.Context, text, sql string, args []any, wanted want, a *answer) (pc *pooledConn, isAnswered bool) {
	if !p.sharing.Load() || ctx.Err() != nil {
		return nil, false
	}
	// A free slot belongs to the requests that are already waiting, if there are any.
	if p.waiting.count.Load() == 0 && p.slots.tryAcquire() {
		pc, a.err = p.take(ctx)
		return pc, a.err != nil
	}
	if p.slow.has(text) || !shareable(sql) || valuer.HasNames(args) {
		return nil, false
	}
	r := requests.Get().(*request)
	r.call = call{ctx: ctx, text: text, sql: sql, args: append(r.call.args, args...), want: wanted}
	r.state.Store(waiting)
	p.enqueue(r)
	if a.err = p.await(ctx, r); a.err != nil {
		return nil, true // r may still be referred to, so it is not used again
	}
	pc, isAnswered = r.given, !r.call.alone
	*a = r.call.answer
	clear(r.call.args)
	r.call, r.given, r.queue = call{args: r.call.args[:0]}, nil, nil
	requests.Put(r)
	return pc, isAnswered
}

// await returns nil once the request is answered, or else why the caller left.
func (p *Pool) await(ctx context.Context, r *request) error {
	select {
	case <-r.woken:
		return nil
	case <-ctx.Done():
	}
	for {
		switch {
		case r.state.CompareAndSwap(waiting, abandoned):
			// The request stays listed until a connection comes free, which may take long.
			r.call = call{}
			return p.giveUp(ctx)
		case r.state.CompareAndSwap(written, abandoned):
			r.queue.leave()
			return fmt.Errorf("%w, on a shared connection where the statement may still commit; %w", session.ContextError(ctx), session.ErrOutcomeUnknown)
		case r.state.Load() == answered:
			<-r.woken
			return nil
		}
		time.Sleep(100 * time.Microsecond) // taken lasts only as long as encoding does
	}
}

// wake hands the request back to its caller, if that is still in state from.
func (r *request) wake(from int32) bool {
	if !r.state.CompareAndSwap(from, answered) {
		return false
	}
	r.woken <- struct{}{}
	return true
}
