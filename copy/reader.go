package pgcopy

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/literal"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// A Reader streams the rows of a query through COPY, as Go values. It reads
// binary if every column's type has a binary codec, and text otherwise; the
// values are the same. As with [conn.Rows], other statements may run while it
// is open.
type Reader struct{ rows result.Rows }

// NewReader runs query, which takes no arguments. ctx governs the Reader until
// it is closed.
func NewReader(ctx context.Context, c *conn.Conn, query string) (*Reader, error) {
	r := new(Reader)
	if err := r.open(ctx, c, query); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(ctx context.Context, c *conn.Conn, sql string) error {
	inner := (*query.Conn)(c)
	st := inner.Statements().New(sqltext.TrimEnd(sql, backslashEscapes(c)))
	if st.Info.Statements != 1 || st.Info.Kind != sqltext.Plannable {
		return session.NotRun(errors.New("pgcopy.NewReader needs one query, such as a SELECT, and wraps it in COPY itself"))
	}
	if inner.Origin().Replication { // a walsender describes nothing without running it
		return inner.Query(ctx, &r.rows, query.Request{SQL: sql}, nil)
	}
	span := trace(ctx, c, sql)
	x, err := inner.Borrow(ctx)
	if err != nil {
		return span.End("", err)
	}
	var res result.Result
	columns, split, err := startRows(inner, x, st, &res)
	if err != nil {
		return span.End("", end(c, x, sql, err))
	}
	return r.rows.OpenCopy(&res, span, columns, split.row)
}

// startRows starts the COPY of a query, in binary if its columns allow that.
func startRows(c *query.Conn, x *session.Exchange, st *stmt.Statement, res *result.Result) ([]protocol.Column, *splitter, error) {
	q := c.Queue(x)
	if err := q.DescribeNow(result.KindDescribe, st, res); err != nil {
		return nil, nil, err
	}
	if err := c.RefreshNamedTypes(x, res.Columns); err != nil {
		return nil, nil, session.NotRun(err)
	}
	settings, statement := c.State().Settings(), Statement{Query: st.SQL}
	split := &splitter{binary: !slices.ContainsFunc(res.Columns, func(c protocol.Column) bool { return !settings.HasBinary(c.TypeOID) })}
	split.charset = literal.CharsetOf(c.Session().Parameter("client_encoding"))
	if split.binary {
		statement.Format = Binary
	}
	// Another session may have altered a table meanwhile. So the query is described
	// again in the COPY's own sync group, where locks keep the answer true.
	if err := cmp.Or(q.Describe(result.KindDescribe, st), q.Run(c.Statements().New(statement.ToStdout()), nil)); err != nil {
		return nil, nil, session.NotRun(err)
	}
	if err := q.RoundTrip(res); err != nil || res.Err != nil {
		return nil, nil, cmp.Or(err, res.Err)
	}
	columns := slices.Clone(res.Columns)
	for i := 0; i < len(columns) && split.binary; i++ {
		columns[i].Format = types.Binary
	}
	q.Finish(res)
	q.Next(res)
	return columns, split, out.check(res)
}

// Columns describes the rows.
func (r *Reader) Columns() []conn.Column { return slices.Clone(r.rows.Columns()) }

// Next moves to the next row. It returns false at the end or on an error, which
// Err tells apart, and the Reader is then closed.
func (r *Reader) Next() bool { return r.rows.Next() }

// Scan stores each column of the current row in the destination at its
// position, as [conn.Rows.Scan] does.
func (r *Reader) Scan(dest ...any) error { return r.rows.Cursor().Scan(dest) }

// Err returns the error that ended the rows, if one did.
func (r *Reader) Err() error { return r.rows.Err() }

// Close reads and drops the remaining rows, so that the statement completes, and
// returns what Err then does. To stop a long result early, end its context.
func (r *Reader) Close() error { return r.rows.Close() }
