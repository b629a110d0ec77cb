package conn

import (
	"context"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
)

// A CommandTag is the server's summary of a statement, such as "INSERT 0 2".
type CommandTag string

// RowsAffected is the number of rows that the statement changed or returned, or
// 0 for a command that has no count.
func (t CommandTag) RowsAffected() int64 { return result.CommandTag(t).RowsAffected() }

// String returns the tag as the server sent it.
func (t CommandTag) String() string { return string(t) }

// A Querier runs statements. [Conn], [Tx] and the pool are Queriers.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (*Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) *Row
}

// Exec runs sql, with args as $1, $2 and so on, and drops any rows. Without
// args, sql may hold several statements; they run as one transaction unless they
// say otherwise, and the tag is the last one's. To bind @id by name, pass [Args].
func (c *Conn) Exec(ctx context.Context, sql string, args ...any) (CommandTag, error) {
	return c.exec(ctx, query.Request{SQL: sql}, args)
}

// Query runs sql like Exec, and returns once its first row, or its end, has
// arrived. ctx governs the rows until they are closed. Beside an error they
// are closed already, and report it too.
func (c *Conn) Query(ctx context.Context, sql string, args ...any) (*Rows, error) {
	return c.query(ctx, query.Request{SQL: sql}, args)
}

// QueryRow runs sql to its end, like Exec, and keeps its first row. Any error
// is returned by [Row.Scan].
func (c *Conn) QueryRow(ctx context.Context, sql string, args ...any) *Row {
	var row Row // small enough to inline, so that row stays on the caller's stack
	c.queryRow(ctx, &row, sql, args)
	return &row
}

func (c *Conn) exec(ctx context.Context, req query.Request, args []any) (CommandTag, error) {
	tag, err := c.inner().Exec(ctx, req, args)
	return CommandTag(tag), err
}

func (c *Conn) query(ctx context.Context, req query.Request, args []any) (*Rows, error) {
	rows := new(Rows)
	if err := c.inner().Query(ctx, rows.inner(), req, args); err != nil {
		return (*Rows)(result.FailedRows(err)), err
	}
	return rows, nil
}

//go:noinline
func (c *Conn) queryRow(ctx context.Context, row *Row, sql string, args []any) {
	c.inner().QueryRow(ctx, (*result.Row)(row), query.Request{SQL: sql}, args)
}
