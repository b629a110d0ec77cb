package pq

import (
	"context"
	"database/sql/driver"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqldriver"
)

// connection is the driver.Conn of this package.
type connection struct {
	*sqldriver.Conn
	onNotice         func(*Error)
	binaryParameters bool
}

func (c *connection) session() *session.Session { return (*query.Conn)(c.Native()).Session() }

func (c *connection) CheckNamedValue(arg *driver.NamedValue) (err error) {
	arg.Name = "" // lib/pq binds a sql.Named by its position
	if arg.Value, err = argument(arg.Value, c.binaryParameters); err != nil {
		return err
	}
	return c.Conn.CheckNamedValue(arg)
}

func (c *connection) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return withInfinity(c.Conn.QueryContext(ctx, query, args))
}

func (c *connection) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	prepared, err := c.Conn.PrepareContext(ctx, query)
	if full, ok := prepared.(statement); ok && infinity.Load() != nil {
		return infinityStatement{full}, nil
	}
	return prepared, err
}

func (c *connection) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

// Exec is for wrappers that assert the interface from before contexts.
func (c *connection) Exec(query string, args []driver.Value) (driver.Result, error) {
	named, err := c.checked(args)
	if err != nil {
		return nil, err
	}
	return c.ExecContext(context.Background(), query, named)
}

// Query is for wrappers that assert the interface from before contexts.
func (c *connection) Query(query string, args []driver.Value) (driver.Rows, error) {
	named, err := c.checked(args)
	if err != nil {
		return nil, err
	}
	return c.QueryContext(context.Background(), query, named)
}

func (c *connection) checked(args []driver.Value) ([]driver.NamedValue, error) {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
		if err := c.CheckNamedValue(&named[i]); err != nil {
			return nil, err
		}
	}
	return named, nil
}
