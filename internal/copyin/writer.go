package copyin

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/state"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

var (
	// ErrClosed is a row that came after the end of its load.
	ErrClosed = errors.New("the COPY has been completed: start another one for more rows")

	errLayout   = errors.New("the driver lays out the rows of this COPY itself: drop the option, or stream the data with pgcopy.From")
	errAborted  = errors.New("the load was aborted")
	errPanicked = errors.New("the load was aborted by a panic")
)

// A Writer is a load in progress. Between calls its exchange is suspended.
type Writer struct {
	// Fixed after Open.
	ctx       context.Context
	c         *query.Conn
	session   *session.Session
	sql       string
	statement sqltext.Copy
	described []protocol.Column // generated ones included
	unsure    bool              // the catalogs could not say which of them are
	pq        bool              // opened by OpenPQ
	notNull   []string          // the columns that are sure to refuse NULL, if pq is set
	progress  func(bytes, rows int64)
	wrapError WrapError
	yield     func() error // makeWay, bound once
	own       *transaction // nil inside the caller's transaction
	home      *state.Scope // where the load began

	// Only the caller's goroutine changes these, so rows can be encoded while
	// the exchange is suspended: a Valuer may block, or use the connection.
	encoder
	row         []byte
	span        result.Span
	x           *session.Exchange
	scope       *state.Scope // of the latest segment
	undescribed bool         // the columns are only remembered; see small.go
	unshaped    []int        // the columns that may yet need their types described; see shape.go
	resumed     bool         // other statements have run since Open
	err         error        // ErrClosed after a successful Close

	// The rest belongs to whoever drives the exchange.
	copySegment
	sentBegin   bool
	needsBegin  bool   // the load is outside any transaction so far, and has no own, home or scope
	sent        string // the segment's statement
	latest      protocol.RowDescription
	first       *state.Scope // of the first segment, once that is stored
	before      int64        // rows in earlier segments
	linesBefore int64
	stored      int64 // as the server counts them
	bytes       int64
}

// Open starts a load by the statement sql, which ReadCopy has taken apart. ctx
// governs the whole load. progress may be nil.
func Open(ctx context.Context, c *query.Conn, sql string, statement sqltext.Copy, wrapError WrapError, progress func(bytes, rows int64)) (*Writer, error) {
	return start(&Writer{ctx: ctx, c: c, sql: sql, statement: statement, wrapError: wrapError, progress: progress})
}

func start(w *Writer) (*Writer, error) {
	span := w.c.Trace(w.ctx, tracing.Copy, w.sql, nil)
	if err := w.open(); err != nil {
		return nil, span.End("", err)
	}
	w.span = span
	return w, nil
}

// Tag is the command tag of a COPY, or empty if it failed.
func Tag(rows int64, err error) result.CommandTag {
	if err != nil {
		return ""
	}
	return result.CommandTag("COPY " + strconv.FormatInt(rows, 10))
}

func (w *Writer) layoutError() error {
	return fmt.Errorf("option %s: %w", w.statement.Layout, errLayout)
}

func (w *Writer) open() error {
	c := w.c
	if w.statement.Layout != "" && !w.pq {
		return session.NotRun(w.layoutError())
	}
	if err := c.State().Settings().CheckText(w.sql); err != nil {
		return session.NotRun(err)
	}
	x, err := c.Exchange(w.ctx)
	if err != nil {
		return err
	}
	w.session, w.x = c.Session(), x
	w.setMarks(&w.statement)
	if w.needsBegin = c.Status() == session.StatusIdle; !w.needsBegin {
		w.join(false)
	}
	if !w.startUndescribed() {
		if err := w.learnTable(); err != nil {
			return w.failToOpen(err)
		}
	}
	if !w.needsBegin {
		x.CannotCommit()
	}
	w.yield = w.makeWay
	x.SetUnfinished(true)
	x.OnYield(w.yield)
	x.Suspend()
	return nil
}

// failToOpen leaves the caller's transaction as the server has left it.
func (w *Writer) failToOpen(err error) error {
	if err = w.x.Close(err); w.needsBegin {
		w.undo(err)
	} else if w.own != nil {
		w.own.writers--
	}
	return err
}

// learnTable describes the table, in the load's transaction.
func (w *Writer) learnTable() error {
	w.x.CannotCommit()
	w.sentBegin = w.needsBegin
	err := w.describe(w.needsBegin)
	if err == nil {
		err = w.chooseFormat()
	}
	if w.noteUserTypes(); err == nil && w.pq {
		err = w.askNotNull()
	}
	if w.needsBegin && err == nil {
		w.join(true)
	}
	if e := session.ServerError(err); e != nil && w.session.Err() == nil {
		e.Position = 0 // it points into a statement that the caller never saw
	}
	return w.c.Annotate(err, w.sql)
}

// Write adds a row. Any error ends the load.
func (w *Writer) Write(values []any) error {
	if w.err != nil {
		return w.err
	}
	returned := false
	defer w.abortUnless(&returned)
	err := w.write(values)
	returned = true
	return err
}

func (w *Writer) abortUnless(returned *bool) {
	if !*returned {
		w.abort(errPanicked)
	}
}

func (w *Writer) write(values []any) error {
	if w.undescribed {
		resolved, encoded, err := w.encodeUndescribed(values)
		if err == nil && encoded && w.err == nil {
			if err = w.hold(); err == nil {
				return w.add(false, 1)
			}
		}
		switch values = resolved; {
		case w.err != nil: // a Valuer ended the load
			return w.err
		case err != nil:
			return w.fail(err)
		}
	}
	if len(w.unshaped) > 0 {
		if err := w.learnShapes(values); err != nil {
			return w.fail(err)
		}
	}
	if len(w.notNull) > 0 {
		w.replaceNilBytes(values)
	}
	binary := w.binary
	column, err := w.encode(values, binary)
	if err != nil && binary && errors.Is(err, types.ErrNeedsText) {
		if binary = false; len(w.resolved) > 0 {
			values = w.resolved
		}
		column, err = w.encode(values, binary)
	}
	if len(w.resolved) > 0 {
		clear(w.resolved)
		w.resolved = w.resolved[:0]
	}
	if w.err != nil { // a Valuer ended the load
		return w.err
	}
	if err := w.hold(); err != nil {
		return w.fail(err)
	}
	if err != nil {
		return w.fail(w.wrapError(w.linesBefore+w.lines+1, column, session.MayHaveRun(err)))
	}
	return w.add(binary, w.linesIn(w.row))
}

// add queues w.row, and suspends the exchange.
func (w *Writer) add(binary bool, lines int64) error {
	if binary != w.binary {
		if err := w.endSegment(false); err != nil {
			return w.fail(err)
		}
		w.binary = binary
	}
	w.pending = append(w.pending, w.row...)
	w.rows++
	w.lines += lines
	if len(w.pending) >= ChunkSize {
		return w.flush()
	}
	w.x.Suspend()
	return nil
}

// encode fills w.row, and after an error names the column.
func (w *Writer) encode(values []any, binary bool) (column string, err error) {
	if w.statement.Layout != "" {
		return "", w.layoutError()
	}
	if w.isRecord(values) {
		w.row, err = w.makeRecord(w.row, w.c.State().Settings(), values[0])
		return "", err
	}
	if w.unsure && len(values) < len(w.columns) {
		// Some columns must be generated, so the values go as untyped text for the server to place.
		w.columns, w.unsure = make([]protocol.Column, len(values)), false
	}
	if len(values) != len(w.columns) {
		return "", fmt.Errorf("the row has %d values, but the COPY has %d columns", len(values), len(w.columns))
	}
	var at int
	if binary {
		w.row, at, err = w.appendBinary(w.row[:0], w.c.State().Settings(), values)
	} else {
		w.row, at, err = w.appendText(w.row[:0], w.c.State().Settings(), values)
	}
	if err != nil {
		return w.columns[at].Name, err
	}
	return "", nil
}

// Flush sends the rows that are buffered, and leaves the COPY open.
func (w *Writer) Flush() error {
	if w.err != nil {
		return w.err
	}
	if err := w.hold(); err != nil {
		return w.fail(err)
	}
	returned := false
	defer w.abortUnless(&returned)
	err := w.flush()
	returned = true
	return err
}

// flush sends what is pending and suspends.
func (w *Writer) flush() error {
	if w.undescribed && w.rows > 0 {
		if err := w.describeLate(); err != nil {
			return w.fail(err)
		}
	}
	if w.rows > 0 {
		if err := w.send(); err != nil {
			return w.fail(err)
		}
	}
	bytes, rows := w.bytes, w.before+w.rows
	w.x.Suspend()
	if w.progress != nil {
		w.progress(bytes, rows)
	}
	return nil
}

// Close completes the load and returns the number of rows that the server
// stored. Further calls return the same.
func (w *Writer) Close() (int64, error) {
	if w.err == nil {
		if err := w.complete(); err != nil {
			return 0, w.fail(err)
		}
		w.err, w.pending, w.row = ErrClosed, nil, nil
		_ = w.span.End(Tag(w.stored, nil), nil)
		if w.progress != nil {
			w.progress(w.bytes, w.before)
		}
	}
	if w.err != ErrClosed { //nolint:errorlint // a Valuer's error may wrap that of another load
		return 0, w.err
	}
	return w.stored, nil
}

func (w *Writer) complete() error {
	if err := w.hold(); err != nil {
		return err
	}
	if err := w.endSegment(w.before == 0); err != nil {
		return err
	}
	if w.remember(false); w.undescribed {
		query.Attachment[remembered](w.c).spare, w.pending = w.pending, nil
	}
	w.x.SetUnfinished(false)
	if err := w.release(nil); err != nil {
		return err
	}
	return w.commit()
}

// Abort fails the load, unless it has ended.
func (w *Writer) Abort() { w.abort(errAborted) }

func (w *Writer) abort(reason error) {
	if w.err != nil {
		return
	}
	if w.x != nil {
		w.x.Resume()
	}
	_ = w.fail(reason)
}

// fail ends the load so that none of it can be committed. If there is an
// exchange, it must not be suspended.
func (w *Writer) fail(err error) error {
	if w.x != nil {
		if !w.needsBegin && w.home.Ended() && !w.x.Released() {
			w.x.SetUnfinished(false) // the transaction is somebody else's
		}
		err = w.release(err)
	}
	w.err, w.pending, w.row = err, nil, nil
	w.undo(err)
	return w.span.End("", err)
}
