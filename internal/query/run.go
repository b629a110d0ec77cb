package query

import (
	"cmp"
	"context"
	"errors"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
)

// ErrPanicked is what others learn of a call that the application's code panicked in.
var ErrPanicked = errors.New("an argument's encoder or a handler panicked")

// A Request names a statement: by its text, or as one that was prepared.
type Request struct {
	SQL      string
	Prepared *Stmt
	Internal bool // the driver wrote it: it is not worth remembering, and commits no transaction block
	Tx       *Tx  // if not nil, the statement runs only while this lasts
}

// Exec runs a statement or a script, drops its rows and returns its last tag.
func (c *Conn) Exec(ctx context.Context, req Request, args []any) (result.CommandTag, error) {
	var r result.Result
	if err := c.start(ctx, &r, req, args); err != nil {
		return "", err
	}
	if err := r.Drain(); err != nil {
		return "", err
	}
	return r.Tag, nil
}

// Query sends a request and leaves its result in rows, which must be zero.
func (c *Conn) Query(ctx context.Context, rows *result.Rows, req Request, args []any) error {
	if err := c.start(ctx, rows.Result(), req, args); err != nil {
		return err
	}
	rows.AllowQuestions(ctx, c.permitFor(req))
	return rows.Open()
}

// QueryRow runs a request to its end and leaves its first row in row.
func (c *Conn) QueryRow(ctx context.Context, row *result.Row, req Request, args []any) {
	var r result.Result
	if err := c.start(ctx, &r, req, args); err != nil {
		row.Fail(err)
		return
	}
	before := c.state.Settings()
	row.Hold(&r)
	if row.End(r.Drain()); row.Err() == nil && c.state.Settings() != before {
		row.Unsettle()
	}
	row.DescribeComposites(ctx, c, c.permitFor(req))
}

// start sends a request and reads up to its first row, or to its end. After an
// error the exchange is closed.
func (c *Conn) start(ctx context.Context, r *result.Result, req Request, args []any) error {
	permit := c.permit
	if req.Tx != nil {
		if err := req.Tx.Err(); err != nil { // spares the Valuers and the tracer; Begin decides
			return err
		}
		permit = req.Tx
	}
	if req.Prepared != nil {
		if req.Prepared.closed.Load() {
			return session.NotRun(ErrStmtClosed)
		}
		req.SQL = req.Prepared.text
	}
	sql, args, err := valuer.Bind(req.SQL, args, c.state.BackslashEscapes())
	if err != nil {
		return session.NotRun(err)
	}
	if req.SQL = sql; req.Prepared != nil && req.Prepared.st.SQL != sql { // Prepare and this call disagree on whether @x is a name
		req.Prepared = nil
	}
	r.Span = c.Trace(ctx, tracing.Query, req.SQL, stmt.Values(args))
	x, err := c.session.Begin(ctx, permit)
	if err != nil {
		return r.Span.End("", err)
	}
	return c.startOn(x, r, req, args)
}

// startOn is start for a caller that holds the exchange.
func (c *Conn) startOn(x *session.Exchange, r *result.Result, req Request, args []any) (err error) {
	var st *stmt.Statement
	switch {
	case req.Prepared != nil:
		st = req.Prepared.st
	case req.Internal:
		st = c.cache.New(req.SQL)
	default:
		st = c.cache.Get(req.SQL)
	}
	if req.Internal && c.Status() != session.StatusIdle {
		x.CannotCommit()
	}
	err = ErrPanicked
	defer func() {
		if err != nil {
			r.Attach(c, x, st)
			err = r.Close(err)
		}
	}()
	if c.goesSimple(&req, &st.Info, len(stmt.Values(args))) {
		return c.runSimple(x, r, st)
	}
	return c.runExtended(x, r, st, args)
}

// goesSimple chooses the protocol. A single statement takes the extended one even
// without arguments, as its replies prove whether it started. The exceptions are
// for consoles and walsenders, which speak only the simple one, and for an EXPLAIN
// whose parameters are to stay unbound.
func (c *Conn) goesSimple(req *Request, info *sqltext.Info, args int) bool {
	return args == 0 && (info.Statements != 1 || c.origin.Replication || c.simple && req.Prepared == nil ||
		info.Kind == sqltext.Foreign || info.Kind == sqltext.Setting || info.Kind == sqltext.Call && info.Params > 0)
}

// Admit refuses a COPY that would have nowhere to get or put its data.
func Admit(st *stmt.Statement) error {
	switch {
	case st.Info.CopyIn:
		return result.ErrCopyIn
	case st.Info.CopyOut:
		return result.ErrCopyOut
	}
	return nil
}

// refusal marks the error of a request that was never appended.
func (c *Conn) refusal(err error) error {
	if session.ServerError(err) != nil && c.session.Err() == nil { // it is the statement's own
		return err
	}
	return session.NotRun(err)
}

func (c *Conn) runExtended(x *session.Exchange, r *result.Result, st *stmt.Statement, args []any) error {
	if err := Admit(st); err != nil {
		return session.NotRun(err)
	}
	if err := c.LearnFor(x, st, args); err != nil {
		return err
	}
	for retried := false; ; retried = true {
		q := c.Queue(x)
		if err := q.Run(st, args); err != nil {
			return c.refusal(err)
		}
		if err := q.RoundTrip(r); err != nil {
			return err
		}
		if !r.Stale || retried {
			r.Peek()
			return r.Err
		}
		// Nothing of a stale statement has run, so it can go again.
		stale := r.Err
		q.Finish(r)
		q.Next(r)
		if q.Finish(r); r.Err != nil {
			return stale
		}
		if again, err := q.startOver(); !again {
			return cmp.Or(err, stale)
		}
	}
}

// RoundTrip ends the sync group, writes it, and starts on its first result.
func (q *Queue) RoundTrip(r *result.Result) error {
	q.Sync()
	if err := q.Flush(); err != nil {
		return err
	}
	q.Next(r)
	return nil
}

func (c *Conn) runSimple(x *session.Exchange, r *result.Result, st *stmt.Statement) error {
	if err := Admit(st); err != nil && !c.leavesCopyToServer(st) {
		return session.NotRun(err)
	}
	if err := c.StartSimple(x, r, st); err != nil {
		return err
	}
	r.Peek()
	return r.Err
}

// leavesCopyToServer reports whether a COPY is sent in spite of Admit, as lib/pq
// does, for the server to find fault with first. That of a table changes nothing.
func (c *Conn) leavesCopyToServer(st *stmt.Statement) bool {
	_, ofTable := sqltext.ReadCopy(st.SQL, c.state.BackslashEscapes())
	return c.simple && ofTable && st.Info.Statements == 1
}

// StartSimple sends st as a simple query, and reads up to its first result set or COPY.
func (c *Conn) StartSimple(x *session.Exchange, r *result.Result, st *stmt.Statement) error {
	// Neither can share a sync group with a simple query.
	if err := c.sendCloses(x); err != nil {
		return err
	}
	if err := c.sendBegin(x); err != nil {
		return err
	}
	q := c.Queue(x)
	if err := q.Query(st); err != nil {
		return session.NotRun(err)
	}
	if err := q.Flush(); err != nil {
		return err
	}
	if info := &st.Info; info.Statements == 0 || info.Statements == 1 && info.Kind == sqltext.Setting {
		x.MarkRetrySafe()
	}
	q.Next(r)
	return nil
}

// sendCloses closes the statements that wait for it, in a round trip of their own.
func (c *Conn) sendCloses(x *session.Exchange) error {
	count := c.appendCloses(x)
	if count == 0 {
		return nil
	}
	x.Append(&protocol.Sync{})
	if err := x.FlushInternal(); err != nil {
		return err
	}
	c.cache.Closed(count)
	return receiveReady(x)
}
