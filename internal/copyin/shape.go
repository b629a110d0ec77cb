package copyin

import (
	"slices"

	"github.com/pqwire/pqwire/internal/usertype"
	"github.com/pqwire/pqwire/types"
)

// learnShapes has the server describe the type of each column that gets its first struct
// in this row. A load without structs is spared the question.
func (w *Writer) learnShapes(values []any) error {
	for n, i := range slices.Backward(w.unshaped) {
		if i >= min(len(values), len(w.columns)) || !usertype.NeedsShape(w.columns[i].TypeOID, values[i]) {
			continue
		}
		w.unshaped = slices.Delete(w.unshaped, n, n+1)
		if err := w.hold(); err != nil {
			return err
		}
		if w.started { // the server takes nothing but rows now
			if err := w.endSegment(false); err != nil {
				return err
			}
		}
		if err := w.c.Queue(w.x).LearnShapes(w.columns[i].TypeOID); err != nil {
			return err
		}
		w.x.Suspend()
	}
	return nil
}

// noteUserTypes lists the columns whose types are not built in.
func (w *Writer) noteUserTypes() {
	w.unshaped = nil
	for i, column := range w.columns {
		if types.Name(column.TypeOID) == "" {
			w.unshaped = append(w.unshaped, i)
		}
	}
}
