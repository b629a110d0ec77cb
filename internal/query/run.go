package query

import (
	"context"
	"errors"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/tracing"
)

// The errors for a COPY that has nowhere to get or put its data.
var (
	ErrCopyIn   = errors.New("COPY FROM STDIN needs a source of data: use pgcopy.From, or in database/sql prepare the statement")
	ErrCopyOut  = errors.New("COPY TO STDOUT needs somewhere to put its data: use pgcopy.To")
	ErrCopyBoth = errors.New("the command starts a replication stream: use pgcopy.Both")
)

// A Request names a statement: by its text, or as one that was prepared.
type Request struct {
	SQL      string
	Prepared *Stmt
	Once     bool // the text will not come again, so it is not worth remembering
}

// Exec runs a statement or a script, drops its rows and returns its last tag.
func (c *Conn) Exec(ctx context.Context, req Request, args []any) (CommandTag, error) {
	var r result
	if err := c.start(ctx, &r, req, args, false); err != nil {
		return "", err
	}
	if err := r.finish(nil); err != nil {
		return "", err
	}
	return r.tag, nil
}

// start sends a request and reads up to its first row, or to its end. After an
// error the exchange is closed.
func (c *Conn) start(ctx context.Context, r *result, req Request, args []any, wantRows bool) error {
	if req.Prepared != nil {
		if req.Prepared.closed.Load() {
			return session.NotRun(errStmtClosed)
		}
		req.SQL = req.Prepared.st.sql
	}
	args, err := valuer.ResolveAll(args)
	if err != nil {
		return session.NotRun(err)
	}
	r.span = c.Trace(ctx, tracing.Query, req.SQL, args)
	x, err := c.session.Begin(ctx)
	if err != nil {
		return r.span.End("", err)
	}
	var st *statement
	switch {
	case req.Prepared != nil:
		st = req.Prepared.st
	case req.Once:
		st = newStatement(req.SQL, x.History())
	default:
		st = c.lookup(req.SQL, x.History())
	}
	r.c, r.x, r.sql = c, x, st.sql
	if err = c.admit(x, st, len(args)); err != nil {
		return r.close(session.NotRun(err))
	}
	x.Expect(st.info.TxCommands)
	if err = c.dispatch(r, st, args, wantRows); err != nil {
		return r.close(err)
	}
	return nil
}

// admit refuses what cannot work, before the server sees it.
func (c *Conn) admit(x *session.Exchange, st *statement, args int) error {
	c.refresh(st, x.History())
	if err := c.checkText(st.sql); err != nil {
		return err
	}
	switch {
	case st.info.CopyIn:
		return ErrCopyIn
	case st.info.CopyOut:
		return ErrCopyOut
	}
	return checkArgumentCount(&st.info, args)
}

func (c *Conn) checkText(sql string) error { return c.session.Settings().CheckText(sql) }

func (c *Conn) dispatch(r *result, st *statement, args []any, wantRows bool) error {
	x, info := r.x, &st.info
	// Single statements take the extended protocol even without arguments: its
	// replies prove whether a statement started. Consoles and walsenders, which
	// speak only the simple one, are met by the exceptions.
	simple := len(args) == 0 && (info.Statements != 1 || c.origin.Replication ||
		info.Kind == sqltext.Foreign || info.Kind == sqltext.Setting)
	mayReturnFloats := info.Statements > 1 || info.Kind != sqltext.Foreign && info.Kind != sqltext.Setting
	// Only a plannable statement does not mind sharing its sync group.
	if wantRows && mayReturnFloats && (simple || info.Kind != sqltext.Plannable) {
		if err := c.LearnFloatDigits(x); err != nil {
			return err
		}
	}
	if simple {
		return c.runSimple(r, st)
	}
	f := flight{c: c, x: x, st: st}
	err := f.run(r, args, wantRows)
	// Each of the two questions can be refused once, and the statement be stale once.
	for retries := 0; err != nil && retries < 3 && f.mayRetry(err); retries++ {
		f = flight{c: c, x: x, st: st}
		err = f.run(r, args, wantRows)
	}
	if err != nil && !f.sent {
		return c.endLookups(x, err)
	}
	return err
}

func (c *Conn) runSimple(r *result, st *statement) error {
	x := r.x
	if err := c.sendBegin(x); err != nil {
		return err
	}
	if err := x.Query(st.sql); err != nil {
		return session.NotRun(err)
	}
	r.simple, r.settings = true, c.Sending(&st.info)
	if err := x.Flush(); err != nil {
		return err
	}
	if st.info.Statements == 0 || st.info.Statements == 1 && st.info.Kind == sqltext.Setting {
		x.MarkRetrySafe()
	}
	if err := r.seekSet(); err != nil || !r.takeSet() {
		return err
	}
	return r.peek()
}
