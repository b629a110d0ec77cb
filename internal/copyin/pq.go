package copyin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/types"
)

// notNullSQL adds a second column to catalogSQL, with the names of the columns in
// which a NULL is sure to fail. It is not sure to if a BEFORE INSERT trigger could
// replace it, or in a foreign table.
const notNullSQL = `SELECT *, NULL FROM (` + catalogSQL + `) AS s
UNION ALL SELECT NULL, attname FROM pg_catalog.pg_attribute
WHERE attrelid OPERATOR(pg_catalog.=) %[1]s::pg_catalog.regclass AND CASE
WHEN atttypid OPERATOR(pg_catalog.<>) 17::pg_catalog.oid AND (SELECT typnotnull FROM pg_catalog.pg_type WHERE oid OPERATOR(pg_catalog.=) atttypid) THEN true
WHEN attnotnull THEN NOT EXISTS (SELECT FROM pg_catalog.pg_class c
WHERE c.oid OPERATOR(pg_catalog.=) ANY (ARRAY(SELECT attrelid UNION ALL SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_tree(attrelid)))
AND (relkind OPERATOR(pg_catalog.=) 'f' OR EXISTS (SELECT FROM pg_catalog.pg_trigger
WHERE tgrelid OPERATOR(pg_catalog.=) c.oid AND (tgtype OPERATOR(pg_catalog.&) 7::pg_catalog.int2) OPERATOR(pg_catalog.=) 7))) END`

var errCannotResume = errors.New("a COPY with this option cannot go on after another statement: complete it first")

// OpenPQ is Open with two of lib/pq's ways. A nil []byte is empty in a bytea column
// that would refuse NULL. Any option is accepted, though some allow only WriteLine.
func OpenPQ(ctx context.Context, c *query.Conn, sql string, statement sqltext.Copy, wrapError WrapError) (*Writer, error) {
	return start(&Writer{ctx: ctx, c: c, sql: sql, statement: statement, wrapError: wrapError, pq: true})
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
