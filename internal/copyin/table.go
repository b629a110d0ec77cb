package copyin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
)

// catalogSQL lists a table's generated columns, which COPY leaves out of its default
// list. It adds a NULL if the table has a statement trigger or a foreign key to
// itself, either of which can tell one COPY from two.
const catalogSQL = `SELECT attname FROM pg_catalog.pg_attribute
WHERE attrelid OPERATOR(pg_catalog.=) %[1]s::pg_catalog.regclass AND attgenerated OPERATOR(pg_catalog.<>) ''
UNION ALL SELECT NULL FROM pg_catalog.pg_trigger
WHERE tgrelid OPERATOR(pg_catalog.=) %[1]s::pg_catalog.regclass AND tgenabled OPERATOR(pg_catalog.<>) 'D'
AND (tgconstrrelid OPERATOR(pg_catalog.=) tgrelid OR (tgtype OPERATOR(pg_catalog.&) 5::pg_catalog.int2) OPERATOR(pg_catalog.=) 4)`

var errTableChanged = errors.New("the table or its columns were changed in the middle of the load: close the writer first")

// askColumns has a SELECT described that is never run, and so needs no
// privilege. The answer has domains resolved, and the lock that parsing takes
// keeps other sessions from changing the types.
func (w *Writer) askColumns() error {
	probe := "SELECT " + cmp.Or(w.statement.Columns, "*") + " FROM " + w.statement.Table
	return (&query.Messages{Parse: true, SQL: probe, DescribeStatement: true, Sync: true}).AppendTo(w.x)
}

// describe learns the columns, and whether the table allows binary. It first opens a transaction
// if begin is set. With no pooler all of that takes one round trip.
func (w *Writer) describe(begin bool) error {
	c, x := w.c, w.x
	if begin && !c.Direct() { // a pooler may choose a server by the last statement of a write
		if err := w.c.InternalQuery(x, "BEGIN", nil); err != nil {
			return err
		}
		begin = false
	}
	if begin {
		x.Append(&protocol.Query{SQL: "BEGIN"})
	}
	if err := w.askColumns(); err != nil {
		return session.NotRun(err)
	}
	known := query.Attachment[remembered](c)
	asks := !known.catalogsRefused && (w.statement.Plain || w.statement.Columns == "")
	var question query.CatalogQuery
	if asks {
		question = query.AppendCatalogQuery(x, fmt.Sprintf(catalogSQL, sqltext.QuoteLiteral(w.statement.Table)), true)
	}
	err := x.FlushInternal()
	if err == nil && begin {
		err = c.ReceiveInternal(x, "BEGIN", nil)
	}
	if err == nil {
		err = w.receiveColumns()
		w.columns = slices.Clone(w.described)
	}
	if err != nil || !asks {
		w.unsure = w.statement.Columns == ""
		return err
	}
	w.binary = w.statement.Plain
	err = question.Receive(c, x, func(row *result.Record) error {
		if name := slices.Concat(row.Values...); name == nil {
			w.binary = false
		} else if w.statement.Columns == "" {
			w.columns = slices.DeleteFunc(w.columns, func(c protocol.Column) bool { return c.Name == string(name) })
		}
		return nil
	})
	if c.Refused(x, err) && c.Status() == session.StatusInTx { // text is right for any table
		known.catalogsRefused, w.binary, w.unsure = true, false, w.statement.Columns == ""
		return nil
	}
	return err
}

// chooseFormat keeps binary only if every column's type has it.
func (w *Writer) chooseFormat() error {
	err := w.c.RefreshNamedTypes(w.x, w.columns)
	settings := w.c.State().Settings()
	w.binary = w.binary && !slices.ContainsFunc(w.columns, func(c protocol.Column) bool { return !settings.HasBinary(c.TypeOID) })
	return err
}

// receiveColumns reads the first answer to askColumns.
func (w *Writer) receiveColumns() error {
	for {
		switch typ, body, err := w.x.Receive(); {
		case err != nil, typ == protocol.TypeReadyForQuery:
			return err
		case typ == protocol.TypeRowDescription:
			var m protocol.RowDescription
			if err := m.Decode(body); err != nil {
				return w.x.Malformed(err)
			}
			w.described = m.Columns
		}
	}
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
