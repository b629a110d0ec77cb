package copyin

import (
	"database/sql/driver"
	"slices"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/protocol"
)

// A small load spends most of its time on the round trips around its COPY. So a load
// into a table whose last one was small starts undescribed: its rows are written as
// text that suits any column, as a statement's arguments are, and if they all fit one
// chunk they go as a single statement that needs no BEGIN. Whatever else comes up
// makes it an ordinary load from there on.

const maxRememberedTables = 64

// A lastLoad is what a connection remembers of a COPY statement.
type lastLoad struct {
	columns    []protocol.Column // as an undescribed load sees them; nil unless the load was small
	generation uint64            // of the connection's state
	needsTypes bool              // some load had a value that depends on its column's type
}

// startUndescribed readies the writer without a round trip, and reports whether it could.
func (w *Writer) startUndescribed() bool {
	known := query.Attachment[remembered](w.c)
	last := known.loads[w.sql]
	if last.columns == nil || last.needsTypes || last.generation != w.c.State().Generation() {
		return false
	}
	w.columns, w.undescribed = last.columns, true
	w.pending, known.spare = known.spare, nil
	return true
}

// remember notes, while the writer holds the connection, how a load has gone.
func (w *Writer) remember(needsTypes bool) {
	known := query.Attachment[remembered](w.c)
	last := known.loads[w.sql]
	last.generation, last.needsTypes = w.c.State().Generation(), last.needsTypes || needsTypes
	switch {
	case w.bytes >= ChunkSize || !w.statement.Plain || w.unsure || len(w.notNull) > 0:
		last.columns = nil
	case !w.undescribed:
		last.columns = slices.Clone(w.columns)
		for i := range last.columns {
			last.columns[i].TypeOID = 0 // another session may alter it
		}
	}
	if known.loads == nil || len(known.loads) >= maxRememberedTables {
		known.loads = map[string]lastLoad{}
	}
	known.loads[w.sql] = last
}

// encodeUndescribed fills w.row and reports true, or else describes the table. It
// returns values with what their Valuers gave, so that none is called twice.
func (w *Writer) encodeUndescribed(values []any) (resolved []any, encoded bool, err error) {
	resolved = values
	for i, v := range values {
		if _, ok := v.(driver.Valuer); !ok {
			continue
		}
		if &resolved[0] == &values[0] {
			resolved = slices.Clone(values)
		}
		if resolved[i], err = valuer.Resolve(v); err != nil {
			resolved[i] = failedValuer{err}
		}
	}
	if _, err := w.encode(resolved, false); err == nil || w.err != nil {
		return resolved, true, nil
	}
	if err := w.hold(); err != nil {
		return nil, false, err
	}
	w.remember(true)
	if err := w.describeLate(); err != nil {
		return nil, false, err
	}
	w.x.Suspend()
	return resolved, false, nil
}

// A failedValuer gives its error again, for the ordinary path to report with its column.
type failedValuer struct{ err error }

func (v failedValuer) Value() (driver.Value, error) { return nil, v.err }

// noteColumns learns what the table of an undescribed load is like before other
// statements run, so that later segments can tell whether those have changed it.
func (w *Writer) noteColumns() error {
	if !w.undescribed || w.described != nil {
		return nil
	}
	if err := w.askColumns(); err != nil {
		return err
	}
	if err := w.x.FlushInternal(); err != nil {
		return err
	}
	return w.receiveColumns()
}

// describeLate makes an undescribed load an ordinary one.
func (w *Writer) describeLate() error {
	w.undescribed, w.resumed = false, false
	earlier := w.described
	if err := w.learnTable(); err != nil {
		return err
	}
	if earlier != nil && !slices.Equal(earlier, w.described) {
		return errTableChanged
	}
	binary := w.binary
	if w.binary = false; !binary { // the rows so far are text
		return nil
	}
	err := w.endSegment(false)
	w.binary = true
	return err
}
