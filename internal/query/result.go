package query

import (
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// The errors for a COPY that has nowhere to get or put its data. As a Result's
// error, they also tell package pgcopy that its COPY has started.
var (
	ErrCopyIn   = errors.New("COPY FROM STDIN needs a source of data: use pgcopy.From, or in database/sql prepare the statement")
	ErrCopyOut  = errors.New("COPY TO STDOUT needs somewhere to put its data: use pgcopy.To")
	ErrCopyBoth = errors.New("the command starts a replication stream: use pgcopy.Both")
)

// A Result reads the replies to one request. Its slices are shared.
type Result struct {
	Kind    Kind
	Params  []types.OID       // for a prepare or a describe
	Columns []protocol.Column // nil if there are no rows

	// These are final once Row has returned nil.
	Tag CommandTag
	Err error
	// Stale means that Err may only come from what was remembered of the statement,
	// which is now forgotten, and that nothing of it ran.
	Stale bool

	c        *Conn
	x        *session.Exchange
	buffer   *ResultBuffer   // if not nil, the rest is there
	st       *stmt.Statement // may be nil
	bytes    int             // of the rows so far
	sql      string
	settings *types.Settings
	span     Span
	weight   int64 // of the request, until the queue has moved on

	open       bool // more rows may follow
	simple     bool // so further result sets may follow too
	copying    bool // the rows come as CopyData
	suspended  bool // a portal has more rows than were asked for
	unanswered bool // Err is not the server's answer, so it says nothing of the group

	peeked      []byte            // the first row, read early so that errors show early
	nextColumns []protocol.Column // of a further set, once the current one has ended
}

// Open reports whether more rows may follow.
func (r *Result) Open() bool { return r.open || r.peeked != nil }

// Live reports whether the result is still being read from the server, so that
// Queue.Finish is owed.
func (r *Result) Live() bool { return r.weight != 0 }

// Peek reads the first row ahead, and reports whether there is one.
func (r *Result) Peek() bool {
	r.peeked = r.Row()
	return r.peeked != nil
}

// Row returns the body of the current set's next row, or nil at its end.
func (r *Result) Row() []byte {
	if body := r.peeked; body != nil {
		r.peeked = nil
		return body
	}
	switch {
	case !r.open:
		return nil
	case r.buffer != nil:
		return r.buffer.row(r)
	}
	typ, body, err := r.x.Receive()
	switch {
	case typ == protocol.TypeDataRow:
		if r.Columns != nil && len(body) >= 2 && int(body[0])<<8|int(body[1]) == len(r.Columns) {
			r.bytes += len(body)
			return body
		}
		err = r.x.Malformed(fmt.Errorf("a row does not have the %d fields that were described", len(r.Columns)))
	case r.copying && typ == protocol.TypeCopyData:
		return body
	case r.copying && typ == protocol.TypeCopyDone:
		return r.Row()
	case typ == protocol.TypeCommandComplete:
		if r.Tag = TagOf(body); r.st != nil {
			r.st.Returned(r.bytes)
		}
	case typ == protocol.TypePortalSuspended:
		r.suspended = true
	case err == nil:
		err = copyError(typ)
	}
	if r.fail(err); r.simple && err == nil {
		r.seekSet()
	}
	return nil
}

// Skip drops the rows that are left in the current set.
func (r *Result) Skip() {
	for r.Row() != nil { //nolint:revive // reading is the work
	}
}

// fail ends the current set, with err unless that is nil.
func (r *Result) fail(err error) {
	if r.open = false; err != nil {
		r.Err, r.unanswered = r.c.Annotate(err, r.sql), r.c.session.Err() != nil
	}
}

// seekSet reads a simple query's replies up to its next result set, or its end.
func (r *Result) seekSet() {
	for {
		typ, body, err := r.x.Receive()
		switch {
		case typ == protocol.TypeCommandComplete:
			r.Tag = TagOf(body)
		case typ == protocol.TypeRowDescription:
			if r.nextColumns, err = decodeColumns(new(protocol.RowDescription), body); err == nil {
				return
			}
			err = r.x.Malformed(err)
		case typ == protocol.TypeReadyForQuery:
			return
		case err == nil:
			err = copyError(typ)
		}
		if err != nil {
			r.fail(err)
			return
		}
	}
}

// takeSet moves on to the set that seekSet found, if it found one.
func (r *Result) takeSet() bool {
	if r.nextColumns == nil {
		return false
	}
	r.Columns, r.nextColumns, r.open, r.Tag = r.nextColumns, nil, true, ""
	return true
}

// skipAll reads to the end of every set, so that the statement completes and its tag is known.
func (r *Result) skipAll() {
	for r.Skip(); r.takeSet(); {
		r.Skip()
	}
}

func (r *Result) finish() error {
	r.skipAll()
	return r.close(r.Err)
}

// close ends the exchange of a request that has one to itself.
func (r *Result) close(err error) error {
	x := r.x
	r.x, r.open, r.peeked, r.nextColumns = nil, false, nil, nil
	if err != nil && (errors.Is(err, ErrCopyOut) || errors.Is(err, ErrCopyBoth)) {
		return r.span.End(r.Tag, x.Abort(err))
	}
	return r.span.End(r.Tag, r.c.Annotate(x.Close(err), r.sql))
}

// Annotate gives a server's error the SQL that it is about.
func (c *Conn) Annotate(err error, sql string) error {
	if err == nil {
		return nil
	}
	// An error that ended the session is shared by all later calls.
	if e := session.ServerError(err); e != nil && e.SQL == "" && c.session.Err() == nil && !session.SafeToRetry(err) {
		e.SQL = sql
		if e.Code == codeReadOnly {
			c.target.stale.Store(true)
		}
	}
	return err
}

// copyError returns the error for a reply that starts a COPY, and nil for any other.
func copyError(typ byte) error {
	switch typ {
	case protocol.TypeCopyInResponse:
		return ErrCopyIn
	case protocol.TypeCopyOutResponse:
		return ErrCopyOut
	case protocol.TypeCopyBothResponse:
		return ErrCopyBoth
	}
	return nil
}
