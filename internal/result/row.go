package result

import (
	"database/sql"
	"errors"
	"slices"
	"sync"

	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

const (
	maxCopiedRow = 16 << 20 // above it a row keeps the read buffer instead
	minGivenAway = 32 << 10
)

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

// Hold keeps the next row of res, if it has one.
func (r *Row) Hold(res *Result) {
	body := res.Row()
	if body == nil {
		return
	}
	held := heldRows.Get().(*heldRow)
	if len(body) > maxCopiedRow {
		res.x.DetachBuffer()
	} else {
		held.body = append(held.body[:0], body...)
		body = held.body
	}
	decoded := protocol.DataRow{Values: held.record.Values}
	if err := decoded.Decode(body); err != nil {
		res.failMalformed(err)
		return
	}
	held.record = Record{Settings: res.Settings, Columns: res.Columns, Values: decoded.Values}
	r.held = held
}

// End says how the row's request ended.
func (r *Row) End(err error) {
	if r.err = err; err == nil && r.held == nil {
		r.err = sql.ErrNoRows
	}
}

// Unsettle says that the statement changed a setting, perhaps before this row.
func (r *Row) Unsettle() { r.held.record.Settings = r.held.record.Settings.Unsettled() }

// Err is the error that Scan will return before it decodes anything.
func (r *Row) Err() error { return r.err }

// Fail makes r a row whose Scan returns err.
func (r *Row) Fail(err error) { r.err = err }

// Scan decodes the row. It works once, as the row's memory is then used again.
func (r *Row) Scan(dest []any) error {
	if r.err != nil {
		return r.err
	}
	held := r.held
	r.held, r.err = nil, errScannedTwice
	if i := held.largeBytes(dest); i >= 0 {
		return held.giveAway(dest, i)
	}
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

// largeBytes returns the index of a *[]byte whose value fills most of the row's memory, or -1.
func (h *heldRow) largeBytes(dest []any) int {
	if len(h.body) < minGivenAway || len(dest) != len(h.record.Values) {
		return -1
	}
	for i, value := range h.record.Values {
		switch h.record.Columns[i].TypeOID {
		case types.ByteaOID, types.TextOID, types.JSONOID, types.JSONBOID:
			if d, ok := dest[i].(*[]byte); ok && d != nil && len(value) > cap(h.body)/2 {
				return i
			}
		}
	}
	return -1
}

// giveAway scans the row, and lets dest[large] have the row's memory in place of a copy.
func (h *heldRow) giveAway(dest []any, large int) error {
	for i, d := range dest {
		var raw sql.RawBytes
		if i == large {
			d = &raw
		}
		if err := h.record.ScanColumn(i, d); err != nil {
			return err
		}
		if i == large {
			*dest[i].(*[]byte) = slices.Clip(raw) //nolint:forcetypeassert // largeBytes has looked
		}
	}
	return nil
}
