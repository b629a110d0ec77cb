package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

// ErrStmtClosed is a use of a prepared statement after its Close.
var ErrStmtClosed = errors.New("the prepared statement is closed")

const maxNameLength = 63

// A Description is what the server says about a statement without running it.
type Description struct {
	Params  []uint32
	Columns []protocol.Column
}

// A Stmt is a statement that the caller prepared.
type Stmt struct {
	c           *Conn
	text        string // as the caller wrote it
	name        string // that the caller chose
	st          *stmt.Statement
	description Description
	closed      atomic.Bool
}

// Describe parses sql as the unnamed statement, and leaves nothing behind.
func (c *Conn) Describe(ctx context.Context, sql string) (Description, error) {
	return c.describe(ctx, result.KindDescribe, c.cache.New(sql), false)
}

// Prepare parses sql under a name, or where there may be a pooler only checks it.
func (c *Conn) Prepare(ctx context.Context, sql string) (*Stmt, error) {
	return c.PrepareWith(ctx, sql, "", nil)
}

// PrepareWith is Prepare with the caller's choice of a name and of parameter types.
func (c *Conn) PrepareWith(ctx context.Context, sql, name string, paramOIDs []types.OID) (*Stmt, error) {
	if len(name) > maxNameLength {
		return nil, session.NotRun(fmt.Errorf("the statement's name has %d bytes, and the server keeps only %d: shorten it", len(name), maxNameLength))
	}
	s := &Stmt{c: c, text: sql, name: name}
	prepare := func(sql string, mayFail bool) (err error) {
		s.st = c.cache.NewExplicit(sql)
		s.st.Choose(name, paramOIDs)
		if s.description, err = c.describe(ctx, result.KindPrepare, s.st, mayFail); err != nil {
			c.cache.Release(s.st)
		}
		return err
	}
	// Whether names will be given is not known yet. The text as it is written comes first,
	// where @x is the absolute value of x, unless it is to get the caller's name or types.
	first, second := sql, sql
	if !c.simple {
		second = valuer.Prepared(sql, c.state.BackslashEscapes())
	}
	if name != "" || len(paramOIDs) > 0 {
		first, second = second, first
	}
	if err := c.claimName(s); err != nil {
		return nil, session.NotRun(err)
	}
	err := prepare(first, first != second)
	if first != second && session.ServerError(err) != nil {
		// If both fail, the error that helps is the one about the text with numbers.
		if again := prepare(second, false); again == nil || first == sql {
			err = again
		}
	}
	if err != nil {
		c.freeName(s)
		return nil, err
	}
	return s, nil
}

// claimName keeps two open statements from having one name, which the server allows after
// a DEALLOCATE. Each would then be bound to the text that was parsed last.
func (c *Conn) claimName(s *Stmt) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case s.name == "":
	case c.namedStmts[s.name] != nil:
		return fmt.Errorf("an open statement has the name %q: close it first, or choose another name", s.name)
	case c.namedStmts == nil:
		c.namedStmts = map[string]*Stmt{s.name: s}
	default:
		c.namedStmts[s.name] = s
	}
	return nil
}

func (c *Conn) freeName(s *Stmt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.namedStmts, s.name)
}

// closeNamedStmts closes the statements whose names the caller chose.
func (c *Conn) closeNamedStmts() {
	c.mu.Lock()
	open := slices.Collect(maps.Values(c.namedStmts))
	c.mu.Unlock()
	for _, s := range open {
		s.Close()
	}
}

// describe asks about st. If mayFail is set, the server's refusal leaves a transaction sound.
func (c *Conn) describe(ctx context.Context, kind result.Kind, st *stmt.Statement, mayFail bool) (_ Description, err error) {
	span := c.Trace(ctx, tracing.Prepare, st.SQL, nil)
	defer func() { _ = span.End("", err) }()
	x, err := c.Exchange(ctx)
	if err != nil {
		return Description{}, err
	}
	var r result.Result
	describe := func() error { return c.Queue(x).DescribeNow(kind, st, &r) }
	if err = c.LearnFor(x, st, nil); err == nil && mayFail && c.Status() == session.StatusInTx {
		err = c.underSavepoint(x, describe)
	} else if err == nil {
		err = describe()
	}
	if err = x.Close(err); err != nil {
		return Description{}, c.refusal(err)
	}
	// The caller may change the slices, and an empty list of parameters is nil.
	return Description{Params: append([]uint32(nil), r.Params...), Columns: slices.Clone(r.Columns)}, nil
}

// underSavepoint calls f, and undoes what a refusal of its request does to the transaction.
func (c *Conn) underSavepoint(x *session.Exchange, f func() error) error {
	const name Savepoint = "pqwire_prepare"
	if err := c.InternalQuery(x, name.SetSQL(), nil); err != nil {
		return err
	}
	err := f()
	switch {
	case err == nil:
		return c.InternalQuery(x, name.ReleaseSQL(), nil)
	case c.Refused(x, err):
		if x.Owed() {
			_ = receiveReady(x) // if the session is lost, the next statement says so
		}
		return cmp.Or(c.InternalQuery(x, name.UndoSQL(), nil), err)
	}
	return err
}

// DescribeNow is Describe in a round trip of its own, and leaves the answer in r.
func (q *Queue) DescribeNow(kind result.Kind, st *stmt.Statement, r *result.Result) error {
	if err := q.Describe(kind, st); err != nil {
		return session.NotRun(err)
	}
	if err := q.RoundTrip(r); err != nil {
		return err
	}
	if q.Finish(r); r.Err != nil {
		return r.Err
	}
	var sync result.Result
	q.Next(&sync)
	q.Finish(&sync)
	return sync.Err
}

// Conn returns the connection that the statement was prepared on.
func (s *Stmt) Conn() *Conn { return s.c }

// Description is the statement's as of Prepare.
func (s *Stmt) Description() Description { return s.description }

// HasNames reports whether the text has what would be names, were names given.
func (s *Stmt) HasNames() bool {
	return !s.c.simple && valuer.Prepared(s.text, s.c.state.BackslashEscapes()) != s.text
}

// Close has the statement dropped in front of the connection's next one.
func (s *Stmt) Close() {
	if !s.closed.Swap(true) {
		if s.c.cache.Release(s.st); s.name != "" {
			s.c.cache.QueueClose(s.name)
			s.c.freeName(s)
		}
	}
}
