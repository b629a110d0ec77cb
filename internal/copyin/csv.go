package copyin

import (
	"bytes"
	"errors"

	"github.com/pqwire/pqwire/types"
)

var errNotOneRecord = errors.New("a lone value for several columns must be exactly one CSV record: pass each row on its own, or stream the data with pgcopy.From")

// isRecord reports whether values is a row that the caller has laid out as CSV,
// which is the only way in which lib/pq takes comma-separated data.
func (e *encoder) isRecord(values []any) bool {
	return e.quote != 0 && len(values) == 1 && len(e.columns) > 1
}

// makeRecord fills row with a ready-made record. It must end where it seems to:
// the COPY may be cut there, and what follows an end marker would be dropped.
func (e *encoder) makeRecord(row []byte, s *types.Settings, value any) ([]byte, error) {
	row, null, err := s.EncodeText(row[:0], types.TextOID, value)
	if err != nil {
		return row, err
	}
	row = bytes.TrimSuffix(bytes.TrimSuffix(row, []byte("\n")), []byte("\r"))
	quoted := false
	for i := 0; i < len(row); i++ {
		switch b := row[i]; {
		case quoted && b == e.escaper && i+1 < len(row) && e.escapes[row[i+1]] != 0:
			i++
		case b == e.quote:
			quoted = !quoted
		case !quoted && (b == '\n' || b == '\r'):
			return row, errNotOneRecord
		}
	}
	if null || quoted || string(row) == `\.` {
		return row, errNotOneRecord
	}
	return append(row, '\n'), nil
}

// linesIn counts as the server does, to which a line break in a CSV value is one.
func (e *encoder) linesIn(row []byte) int64 {
	if e.quote == 0 {
		return 1
	}
	return int64(bytes.Count(row, []byte("\n")))
}
