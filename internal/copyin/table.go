package copyin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
)

const (
	// COPY leaves generated columns out of its default list.
	generatedSQL = `SELECT attname FROM pg_catalog.pg_attribute
WHERE attrelid OPERATOR(pg_catalog.=) $1::pg_catalog.regclass AND attgenerated OPERATOR(pg_catalog.<>) ''`

	// A statement trigger, or a foreign key to the table itself, can tell one
	// COPY from two.
	boundariesSQL = `SELECT FROM pg_catalog.pg_trigger
WHERE tgrelid OPERATOR(pg_catalog.=) $1::pg_catalog.regclass AND tgenabled OPERATOR(pg_catalog.<>) 'D'
AND (tgconstrrelid OPERATOR(pg_catalog.=) tgrelid OR (tgtype OPERATOR(pg_catalog.&) 5::pg_catalog.int2) OPERATOR(pg_catalog.=) 4)`
)

var errTableChanged = errors.New("the table or its columns were changed in the middle of the load: close the writer first")

// askColumns has a SELECT described that is never run, and so needs no
// privilege. The answer has domains resolved, and the lock that parsing takes
// keeps other sessions from changing the types.
func (w *Writer) askColumns() error {
	probe := "SELECT " + cmp.Or(w.statement.Columns, "*") + " FROM " + w.statement.Table
	if err := w.x.Parse(&protocol.Parse{SQL: probe}); err != nil {
		return err
	}
	return w.x.Describe(protocol.KindStatement, "")
}

// run appends one of the load's own statements, which cannot be refused.
func run(x *session.Exchange, sql string, params ...[]byte) {
	_ = x.Parse(&protocol.Parse{SQL: sql})
	_ = x.Bind(&protocol.Bind{Params: params})
	_ = x.Execute("", 0)
}

// describe learns the columns and chooses the format, in one round trip that
// also opens the transaction if begin is set.
func (w *Writer) describe(begin bool) error {
	x, table := w.x, []byte(w.statement.Table)
	if begin {
		run(x, "BEGIN")
	}
	if err := w.askColumns(); err != nil {
		return session.NotRun(err)
	}
	if w.statement.Columns == "" {
		run(x, generatedSQL, table)
	}
	if w.statement.Plain {
		run(x, boundariesSQL, table)
	}
	x.Sync()
	if err := x.Flush(); err != nil {
		return err
	}
	binary := w.statement.Plain
	for x.Owed() {
		typ, body, err := x.Receive()
		if err != nil {
			return err
		}
		switch typ {
		case protocol.TypeRowDescription:
			var m protocol.RowDescription
			if err := m.Decode(body); err != nil {
				return x.Malformed(err)
			}
			w.described, w.columns = m.Columns, slices.Clone(m.Columns)
		case protocol.TypeDataRow:
			var row protocol.DataRow
			if err := row.Decode(body); err != nil {
				return x.Malformed(err)
			}
			if len(row.Values) == 0 {
				binary = false
				continue
			}
			w.columns = slices.DeleteFunc(w.columns, func(c protocol.Column) bool { return c.Name == string(row.Values[0]) })
		}
	}
	settings := w.session.Settings()
	w.binary = binary && !slices.ContainsFunc(w.columns, func(c protocol.Column) bool { return !settings.HasBinary(c.TypeOID) })
	return nil
}

// checkColumns reads the answer to askColumns at the start of a later segment.
// The caller's own statements may have altered the table, or the search path.
func (w *Writer) checkColumns(body []byte) error {
	if err := w.latest.Decode(body); err != nil {
		return w.x.Malformed(err)
	}
	if !slices.Equal(w.latest.Columns, w.described) {
		return errTableChanged
	}
	return nil
}
