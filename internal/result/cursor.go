package result

import (
	"errors"

	"github.com/pqwire/pqwire/protocol"
)

var errNoRow = errors.New("there is no current row: call Next first, and Scan only while it returns true")

// A Splitter cuts a CopyData into fields, with nil for NULL, and reports whether
// it held a row.
type Splitter func(fields [][]byte, data []byte) (bool, error)

// A Cursor steps through the rows of a Result, wherever those come from: the
// socket, a Buffer or a COPY.
type Cursor struct {
	Result Result

	record  Record
	current bool      // record holds a row
	split   Splitter  // nil for DataRows
	inline  [8][]byte // record.Values for narrow rows
}

// Start puts the cursor before the first row of the Result's current set.
func (c *Cursor) Start() {
	r := &c.Result
	if c.current = false; c.record.Values == nil {
		c.record.Values = c.inline[:0]
	}
	c.record.Settings, c.record.Columns = r.Settings, r.Columns
}

// Next moves to the next row of the current set.
func (c *Cursor) Next() bool {
	r := &c.Result
	for c.current = false; !c.current; {
		body := r.Row()
		if body == nil {
			return false
		}
		var err error
		if c.split != nil {
			c.current, err = c.split(c.record.Values, body)
		} else {
			row := protocol.DataRow{Values: c.record.Values}
			err = row.Decode(body)
			if len(row.Values) != len(c.record.Values) { // else it is the same slice
				c.record.Values = row.Values
			}
			c.current = err == nil
		}
		if err != nil {
			c.current = false
			r.failMalformed(err)
		}
	}
	return true
}

// failMalformed ends the session and the result over a row that cannot be taken apart.
func (r *Result) failMalformed(detail error) {
	if r.buffer == nil {
		r.Fail(r.x.Malformed(detail))
		return
	}
	r.Skip()
	r.Err = r.c.Session().BreakMalformed(detail)
}

// Leave makes there be no current row.
func (c *Cursor) Leave() { c.current = false }

// Record returns the current row, which is valid until the next call that moves.
func (c *Cursor) Record() (*Record, error) {
	switch {
	case c.current:
		return &c.record, nil
	case c.Result.Err != nil:
		return nil, c.Result.Err
	default:
		return nil, errNoRow
	}
}

// Scan decodes the current row.
func (c *Cursor) Scan(dest []any) error {
	record, err := c.Record()
	if err != nil {
		return err
	}
	return record.Scan(dest)
}

// RawValues returns the current row as the server sent it, or nil if there is none.
func (c *Cursor) RawValues() [][]byte {
	if !c.current {
		return nil
	}
	return c.record.Values
}
