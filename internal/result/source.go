package result

import (
	"strconv"

	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// A Source has the rows of a Rows that has no exchange of its own.
type Source interface {
	// Next moves the Cursor to the next row, and reports whether there is one.
	Next() bool
	Cursor() *Cursor
	// Finish drops the rows that are left, and says how they ended.
	Finish() (CommandTag, error)
}

// FailedRows returns closed rows that report err, to go beside it.
func FailedRows(err error) *Rows {
	r := new(Rows)
	r.cursor.Result.Err = err
	return r
}

// RowsFrom returns the rows of a source.
func RowsFrom(source Source, columns []protocol.Column) *Rows {
	r := &Rows{source: source}
	r.cursor.record.Columns = columns
	return r
}

func (r *Rows) nextFromSource() bool {
	if r.source.Next() {
		return true
	}
	r.finishSource()
	return false
}

func (r *Rows) finishSource() {
	if source := r.source; source != nil {
		r.source = nil
		r.cursor.Result.Tag, r.cursor.Result.Err = source.Finish()
	}
}

// Detach ends rows whose source has moved on with err, unless they have ended already.
func (r *Rows) Detach(err error) {
	if r.source != nil {
		r.source, r.cursor.Result.Err = nil, err
	}
}

// A Table is a result that is held in memory. Its Source can be read once.
type Table struct {
	Settings *types.Settings
	Columns  []protocol.Column
	Rows     [][][]byte
	Err      error // follows the rows

	cursor Cursor
	next   int
}

// Next implements Source.
func (t *Table) Next() bool {
	if t.cursor.current = t.next < len(t.Rows); t.cursor.current {
		t.cursor.record = Record{Settings: t.Settings, Columns: t.Columns, Values: t.Rows[t.next]}
		t.next++
	}
	return t.cursor.current
}

// Cursor implements Source.
func (t *Table) Cursor() *Cursor { return &t.cursor }

// Finish implements Source.
func (t *Table) Finish() (CommandTag, error) {
	if t.Err != nil {
		return "", t.Err
	}
	return CommandTag("SELECT " + strconv.Itoa(len(t.Rows))), nil
}

// Row returns the table's first row as QueryRow would.
func (t *Table) Row() *Row {
	row := new(Row)
	if t.Next() {
		row.held = &heldRow{record: t.cursor.record}
	}
	row.End(t.Err)
	return row
}
