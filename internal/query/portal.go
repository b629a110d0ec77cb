package query

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pqwire/pqwire/internal/session"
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
	c      *Conn
	name   string
	st     *statement
	args   []any // kept for the tracer only
	scope  *session.Scope
	done   bool
	closed bool
}

// OpenPortal binds a statement without running it.
func (c *Conn) OpenPortal(ctx context.Context, sql string, args []any) (_ *Portal, err error) {
	if args, err = valuer.ResolveAll(args); err != nil {
		return nil, session.NotRun(err)
	}
	span := c.Trace(ctx, tracing.Prepare, sql, args)
	defer func() { _ = span.End("", err) }()
	x, err := c.Exchange(ctx)
	if err != nil {
		return nil, err
	}
	p := &Portal{c: c, name: c.names.next(), st: newStatement(sql, x.History())}
	if err := x.Close(p.bind(x, args)); err != nil {
		return nil, c.Annotate(err, sql)
	}
	if p.scope = c.session.Scope(); c.tracer != nil {
		p.args = slices.Clone(args)
	}
	return p, nil
}

func (p *Portal) bind(x *session.Exchange, args []any) error {
	c := p.c
	if c.Status() == session.StatusIdle {
		return session.NotRun(errPortalNeedsTx)
	}
	err := c.admit(x, p.st, len(args))
	if err == nil {
		err = c.encode(x, p.st, args)
	}
	if err == nil {
		err = x.Parse(&protocol.Parse{SQL: p.st.sql, ParamOIDs: c.args.pinned})
	}
	if err == nil {
		err = x.Bind(&protocol.Bind{Portal: p.name, ParamFormats: c.args.formats, Params: c.args.values})
	}
	c.args.reset()
	if err != nil {
		return c.endLookups(x, err)
	}
	_ = x.Describe(protocol.KindPortal, p.name)
	x.Sync()
	f := flight{c: c, x: x, st: p.st}
	if err := f.send(); err != nil {
		return err
	}
	return f.receiveDescription()
}

// Fetch runs the portal for up to limit more rows, into rows, which must be zero.
func (p *Portal) Fetch(ctx context.Context, rows *Rows, limit int) error {
	if limit < 1 || limit > math.MaxInt32 {
		return fmt.Errorf("cannot fetch %d rows: the limit must be from 1 to %d", limit, math.MaxInt32)
	}
	x, err := p.c.Exchange(ctx)
	if err != nil {
		return err
	}
	r := &rows.result
	*r = result{c: p.c, x: x, sql: p.st.sql, portal: p, columns: p.st.columns}
	r.span = p.c.Trace(ctx, tracing.Query, p.st.sql, p.args)
	if err := p.execute(r, uint32(limit)); err != nil {
		return r.close(err)
	}
	return rows.open()
}

func (p *Portal) execute(r *result, limit uint32) error {
	if p.closed || p.scope.Ended() {
		return errPortalGone
	}
	if p.done {
		return nil
	}
	if mayHoldFloats(r.columns) {
		if err := p.c.LearnFloatDigits(r.x); err != nil {
			return err
		}
	}
	r.settings, r.inSet = p.c.Sending(&p.st.info), true
	_ = r.x.Execute(p.name, limit)
	r.x.Sync()
	if err := r.x.Flush(); err != nil {
		return err
	}
	return r.peek()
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
	_ = x.Release(protocol.KindPortal, p.name)
	x.Sync()
	err = x.Close(x.Flush())
	p.closed = err == nil
	return err
}
