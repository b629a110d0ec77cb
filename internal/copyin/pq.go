package copyin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// notNullSQL lists the columns in which a NULL is sure to fail. It is not sure to if
// the table or a partition is foreign, or has a BEFORE INSERT trigger that could replace
// the NULL. The partitions come from pg_inherits because pg_partition_tree locks them all.
const notNullSQL = `WITH RECURSIVE tree (id) AS (SELECT %[1]s::pg_catalog.regclass::pg_catalog.oid
UNION ALL SELECT inhrelid FROM pg_catalog.pg_inherits, tree WHERE inhparent OPERATOR(pg_catalog.=) id)
SELECT attname FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid OPERATOR(pg_catalog.=) atttypid
WHERE attrelid OPERATOR(pg_catalog.=) %[1]s::pg_catalog.regclass AND attnum OPERATOR(pg_catalog.>) 0
AND (typnotnull OR attnotnull AND NOT EXISTS (SELECT FROM tree JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) id
WHERE relkind OPERATOR(pg_catalog.=) 'f' OR EXISTS (SELECT FROM pg_catalog.pg_trigger
WHERE tgrelid OPERATOR(pg_catalog.=) id AND (tgtype OPERATOR(pg_catalog.&) 7::pg_catalog.int2) OPERATOR(pg_catalog.=) 7)))`

var errCannotResume = errors.New("a COPY with this option cannot go on after another statement: complete it first")

// OpenPQ is Open with two of lib/pq's ways. A nil []byte is empty in a bytea column
// that would refuse NULL. Any option is accepted, though some allow only WriteLine.
func OpenPQ(ctx context.Context, c *query.Conn, sql string, statement sqltext.Copy, wrapError WrapError) (*Writer, error) {
	return start(&Writer{ctx: ctx, c: c, sql: sql, statement: statement, wrapError: wrapError, pq: true})
}

// askNotNull fills w.notNull, at the cost of a round trip if the table has a bytea. It
// leaves a COPY with options alone, as a WHERE clause could tell NULL from empty.
func (w *Writer) askNotNull() error {
	isBytea := func(c protocol.Column) bool { return c.TypeOID == types.ByteaOID }
	if !w.statement.Plain || query.Attachment[remembered](w.c).catalogsRefused || !slices.ContainsFunc(w.columns, isBytea) {
		return nil
	}
	question := query.AppendCatalogQuery(w.x, fmt.Sprintf(notNullSQL, sqltext.QuoteLiteral(w.statement.Table)), true)
	if err := w.x.FlushInternal(); err != nil {
		return err
	}
	err := question.Receive(w.c, w.x, func(row *result.Record) error {
		w.notNull = append(w.notNull, string(slices.Concat(row.Values...)))
		return nil
	})
	if w.c.Refused(w.x, err) && w.c.Status() == session.StatusInTx {
		return nil
	}
	return err
}

// replaceNilBytes changes values in place.
func (w *Writer) replaceNilBytes(values []any) {
	for i, column := range w.columns[:min(len(values), len(w.columns))] {
		if raw, ok := values[i].([]byte); ok && raw == nil && column.TypeOID == types.ByteaOID && slices.Contains(w.notNull, column.Name) {
			values[i] = []byte{}
		}
	}
}

// WriteLine adds data that is already in the statement's format, and a line break.
// Only the server reads it. Any error ends the load.
func (w *Writer) WriteLine(line string) error {
	if w.err != nil {
		return w.err
	}
	returned := false
	defer w.abortUnless(&returned)
	err := w.writeLine(line)
	returned = true
	return err
}

func (w *Writer) writeLine(line string) error {
	if err := w.hold(); err != nil {
		return w.fail(err)
	}
	if w.statement.Layout != "" && w.before > 0 { // a second COPY would take a row for its header
		return w.fail(fmt.Errorf("option %s: %w", w.statement.Layout, errCannotResume))
	}
	w.row = append(append(w.row[:0], line...), '\n')
	return w.add(false, int64(strings.Count(line, "\n"))+1)
}
