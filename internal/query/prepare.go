package query

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
)

// ErrStmtClosed is a use of a prepared statement after its Close.
var ErrStmtClosed = errors.New("the prepared statement is closed")

// A Description is what the server says about a statement without running it.
type Description struct {
	Params  []uint32
	Columns []protocol.Column
}

// A Stmt is a statement that the caller prepared.
type Stmt struct {
	c           *Conn
	st          *stmt.Statement
	description Description
	closed      atomic.Bool
}

// Describe parses sql as the unnamed statement, and leaves nothing behind.
func (c *Conn) Describe(ctx context.Context, sql string) (Description, error) {
	return c.describe(ctx, KindDescribe, c.cache.New(sql))
}

// Prepare parses sql under a name, or where there may be a pooler only checks it.
func (c *Conn) Prepare(ctx context.Context, sql string) (*Stmt, error) {
	st := c.cache.NewExplicit(sql)
	description, err := c.describe(ctx, KindPrepare, st)
	if err != nil {
		c.cache.Release(st)
		return nil, err
	}
	return &Stmt{c: c, st: st, description: description}, nil
}

func (c *Conn) describe(ctx context.Context, kind Kind, st *stmt.Statement) (_ Description, err error) {
	span := c.Trace(ctx, tracing.Prepare, st.SQL, nil)
	defer func() { _ = span.End("", err) }()
	x, err := c.Exchange(ctx)
	if err != nil {
		return Description{}, err
	}
	var r Result
	if err = c.LearnFor(x, st, nil); err == nil {
		err = c.Queue(x).DescribeNow(kind, st, &r)
	}
	if err = x.Close(err); err != nil {
		return Description{}, c.refusal(err)
	}
	// The caller may change the slices, and an empty list of parameters is nil.
	return Description{Params: append([]uint32(nil), r.Params...), Columns: slices.Clone(r.Columns)}, nil
}

// DescribeNow is Describe in a round trip of its own, and leaves the answer in r.
func (q *Queue) DescribeNow(kind Kind, st *stmt.Statement, r *Result) error {
	if err := q.Describe(kind, st); err != nil {
		return session.NotRun(err)
	}
	if err := q.RoundTrip(r); err != nil {
		return err
	}
	if q.Finish(r); r.Err != nil {
		return r.Err
	}
	var sync Result
	q.Next(&sync)
	q.Finish(&sync)
	return sync.Err
}

// Conn returns the connection that the statement was prepared on.
func (s *Stmt) Conn() *Conn { return s.c }

// Description is the statement's as of Prepare.
func (s *Stmt) Description() Description { return s.description }

// Close has the statement dropped in front of the connection's next one.
func (s *Stmt) Close() {
	if !s.closed.Swap(true) {
		s.c.cache.Release(s.st)
	}
}
