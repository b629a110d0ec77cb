package pool

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/valuer"
)

// A request is a statement whose caller found every connection in use.
type request struct {
	call  query.Call
	state atomic.Int32
	woken chan struct{} // gets one value, unless the caller has left
	queue *queue        // set before the state becomes written
	given *member       // a connection for the caller to use itself
}

// The states of a request.
const (
	waiting   int32 = iota
	taken           // its arguments are being read, so the caller cannot leave
	written         // or about to be
	answered        // woken has its value, or soon will
	abandoned       // the caller has left
)

var requests = sync.Pool{New: func() any { return &request{woken: make(chan struct{}, 1)} }}

// An answer is the result of a shared statement.
type answer struct {
	tag  query.CommandTag
	row  query.Row
	rows *query.Rows
	err  error
}

// route has the statement answered on a shared connection if that is called
// for. If not, the caller runs it with the settled arguments: on m, or if that
// is nil on any connection.
func (p *Pool) route(ctx context.Context, sql string, args []any, want query.Want, a *answer) (m *member, settled []any, isAnswered bool) {
	// Here, because a statement may be encoded on more than one connection.
	settled, err := valuer.ResolveAll(args)
	if err != nil {
		a.err = session.NotRun(err)
		return nil, nil, true
	}
	m, isAnswered = p.share(ctx, sql, settled, want, a)
	return m, settled, isAnswered
}

func (p *Pool) share(ctx context.Context, sql string, args []any, want query.Want, a *answer) (m *member, isAnswered bool) {
	if !p.sharing.Load() || ctx.Err() != nil {
		return nil, false
	}
	// With others waiting, a free place is about to be theirs.
	if p.waiting.count.Load() == 0 && p.line.tryEnter() {
		m, a.err = p.lend(ctx)
		return m, a.err != nil
	}
	if p.slow.has(sql) || !query.Shareable(sql) {
		return nil, false
	}
	r := requests.Get().(*request)
	r.call = query.Call{Ctx: ctx, SQL: sql, Args: append(r.call.Args, args...), Want: want}
	r.state.Store(waiting)
	p.enqueue(r)
	if a.err = p.await(ctx, r); a.err != nil {
		return nil, true // r may still be referred to, so it is not used again
	}
	call := &r.call
	m, isAnswered = r.given, !call.Alone
	*a = answer{call.Tag, call.Row, call.Rows, call.Err}
	clear(call.Args)
	r.call, r.given, r.queue = query.Call{Args: call.Args[:0]}, nil, nil
	requests.Put(r)
	return m, isAnswered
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
