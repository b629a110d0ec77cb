package result

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// Rows streams the result of a request that has its exchange to itself. Between
// calls that exchange is suspended.
type Rows struct {
	cursor     Cursor
	active     bool // it has yet to be closed
	readAhead  bool // the result won the race against its context
	portalDone *bool
	onClose    func()
	strict     bool   // package conn is to fill every field of a struct
	source     Source // if not nil, the rows are there until they end

	ctx       context.Context
	outcome   error // for rows that were set aside whole, and have no exchange
	permit    session.Permit
	described map[types.OID]bool // the types that were asked about, and whether the server answered
}

// Result is where the request's result is to be put, before Open.
func (r *Rows) Result() *Result { return &r.cursor.Result }

// OpenFetch is Open for the rows of a portal. They set done if they reach its end.
func (r *Rows) OpenFetch(done *bool) error {
	r.portalDone = done
	return r.Open()
}

// Open readies rows whose result has been peeked at for the first Next.
func (r *Rows) Open() error {
	res := &r.cursor.Result
	r.cursor.Start()
	if r.active = true; r.exhausted() {
		r.end(res.Err)
		return res.Err
	}
	if cause := res.x.Err(); cause != nil {
		if r.readAhead = res.x.ReadAhead(); !r.readAhead {
			r.end(cause)
			return res.Err
		}
	}
	res.x.Suspend()
	return nil
}

// OpenCopy makes r, which must be zero, the rows of a COPY TO STDOUT that res has
// started. r takes over the exchange and the span.
func (r *Rows) OpenCopy(res *Result, span Span, columns []protocol.Column, split Splitter) error {
	r.cursor = Cursor{Result: *res, split: split, record: Record{Values: make([][]byte, len(columns))}}
	res = &r.cursor.Result
	res.Err, res.Columns, res.Span, res.open, res.copying = nil, columns, span, true, true
	return r.Open()
}

// SetAside reads res to its end, and returns its rows for a caller that reads them
// under ctx while the connection serves others.
func SetAside(ctx context.Context, res *Result) *Rows {
	r := &Rows{cursor: Cursor{Result: Result{Columns: res.Columns, Tag: res.Tag}}, ctx: ctx}
	if res.Open() {
		buffer := NewBuffer(res.c, func(reason error) error {
			return fmt.Errorf("the statement ran, but its rows were lost: %w", reason)
		})
		buffer.Add(res, func() bool { return ctx.Err() == nil })
		r.cursor.Result = Result{c: res.c, buffer: buffer, open: true}
		buffer.Next(&r.cursor.Result)
		r.active = true
	}
	r.cursor.Start()
	return r
}

// SetOutcome makes err what follows the rows that were set aside.
func (r *Rows) SetOutcome(err error) { r.outcome = err }

func (r *Rows) exhausted() bool {
	return !r.cursor.Result.Open() && r.cursor.Result.nextColumns == nil
}

// Next moves to the next row of the current result set.
func (r *Rows) Next() bool {
	if r.source != nil {
		return r.nextFromSource()
	}
	if !r.resume() {
		return false
	}
	more := r.cursor.Next()
	r.pause(more)
	return more
}

// NextResultSet skips the rest of the current result set and moves to the next.
func (r *Rows) NextResultSet() bool {
	if r.finishSource(); !r.resume() {
		return false
	}
	r.cursor.Result.Skip()
	found := r.cursor.Result.NextSet()
	r.cursor.Start()
	r.pause(found)
	return found
}

// HasNextResultSet reports whether another set follows one that has been read to its end.
func (r *Rows) HasNextResultSet() bool { return r.cursor.Result.nextColumns != nil }

// resume takes the exchange back, and reports whether there is more to read.
func (r *Rows) resume() bool {
	if r.cursor.Leave(); !r.active {
		return false
	}
	var err error
	if x := r.cursor.Result.x; x != nil {
		x.Resume()
		err = x.Err()
	} else {
		err = session.ContextError(r.ctx)
	}
	if err != nil && !r.readAhead {
		r.end(err)
	}
	return r.active
}

func (r *Rows) pause(more bool) {
	if res := &r.cursor.Result; !more && r.exhausted() {
		r.end(res.Err)
	} else if res.x != nil {
		res.x.Suspend()
	}
}

// end closes the rows, and leaves the final error in the result.
func (r *Rows) end(err error) {
	res := &r.cursor.Result
	if r.portalDone != nil && !res.Open() && err == nil && !res.suspended {
		*r.portalDone = true
	}
	if r.active = false; res.x != nil {
		res.Err = res.Close(err)
	} else {
		res.buffer.Free()
		res.open, res.Err = false, cmp.Or(r.outcome, err)
	}
	if onClose := r.onClose; onClose != nil {
		r.onClose = nil
		onClose()
	}
}

// Close reads the rest, as a cancel could undo the statement's writes.
func (r *Rows) Close() error {
	r.finishSource()
	res := &r.cursor.Result
	if r.cursor.Leave(); r.active {
		if res.x != nil {
			res.x.Resume()
		}
		res.skipAll()
		r.end(res.Err)
	}
	return res.Err
}

// OnClose has f called once the connection is free, which may be at once.
func (r *Rows) OnClose(f func()) {
	if r.active {
		r.onClose = f
	} else {
		f()
	}
}

// Err is the error that ended the rows.
func (r *Rows) Err() error { return r.cursor.Result.Err }

// Tag is the command tag of the last statement that was read to its end.
func (r *Rows) Tag() CommandTag { return r.cursor.Result.Tag }

// Columns describes the current result set. The slice is shared.
func (r *Rows) Columns() []protocol.Column { return r.cursor.record.Columns }

// Record returns the current row, which is valid until the next call that moves.
func (r *Rows) Record() (*Record, error) { return r.Cursor().Record() }

// Cursor returns the cursor, for reading its current row.
func (r *Rows) Cursor() *Cursor {
	if r.source != nil {
		return r.source.Cursor()
	}
	return &r.cursor
}

// SetStrict marks the rows for Strict.
func (r *Rows) SetStrict() { r.strict = true }

// Strict reports whether a struct's field without a column is an error.
func (r *Rows) Strict() bool { return r.strict }
