package result

import (
	"slices"

	"github.com/pqwire/pqwire/protocol"
)

// ScanRaw is Scan for a caller that decodes the row itself.
func (r *Row) ScanRaw(decode func([]protocol.Column, [][]byte) error) error {
	if r.err != nil {
		return r.err
	}
	held := r.held
	r.held, r.err = nil, errScannedTwice
	// The columns belong to the statement, and serve its later runs.
	held.record.Columns = slices.Clone(held.record.Columns)
	err := decode(held.record.Columns, held.record.Values)
	clear(held.record.Values)
	held.record = Record{Values: held.record.Values}
	heldRows.Put(held)
	return err
}
