package query

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
)

var errStmtClosed = errors.New("the prepared statement is closed")

// A Description is what the server says about a statement without running it.
type Description struct {
	Params  []uint32
	Columns []protocol.Column
}

// A Stmt is a statement that the caller prepared.
type Stmt struct {
	c           *Conn
	st          *statement
	description Description
	closed      atomic.Bool
}

// Describe parses sql as the unnamed statement, and leaves nothing behind.
func (c *Conn) Describe(ctx context.Context, sql string) (Description, error) {
	_, description, err := c.describe(ctx, sql, false)
	return description, err
}

// Prepare parses sql under a name, or behind a pooler only checks it.
func (c *Conn) Prepare(ctx context.Context, sql string) (*Stmt, error) {
	st, description, err := c.describe(ctx, sql, true)
	if err != nil {
		return nil, err
	}
	return &Stmt{c: c, st: st, description: description}, nil
}

func (c *Conn) describe(ctx context.Context, sql string, explicit bool) (_ *statement, _ Description, err error) {
	span := c.Trace(ctx, tracing.Prepare, sql, nil)
	defer func() { _ = span.End("", err) }()
	x, err := c.Exchange(ctx)
	if err != nil {
		return nil, Description{}, err
	}
	st := newStatement(sql, x.History())
	st.explicit, st.epoch = explicit, x.History().Epoch()
	if err = x.Close(c.parse(x, st)); err != nil {
		c.retire(st.name)
		if c.session.Err() != nil {
			err = session.NotRun(err)
		}
		return nil, Description{}, c.Annotate(err, sql)
	}
	return st, Description{Params: slices.Clone(st.params), Columns: slices.Clone(st.columns)}, nil
}

func (c *Conn) parse(x *session.Exchange, st *statement) error {
	if err := c.checkText(st.sql); err != nil {
		return err
	}
	if st.explicit && st.info.Kind == sqltext.Plannable && c.session.Options().StatementMode != session.ModeNamed {
		if err := c.LearnRoute(x); err != nil {
			return err
		}
	}
	f := flight{c: c, x: x, st: st, closes: c.appendRetired(x)}
	if c.mayName(st) {
		st.name = c.names.next()
	}
	if err := x.Parse(&protocol.Parse{Name: st.name, SQL: st.sql}); err != nil {
		return err
	}
	_ = x.Describe(protocol.KindStatement, st.name)
	x.Sync()
	if err := f.send(); err != nil {
		return err
	}
	return f.receiveDescription()
}

// Conn returns the connection that the statement was prepared on.
func (s *Stmt) Conn() *Conn { return s.c }

// Description is the statement's as of Prepare.
func (s *Stmt) Description() Description { return s.description }

// Close has the statement dropped with the connection's next flight.
func (s *Stmt) Close() {
	if !s.closed.Swap(true) {
		s.c.retire(s.st.name)
	}
}
