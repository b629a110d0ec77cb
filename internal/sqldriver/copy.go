package sqldriver

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"

	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/copyin"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
)

// The errors of a prepared COPY, beside copyin.ErrClosed and result.ErrCopyOut.
var (
	// Outside a transaction, each row could reach another connection of the pool.
	ErrCopyOutsideTx = errors.New("COPY is only allowed inside a transaction: prepare it on a *sql.Tx")
	ErrCopyQuery     = errors.New("a prepared COPY returns no rows: call Exec")
)

// A copyStmt is a prepared COPY FROM STDIN. Each Exec adds a row, and one
// without arguments completes the load, as does Close.
type copyStmt struct {
	c         *Conn
	writer    *copyin.Writer
	stop      context.CancelCauseFunc // ends the load's context
	values    []any
	completed bool
	reported  bool // an Exec has returned the error that ended the load
}

var _ driver.StmtExecContext = (*copyStmt)(nil)

// A loadContext spans a load, each of whose calls brings its own context. It
// fails as the one that ended it did.
type loadContext struct{ context.Context }

func (c loadContext) Err() error {
	err := session.ContextError(c.Context)
	if cause := context.Cause(c.Context); err != nil && errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	return err
}

func lineError(line int64, column string, err error) error {
	return &pgcopy.LineError{Line: line, Column: column, Err: err}
}

// prepareCopy returns nothing if text is not one COPY from or to the client.
func (c *Conn) prepareCopy(ctx context.Context, text string) (driver.Stmt, error) {
	escapes := c.inner.State().BackslashEscapes()
	statement, ok := sqltext.ReadCopy(text, escapes)
	if !ok {
		return nil, nil
	}
	switch info := sqltext.Analyze(text, escapes); {
	case info.Statements != 1:
		return nil, nil
	case !info.CopyIn:
		return nil, result.ErrCopyOut
	case c.inner.Status() == session.StatusIdle:
		return nil, ErrCopyOutsideTx
	}
	life, stop := context.WithCancelCause(cmp.Or(c.txCtx, context.Background()))
	s := &copyStmt{c: c, stop: stop}
	defer s.follow(ctx)()
	var err error
	var prepared driver.Stmt = s
	if c.dialect.PQCopy {
		prepared = pqCopyStmt{s}
		s.writer, err = copyin.OpenPQ(loadContext{life}, c.inner, text, statement, lineError)
	} else {
		s.writer, err = copyin.Open(loadContext{life}, c.inner, text, statement, lineError, nil)
	}
	if err != nil {
		stop(nil)
		return nil, err
	}
	return prepared, nil
}

// follow ends the load if ctx ends before stop is called.
func (s *copyStmt) follow(ctx context.Context) (stop func() bool) {
	if ctx.Done() == nil {
		return func() bool { return true }
	}
	if err := session.ContextError(ctx); err != nil {
		s.stop(err)
	}
	return context.AfterFunc(ctx, func() { s.stop(session.ContextError(ctx)) })
}

// NumInput leaves the count to the load, as the last Exec has no arguments.
func (s *copyStmt) NumInput() int { return -1 }

func (s *copyStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	defer s.follow(ctx)()
	var rows int64
	var err error
	switch {
	case s.completed:
		err = copyin.ErrClosed
	case len(args) == 0:
		rows, err = s.writer.Close()
		s.completed = err == nil
	default:
		s.values = appendValues(s.values[:0], args)
		err = s.writer.Write(s.values)
	}
	return s.result(rows, err)
}

func (s *copyStmt) result(rows int64, err error) (driver.Result, error) {
	if err != nil {
		s.reported = true
		return nil, s.c.translate(err) // never ErrBadConn: a row cannot be retried alone
	}
	return driver.RowsAffected(rows), nil
}

func (s *copyStmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), numbered(args))
}

func (s *copyStmt) Query([]driver.Value) (driver.Rows, error) {
	return nil, s.c.translate(ErrCopyQuery)
}

func (s *copyStmt) Close() error {
	defer s.stop(nil)
	if s.reported {
		return nil
	}
	_, err := s.writer.Close()
	return s.c.translate(err)
}

// A pqCopyStmt has the method that lib/pq's users find by a type assertion.
type pqCopyStmt struct{ *copyStmt }

// CopyData adds a line that is already in the COPY's format, without its line break.
func (s pqCopyStmt) CopyData(ctx context.Context, line string) (driver.Result, error) {
	defer s.follow(ctx)()
	return s.result(0, s.writer.WriteLine(line))
}
