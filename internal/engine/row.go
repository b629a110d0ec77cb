package engine

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/pqwire/pqwire/protocol"
)

// maxCopiedRow is the size above which a row keeps the read buffer instead.
const maxCopiedRow = 32 << 10

var errScannedTwice = errors.New("the row has been scanned already")

// A Row is the first row of a request that has finished, or why there is none.
// It does not hold the connection.
type Row struct {
	held *heldRow
	err  error
}

type heldRow struct {
	record Record
	body   []byte
}

var heldRows = sync.Pool{New: func() any { return new(heldRow) }}

// QueryRow runs a request to its end and leaves its first row in row.
func (c *Conn) QueryRow(ctx context.Context, row *Row, req Request, args []any) {
	var r result
	if row.err = c.start(ctx, &r, req, args, true); row.err != nil {
		return
	}
	before := c.session.Settings()
	var err error
	if body := r.peeked; body != nil {
		if len(body) > maxCopiedRow {
			r.x.Keep()
		}
		if err = row.Hold(Record{Conn: c, Settings: r.settings, Columns: r.columns}, body); err != nil {
			err = r.x.Malformed(err)
		}
	}
	switch row.err = r.finish(err); {
	case row.err != nil:
	case row.held == nil:
		row.err = sql.ErrNoRows
	case c.session.Settings() != before: // the statement changed a setting, perhaps before this row
		row.held.record.Settings = r.settings.Unsettled()
	}
}

// Hold makes r the row in body. A body over 32 KiB is not copied, and must stay valid.
func (r *Row) Hold(record Record, body []byte) error {
	held := heldRows.Get().(*heldRow)
	if len(body) <= maxCopiedRow {
		held.body = append(held.body[:0], body...)
		body = held.body
	}
	row := protocol.DataRow{Values: held.record.Values}
	err := row.Decode(body)
	held.record, r.held = record, held
	held.record.Values = row.Values
	return err
}

// Fail makes r a row whose Scan returns err.
func (r *Row) Fail(err error) { r.err = err }

// Scan decodes the row. It works once, as the row's memory is then used again.
func (r *Row) Scan(dest []any) error {
	if r.err != nil {
		return r.err
	}
	held := r.held
	r.held, r.err = nil, errScannedTwice
	err := held.record.Scan(dest)
	for _, d := range dest {
		if _, borrows := d.(*sql.RawBytes); borrows {
			return err
		}
	}
	clear(held.record.Values)
	held.record = Record{Values: held.record.Values}
	heldRows.Put(held)
	return err
}
