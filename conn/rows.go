package conn

import (
	"errors"
	"slices"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/protocol"
)

// A Column describes one column of a result. Its Format is that of
// [Rows.RawValues]: 0 for text, 1 for binary.
type Column = protocol.Column

// Rows streams a result as it arrives, in constant memory.
//
// Other statements may run on the connection while Rows is open. The unread rest
// is then set aside, in memory and beyond spool_memory in a temporary file.
type Rows result.Rows

var errNilRows = errors.New("the Rows are nil: look at the error that came with them")

func (r *Rows) inner() *result.Rows {
	if r == nil { // a fake Querier may well return that beside its error
		return result.FailedRows(errNilRows)
	}
	return (*result.Rows)(r)
}

// Next moves to the next row. It returns false at the end of the result set or
// on an error, which Err tells apart. After the last set, Rows closes itself.
func (r *Rows) Next() bool { return r.inner().Next() }

// NextResultSet moves to the result of the next statement that returns rows.
func (r *Rows) NextResultSet() bool { return r.inner().NextResultSet() }

// Scan stores each column of the current row in the destination at its position.
// A nil destination skips its column.
func (r *Rows) Scan(dest ...any) error { return r.inner().Cursor().Scan(dest) }

// RawValues returns the current row as the server sent it, with nil for NULL.
// The bytes are valid until the next call of Next, NextResultSet or Close. Their
// format, which Columns gives, can differ from one run of a statement to the next.
func (r *Rows) RawValues() [][]byte { return r.inner().Cursor().RawValues() }

// Columns describes the current result set.
func (r *Rows) Columns() []Column { return slices.Clone(r.inner().Columns()) }

// CommandTag is the tag of the last statement that has been read to its end.
func (r *Rows) CommandTag() CommandTag { return CommandTag(r.inner().Tag()) }

// Err returns the error that ended the rows, if one did.
func (r *Rows) Err() error { return r.inner().Err() }

// Close reads and drops the remaining rows, so that the statement completes, and
// returns what Err then does. To stop a long result early, end its context.
func (r *Rows) Close() error { return r.inner().Close() }

// A Row is the result of QueryRow. It does not hold on to the connection.
type Row result.Row

// Scan is like [Rows.Scan] and can be called once. It returns the statement's
// error, or [ErrNoRows] if there was no row.
func (r *Row) Scan(dest ...any) error { return (*result.Row)(r).Scan(dest) }
