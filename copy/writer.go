package pgcopy

import (
	"context"
	"errors"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/copyin"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/sqltext"
)

var errNoTable = errors.New("the table has no name: set Table.Name")

// A Writer loads rows of Go values into a table, all of them or none. It sends
// binary if every column's type has a binary codec, and text otherwise; the
// stored values are the same.
//
// It keeps one COPY open for as long as it can. When another statement or Writer
// needs the connection, the COPY ends after the last row written, so that the
// other sees them all, and a new one starts with the next row.
//
// Inside a transaction the load is part of that, and fails it if it fails.
// Outside one, the Writer opens a transaction and Close commits it. Statements
// that run meanwhile are part of it, and a COMMIT among them fails and undoes
// everything. Writers that are open together share it, and the last Close commits.
type Writer copyin.Writer

// NewWriter starts a load, which ctx governs to its end. The caller must call
// Close or Abort.
func NewWriter(ctx context.Context, c *conn.Conn, table Table, options ...Option) (*Writer, error) {
	var progress func(bytes, rows int64)
	if report := gather(options).progress; report != nil {
		progress = func(bytes, rows int64) { report(Progress{Bytes: bytes, Rows: rows}) }
	}
	sql := Statement{Table: table}.FromStdin()
	statement, ok := sqltext.ReadCopy(sql, false)
	if !ok {
		return nil, errNoTable
	}
	w, err := copyin.Open(ctx, (*query.Conn)(c), sql, statement, lineError, progress)
	return (*Writer)(w), err
}

func (w *Writer) inner() *copyin.Writer { return (*copyin.Writer)(w) }

// Write adds a row, with a value for each column. The values are converted as a
// statement's arguments are, and are not kept. Go allocates for most values that
// it puts in an interface; pass pointers, as in w.Write(&o.ID, &o.Name), and a
// row costs no allocation.
//
// Rows are buffered, so the error may be about an earlier one: a [*LineError]
// says which. Any error ends the load, and every later call returns it.
func (w *Writer) Write(values ...any) error { return w.inner().Write(values) }

// Flush sends the buffered rows without waiting for the server, and leaves the
// COPY open. It is only needed to learn of errors sooner when rows come slowly.
func (w *Writer) Flush() error { return w.inner().Flush() }

// Close completes the load and returns the number of rows stored. A second call
// returns the same.
func (w *Writer) Close() (rows int64, err error) { return w.inner().Close() }

// Abort ends the load so that none of it can be committed, even if its context
// has ended. After Close it does nothing, so it can be deferred.
func (w *Writer) Abort() { w.inner().Abort() }
