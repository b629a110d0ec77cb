package conn

import "github.com/pqwire/pqwire/internal/result"

// ScanRaw is [Row.Scan] for a caller with codecs of its own. It passes decode what
// [Rows.Columns] and [Rows.RawValues] would return, and returns its error. The values
// are valid only until then.
func (r *Row) ScanRaw(decode func(columns []Column, values [][]byte) error) error {
	return (*result.Row)(r).ScanRaw(decode)
}
