package sqldriver

import (
	"context"
	"database/sql/driver"

	"github.com/pqwire/pqwire/internal/query"
)

type stmt struct {
	c        *Conn
	prepared *query.Stmt // nil for visitSQL, which never reaches the server
	anyCount bool        // one argument may hold many names
}

var (
	_ driver.StmtExecContext  = (*stmt)(nil)
	_ driver.StmtQueryContext = (*stmt)(nil)
)

// Prepare is PrepareContext without a context.
func (c *Conn) Prepare(text string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), text)
}

// PrepareContext prepares a statement.
func (c *Conn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	if text == visitSQL { // from a wrapper that prepares everything
		return &stmt{c: c}, nil
	}
	if s, err := c.prepareCopy(ctx, text); s != nil || err != nil {
		return s, c.retryable(ctx, err)
	}
	ctx, release := c.withinTx(ctx)
	defer release()
	prepared, err := c.inner.Prepare(ctx, text)
	if err != nil {
		return nil, c.retryable(ctx, err)
	}
	return &stmt{c: c, prepared: prepared, anyCount: prepared.HasNames()}, nil
}

func (s *stmt) Close() error {
	if s.prepared != nil {
		s.prepared.Close()
	}
	return nil
}

func (s *stmt) NumInput() int {
	if s.prepared == nil {
		return 1
	}
	if s.anyCount {
		return -1
	}
	return len(s.prepared.Description().Params)
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.c.exec(ctx, query.Request{Prepared: s.prepared}, args)
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.c.query(ctx, query.Request{Prepared: s.prepared}, args)
}

func (s *stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), numbered(args))
}

func (s *stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), numbered(args))
}

func numbered(args []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return named
}
