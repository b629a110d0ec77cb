package conn

import (
	"context"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
)

// A Portal is a statement that the server runs a few rows at a time. Query
// already streams in constant memory, and allows parallel plans; use a Portal
// when the server should not compute rows that may never be wanted.
type Portal query.Portal

// OpenPortal binds sql to args without running it. It needs an open transaction,
// and the portal ends with that.
func (c *Conn) OpenPortal(ctx context.Context, sql string, args ...any) (*Portal, error) {
	portal, err := c.inner().OpenPortal(ctx, sql, args)
	return (*Portal)(portal), err
}

// DescribeCursor returns the columns of a cursor that DECLARE or a function has opened,
// without moving it. name is as pg_cursors has it, so in lower case unless it was quoted.
func (c *Conn) DescribeCursor(ctx context.Context, name string) ([]Column, error) {
	return c.inner().DescribePortal(ctx, name)
}

// Fetch returns up to limit more rows.
func (p *Portal) Fetch(ctx context.Context, limit int) (*Rows, error) {
	rows := new(Rows)
	if err := (*query.Portal)(p).Fetch(ctx, rows.inner(), limit); err != nil {
		return (*Rows)(result.FailedRows(err)), err
	}
	return rows, nil
}

// Done reports whether the rows of a Fetch have reached the end of the result.
func (p *Portal) Done() bool { return (*query.Portal)(p).Done() }

// Close frees the portal before its transaction ends.
func (p *Portal) Close(ctx context.Context) error { return (*query.Portal)(p).Close(ctx) }
