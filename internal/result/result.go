package result

import (
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/internal/usertype"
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

// ErrAborted is the result of a request behind a failed one in its sync group.
var ErrAborted = errors.New("not run: an earlier request of the sync group failed")

// A Kind says what was requested.
type Kind uint8

// The kinds of request.
const (
	KindQuery Kind = iota
	KindPrepare
	KindDescribe
	KindCloseStmt
	KindSync
)

// A Conn is what a result needs of its connection.
type Conn interface {
	Session() *session.Session
	// Annotate gives a server's error the SQL that it is about.
	Annotate(err error, sql string) error
	// Types is what the connection knows of the types that are not built in.
	Types() *usertype.Catalog
	// DescribeTypes asks for the present shapes of these types, and reports whether the
	// server gave them. Like any statement, it has an open result set aside.
	DescribeTypes(ctx context.Context, permit session.Permit, oids []types.OID) (bool, error)
}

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

	// These are set by the queue.
	Settings   *types.Settings
	Span       Span
	Weight     int64 // of the request, until the queue has moved on
	Unanswered bool  // Err is not the server's answer, so it says nothing of the group

	c      Conn
	x      *session.Exchange
	buffer *Buffer         // if not nil, the rest is there
	st     *stmt.Statement // may be nil
	bytes  int             // of the rows so far

	open      bool // more rows may follow
	simple    bool // so further result sets may follow too
	copying   bool // the rows come as CopyData
	suspended bool // a portal has more rows than were asked for

	peeked      []byte            // the first row, read early so that errors show early
	nextColumns []protocol.Column // of a further set, once the current one has ended
}

// Attach says where the replies come from, and which statement they answer. st may be nil.
func (r *Result) Attach(c Conn, x *session.Exchange, st *stmt.Statement) { r.c, r.x, r.st = c, x, st }

func (r *Result) annotate(err error) error {
	if err == nil || r.st == nil {
		return err
	}
	return r.c.Annotate(err, r.st.SQL)
}

// ExpectRows says that the replies to an Execute come next. If there are no Columns
// it reads them.
func (r *Result) ExpectRows() {
	if r.open = true; r.Columns == nil {
		r.Skip()
	}
}

// FirstSet reads a simple query's replies up to its first result set, and reports
// whether it has one.
func (r *Result) FirstSet() bool {
	r.simple = true
	r.seekSet()
	return r.NextSet()
}

// Open reports whether more rows may follow.
func (r *Result) Open() bool { return r.open || r.peeked != nil }

// Live reports whether the result is still being read from the server, so that
// the queue's Finish is owed.
func (r *Result) Live() bool { return r.Weight != 0 }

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
		err = CopyError(typ)
	}
	if r.Fail(err); r.simple && err == nil {
		r.seekSet()
	}
	return nil
}

// Skip drops the rows that are left in the current set.
func (r *Result) Skip() {
	for r.Row() != nil { //nolint:revive // reading is the work
	}
}

// Fail ends the current set, with err unless that is nil.
func (r *Result) Fail(err error) {
	if r.open = false; err != nil {
		r.Err, r.Unanswered = r.annotate(err), r.c.Session().Err() != nil
		if r.st != nil && mayMeanAlteredComposite(err) {
			r.st.MarkStale()
		}
	}
}

// mayMeanAlteredComposite reports whether err is how a named statement fails after a field
// of a composite was changed or dropped. The server does not plan it again for that. It has
// started by then, so it is not retried, but its next run is parsed afresh.
func mayMeanAlteredComposite(err error) bool {
	const datatypeMismatch, undefinedColumn = "42804", "42703"
	e := session.ServerError(err)
	return e != nil && (e.Code == datatypeMismatch || e.Code == undefinedColumn)
}

// seekSet reads a simple query's replies up to its next result set, or its end.
func (r *Result) seekSet() {
	for {
		typ, body, err := r.x.Receive()
		switch {
		case typ == protocol.TypeCommandComplete:
			r.Tag = TagOf(body)
		case typ == protocol.TypeRowDescription:
			if r.nextColumns, err = DecodeColumns(new(protocol.RowDescription), body); err == nil {
				return
			}
			err = r.x.Malformed(err)
		case typ == protocol.TypeReadyForQuery:
			return
		case err == nil:
			err = CopyError(typ)
		}
		if err != nil {
			r.Fail(err)
			return
		}
	}
}

// NextSet moves on to the set behind one that has been read to its end, if there is one.
func (r *Result) NextSet() bool {
	if r.nextColumns == nil {
		return false
	}
	r.Columns, r.nextColumns, r.open, r.Tag = r.nextColumns, nil, true, ""
	return true
}

// skipAll reads to the end of every set, so that the statement completes and its tag is known.
func (r *Result) skipAll() {
	for r.Skip(); r.NextSet(); {
		r.Skip()
	}
}

// Drain reads the rest, and then is Close.
func (r *Result) Drain() error {
	r.skipAll()
	return r.Close(r.Err)
}

// Close ends the exchange of a request that has one to itself.
func (r *Result) Close(err error) error {
	x := r.x
	r.x, r.open, r.peeked, r.nextColumns = nil, false, nil, nil
	if err != nil && (errors.Is(err, ErrCopyOut) || errors.Is(err, ErrCopyBoth)) {
		return r.Span.End(r.Tag, x.Abort(err))
	}
	return r.Span.End(r.Tag, r.annotate(x.Close(err)))
}

// CopyError returns the error for a reply that starts a COPY, and nil for any other.
func CopyError(typ byte) error {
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

// DecodeColumns returns the columns of a RowDescription, never nil, in the memory of into.
func DecodeColumns(into *protocol.RowDescription, body []byte) ([]protocol.Column, error) {
	if err := into.Decode(body); err != nil {
		return nil, err
	}
	for _, column := range into.Columns {
		if column.Format != types.Text && column.Format != types.Binary {
			return nil, fmt.Errorf("column %q has the unknown format %d", column.Name, column.Format)
		}
	}
	if into.Columns == nil {
		into.Columns = []protocol.Column{}
	}
	return into.Columns, nil
}
