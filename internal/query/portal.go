package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/state"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
)

var (
	errPortalNeedsTx = errors.New("a portal lives only as long as its transaction: begin one first")
	errPortalGone    = errors.New("the portal is closed, or its transaction or savepoint has ended")
)

// A Portal is a bound statement whose rows are fetched a few at a time.
type Portal struct {
	c       *Conn
	name    string
	st      *stmt.Statement
	changes sqltext.Change
	formats stmt.ResultFormats
	args    []any // kept for the tracer only
	scope   *state.Scope
	done    bool
	closed  bool
}

// OpenPortal binds a statement without running it.
func (c *Conn) OpenPortal(ctx context.Context, sql string, args []any) (_ *Portal, err error) {
	if sql, args, err = valuer.Bind(sql, args, c.state.BackslashEscapes()); err != nil {
		return nil, session.NotRun(err)
	}
	values := stmt.Values(args)
	span := c.Trace(ctx, tracing.Prepare, sql, values)
	x, err := c.Exchange(ctx)
	if err != nil {
		return nil, span.End("", err)
	}
	p := &Portal{c: c, name: c.cache.NewName(), st: c.cache.New(sql)}
	if p.changes = p.st.Changes(args); c.options.Tracer != nil {
		p.args = slices.Clone(values)
	}
	func() {
		err = ErrPanicked
		defer func() { err = span.End("", c.Annotate(x.Close(err), sql)) }()
		err = p.bind(x, args)
	}()
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Portal) bind(x *session.Exchange, args []any) error {
	c := p.c
	if c.Status() == session.StatusIdle {
		return session.NotRun(errPortalNeedsTx)
	}
	q, err := c.Queue(x), Admit(p.st)
	if err == nil {
		err = q.run(p.st, args, p.name)
	}
	if err != nil {
		return c.refusal(err)
	}
	var r result.Result
	err = q.RoundTrip(&r)
	p.formats.Columns, p.scope = r.Columns, c.state.Scope()
	return cmp.Or(err, r.Err)
}

// Fetch runs the portal for up to limit more rows, into rows, which must be zero.
func (p *Portal) Fetch(ctx context.Context, rows *result.Rows, limit int) error {
	if limit < 1 || limit > math.MaxInt32 {
		return fmt.Errorf("cannot fetch %d rows: the limit must be from 1 to %d", limit, math.MaxInt32)
	}
	x, err := p.c.Exchange(ctx)
	if err != nil {
		return err
	}
	r := rows.Result()
	r.Columns, r.Span = p.formats.Columns, p.c.Trace(ctx, tracing.Query, p.st.SQL, p.args)
	r.Attach(p.c, x, p.st)
	if err := p.execute(x, r, uint32(limit)); err != nil {
		return r.Close(err)
	}
	return rows.OpenFetch(&p.done)
}

func (p *Portal) execute(x *session.Exchange, r *result.Result, limit uint32) error {
	if p.closed || p.scope.Ended() {
		return errPortalGone
	}
	if p.done {
		return nil
	}
	q := p.c.Queue(x)
	if err := (&Messages{Execute: true, Portal: p.name, MaxRows: limit}).AppendTo(x); err != nil {
		return err
	}
	q.stage(request{st: p.st, changes: p.changes, formats: &p.formats, executes: true})
	if err := q.RoundTrip(r); err != nil {
		return err
	}
	r.Peek()
	return r.Err
}

// DescribePortal returns the columns of a cursor, or of any other portal.
func (c *Conn) DescribePortal(ctx context.Context, name string) (columns []protocol.Column, err error) {
	if name == "" {
		return nil, session.NotRun(errors.New("the cursor's name is empty: give the one from its DECLARE"))
	}
	x, err := c.Exchange(ctx)
	if err != nil {
		return nil, err
	}
	if err := (&Messages{Portal: name, DescribePortal: true, Sync: true}).AppendTo(x); err != nil {
		return nil, x.Close(session.NotRun(err))
	}
	var d description
	for err = x.FlushInternal(); err == nil && !d.complete; {
		var typ byte
		var body []byte
		if typ, body, err = x.Receive(); err == nil {
			err = c.readDescription(x, &d, typ, body)
		}
	}
	columns = slices.Clone(d.columns)
	if err = x.Close(err); err != nil {
		return nil, err
	}
	return columns, nil
}

// Done reports whether a fetch has reached the end of the result.
func (p *Portal) Done() bool { return p.done }

// Close frees the portal on the server.
func (p *Portal) Close(ctx context.Context) error {
	if p.closed || p.scope.Ended() {
		return nil
	}
	x, err := p.c.Exchange(ctx)
	if err != nil {
		return err
	}
	x.Append(&protocol.Close{Kind: protocol.KindPortal, Name: p.name})
	x.Append(&protocol.Sync{})
	err = x.Close(x.Flush())
	p.closed = err == nil
	return err
}
