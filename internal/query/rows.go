package query

import (
	"context"
	"errors"

	"github.com/pqwire/pqwire/protocol"
)

var errNoRow = errors.New("there is no current row: call Next first, and Scan only while it returns true")

// Rows streams a result. Between calls its exchange is suspended.
type Rows struct {
	result  result
	record  Record
	current bool // record holds a row
	settled bool // the result won the race against its context
	err     error
	onClose func()
	inline  [8][]byte // record.Values for narrow rows
}

// Query sends a request and leaves its result in rows, which must be zero.
func (c *Conn) Query(ctx context.Context, rows *Rows, req Request, args []any) error {
	if err := c.start(ctx, &rows.result, req, args, true); err != nil {
		return err
	}
	return rows.open()
}

func (r *Rows) open() error {
	res := &r.result
	if r.exhausted() {
		r.record.Columns = res.columns
		return res.close(nil)
	}
	if cause := res.x.Err(); cause != nil {
		if r.settled = res.x.ReadAhead(); !r.settled {
			return res.close(cause)
		}
	}
	r.wait()
	return nil
}

// wait readies the rows for the first Next.
func (r *Rows) wait() {
	res := &r.result
	r.record = Record{Conn: res.c, Settings: res.settings, Columns: res.columns, Values: r.inline[:0]}
	res.x.Suspend()
}

func (r *Rows) exhausted() bool {
	return !r.result.inSet && r.result.peeked == nil && r.result.nextColumns == nil
}

// Next moves to the next row of the current result set.
func (r *Rows) Next() bool {
	r.current = false
	if !r.resume() {
		return false
	}
	res := &r.result
	body, err := res.row()
	if body != nil {
		row := protocol.DataRow{Values: r.record.Values}
		if err = row.Decode(body); err != nil {
			err = res.x.Malformed(err)
		}
		if len(row.Values) != len(r.record.Values) { // else it is the same slice
			r.record.Values = row.Values
		}
		r.current = err == nil
	}
	r.pause(err, r.current)
	return r.current
}

// NextResultSet skips the rest of the current result set and moves to the next.
func (r *Rows) NextResultSet() bool {
	r.current = false
	if !r.resume() {
		return false
	}
	err := r.result.skipSet()
	found := err == nil && r.result.takeSet()
	if found {
		r.record.Columns = r.result.columns
	}
	r.pause(err, found)
	return found
}

// HasNextResultSet reports whether another set follows one that has been read to its end.
func (r *Rows) HasNextResultSet() bool { return r.result.nextColumns != nil }

// resume takes the exchange back, and reports whether there is more to read.
func (r *Rows) resume() bool {
	x := r.result.x
	if x == nil {
		return false
	}
	x.Resume()
	if err := x.Err(); err != nil && !r.settled {
		r.end(r.result.close(err))
		return false
	}
	return true
}

func (r *Rows) pause(err error, more bool) {
	if err != nil || !more && r.exhausted() {
		r.end(r.result.close(err))
		return
	}
	r.result.x.Suspend()
}

func (r *Rows) end(err error) {
	r.err = err
	if onClose := r.onClose; onClose != nil {
		r.onClose = nil
		onClose()
	}
}

// Close reads the rest, as a cancel could undo the statement's writes.
func (r *Rows) Close() error {
	r.current = false
	if x := r.result.x; x != nil {
		x.Resume()
		r.end(r.result.finish(nil))
	}
	return r.err
}

// OnClose has f called once the connection is free, which may be at once.
func (r *Rows) OnClose(f func()) {
	if r.onClose = f; r.result.x == nil {
		r.end(r.err)
	}
}

// Err is the error that ended the rows.
func (r *Rows) Err() error { return r.err }

// Tag is the command tag of the last statement that was read to its end.
func (r *Rows) Tag() CommandTag { return r.result.tag }

// Columns describes the current result set. The slice is shared.
func (r *Rows) Columns() []protocol.Column { return r.record.Columns }

// Record returns the current row, which is valid until the next call that moves.
func (r *Rows) Record() (*Record, error) {
	switch {
	case r.current:
		return &r.record, nil
	case r.err != nil:
		return nil, r.err
	default:
		return nil, errNoRow
	}
}
