package pgcopy

import (
	"context"
	"errors"
	"slices"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

var errNoRow = errors.New("there is no current row: call Next first, and Scan only while it returns true")

// A Reader streams the rows of a query through COPY, as Go values. It reads
// binary if every column's type has a binary codec, and text otherwise; the
// values are the same. As with [conn.Rows], other statements may run while it
// is open.
type Reader struct {
	c    *conn.Conn
	x    *session.Exchange // suspended between calls; nil once closed
	sql  string
	span query.Span

	record  query.Record
	split   splitter
	current bool // record holds a row
	err     error
}

// NewReader runs sql, which takes no arguments. ctx governs the Reader until
// it is closed.
func NewReader(ctx context.Context, c *conn.Conn, sql string) (*Reader, error) {
	span := trace(ctx, c, sql)
	x, err := (*query.Conn)(c).Exchange(ctx)
	if err != nil {
		return nil, span.End("", err)
	}
	r := &Reader{c: c, x: x, sql: sql, span: span}
	if err := r.start(sql); err != nil {
		r.close(err)
		return nil, r.err
	}
	x.Suspend()
	return r, nil
}

func (r *Reader) start(sql string) error {
	e, x := (*query.Conn)(r.c), r.x
	info := sqltext.Analyze(sql, x.History().BackslashEscapes)
	if info.Statements != 1 || info.Kind != sqltext.Plannable {
		return session.NotRun(errors.New("pgcopy.NewReader needs one query, such as a SELECT, and wraps it in COPY itself"))
	}
	if err := e.Session().Settings().CheckText(sql); err != nil {
		return session.NotRun(err)
	}
	if err := e.LearnFloatDigits(x); err != nil {
		return err
	}
	columns, err := describe(x, sql)
	if err != nil {
		return err
	}
	settings := e.Sending(&info)
	statement := Statement{Query: sql}
	r.split.binary = !slices.ContainsFunc(columns, func(c protocol.Column) bool { return !settings.HasBinary(c.TypeOID) })
	if r.split.binary {
		statement.Format = Binary
		for i := range columns {
			columns[i].Format = types.Binary
		}
	}
	r.record = query.Record{Conn: e, Settings: settings, Columns: columns, Values: make([][]byte, len(columns))}
	r.sql = statement.ToStdout()
	if err := execute(x, r.sql); err != nil {
		return err
	}
	x.Sync()
	return awaitStart(x, out)
}

// describe sends no Sync, so that the locks it takes keep the answer true.
func describe(x *session.Exchange, sql string) ([]protocol.Column, error) {
	if err := x.Parse(&protocol.Parse{SQL: sql}); err != nil {
		return nil, session.NotRun(err)
	}
	_ = x.Describe(protocol.KindStatement, "")
	x.RequestFlush()
	if err := x.Flush(); err != nil {
		return nil, err
	}
	var description protocol.RowDescription
	for x.Owed() {
		typ, body, err := x.Receive()
		if err != nil {
			return nil, err
		}
		if typ == protocol.TypeRowDescription {
			if err := description.Decode(body); err != nil {
				return nil, x.Malformed(err)
			}
		}
	}
	return description.Columns, nil
}

// Columns describes the rows.
func (r *Reader) Columns() []conn.Column { return slices.Clone(r.record.Columns) }

// Next moves to the next row. It returns false at the end or on an error, which
// Err tells apart, and the Reader is then closed.
func (r *Reader) Next() bool {
	r.current = false
	if r.x == nil {
		return false
	}
	r.x.Resume()
	err := r.x.Err()
	for err == nil {
		var typ byte
		var body []byte
		if typ, body, err = r.x.Receive(); typ != protocol.TypeCopyData {
			break
		}
		if r.current, err = r.split.row(r.record.Values, body); err != nil {
			err = r.x.Malformed(err)
		} else if r.current {
			r.x.Suspend()
			return true
		}
	}
	r.close(err)
	return false
}

func (r *Reader) close(err error) {
	var tag query.CommandTag
	for err == nil && r.x.Owed() {
		var typ byte
		var body []byte
		if typ, body, err = r.x.Receive(); typ == protocol.TypeCommandComplete {
			tag = query.TagOf(body)
		}
	}
	r.err = r.span.End(tag, end(r.c, r.x, r.sql, err))
	r.x, r.current = nil, false
}

// Scan stores each column of the current row in the destination at its
// position, as [conn.Rows.Scan] does.
func (r *Reader) Scan(dest ...any) error {
	switch {
	case r.current:
		return r.record.Scan(dest)
	case r.err != nil:
		return r.err
	default:
		return errNoRow
	}
}

// Err returns the error that ended the rows, if one did.
func (r *Reader) Err() error { return r.err }

// Close reads and drops the remaining rows, so that the statement completes, and
// returns what Err then does. To stop a long result early, end its context.
func (r *Reader) Close() error {
	if r.x != nil {
		r.x.Resume()
		r.close(nil)
	}
	return r.err
}
