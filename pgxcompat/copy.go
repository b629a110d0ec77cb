package pgxcompat

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
)

// CopyFrom loads the rows of source into a table, all of them or none, and counts them.
func (q *querier) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (n int64, err error) {
	ctx = q.tracers.startCopy(ctx, table, columns)
	var tag pgconn.CommandTag
	if n, err = q.copyFrom(ctx, table, columns, source); err == nil {
		tag = pgconn.NewCommandTag("COPY " + strconv.FormatInt(n, 10))
	}
	q.tracers.endCopy(ctx, tag, err)
	return n, err
}

func (q *querier) copyFrom(ctx context.Context, name pgx.Identifier, columns []string, source pgx.CopyFromSource) (int64, error) {
	if len(name) == 0 || len(columns) == 0 {
		return 0, errors.New("CopyFrom needs the name of a table, and at least one column")
	}
	table := pgcopy.Table{Name: name[len(name)-1], Columns: columns}
	if len(name) > 1 { // the server checks what comes before the schema, when it describes the probe
		table.Schema = name[len(name)-2]
	}
	held, err := q.target.Acquire(ctx)
	if err != nil {
		return 0, translate(err)
	}
	defer held.Release()
	l := &load{tables: &q.tables, c: held.Conn, probe: probeSQL(name, columns), m: q.maps.get(), cells: make([]cell, len(columns))}
	defer q.maps.put(l.m)
	if remembered := q.tables.get(l.probe); remembered != nil {
		l.use(remembered)
	} else if err := l.describe(ctx); err != nil {
		return 0, translate(err)
	}
	w, err := pgcopy.NewWriter(ctx, held.Conn, table)
	if err != nil {
		return 0, translate(err)
	}
	defer w.Abort()
	row := make([]any, len(columns))
	for line := int64(1); source.Next(); line++ {
		values, err := source.Values()
		if err != nil {
			return 0, err
		}
		if err = l.convert(ctx, line, row, values); err == nil {
			err = w.Write(row...)
		}
		if err != nil {
			return 0, l.failed(err)
		}
	}
	if err := source.Err(); err != nil {
		return 0, err
	}
	n, err := w.Close()
	return n, l.failed(err)
}

// probeSQL is a statement that is only described, for its columns' types.
func probeSQL(table pgx.Identifier, columns []string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = pgx.Identifier{column}.Sanitize()
	}
	return "SELECT " + strings.Join(quoted, ", ") + " FROM " + table.Sanitize()
}

// A load turns pgx's values into those that pqwire's Writer stores the same. The Writer
// knows the columns' present types, so remembered ones do no harm here unless they
// would narrow a value.
type load struct {
	tables  *tableTypes
	c       *conn.Conn
	m       *typeMap
	probe   string
	columns []conn.Column
	fresh   bool // the columns were described for this load
	cells   []cell
}

func (l *load) describe(ctx context.Context) error {
	d, err := l.c.Describe(ctx, l.probe)
	if err == nil {
		l.use(d.Columns)
		l.fresh = true
		l.tables.set(l.probe, d.Columns)
	}
	return err
}

func (l *load) use(columns []conn.Column) {
	l.columns = columns
	for i := range columns {
		l.cells[i].usersCodec = l.m.hasUsersCodec(columns[i].TypeOID)
	}
}

func (l *load) failed(err error) error {
	if err != nil {
		l.tables.set(l.probe, nil)
	}
	return translate(err)
}

func (l *load) convert(ctx context.Context, line int64, row, values []any) (err error) {
	if len(values) != len(row) {
		return &pgcopy.LineError{Line: line, Err: fmt.Errorf("the row has %d values, but the COPY has %d columns", len(values), len(row))}
	}
	for i, value := range values {
		cell, oid := &l.cells[i], l.columns[i].TypeOID
		var ok bool
		if row[i], ok = cell.native(oid, value); ok && !cell.usersCodec {
			continue
		}
		row[i], err = cell.encoded(l.m, oid, value)
		if !l.fresh && (err != nil || narrows(oid, value)) {
			if err := l.describe(ctx); err != nil {
				return err
			}
			row[i], err = cell.encoded(l.m, l.columns[i].TypeOID, value)
		}
		if err != nil {
			return &pgcopy.LineError{Line: line, Column: l.columns[i].Name, Err: err}
		}
	}
	return nil
}

// tableTypes remembers the columns of the tables that were loaded, by their probeSQL.
type tableTypes struct {
	mu      sync.Mutex
	columns map[string][]conn.Column
}

const maxTables = 256

func (t *tableTypes) get(probe string) []conn.Column {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.columns[probe]
}

func (t *tableTypes) set(probe string, columns []conn.Column) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.columns == nil || len(t.columns) >= maxTables {
		t.columns = map[string][]conn.Column{}
	}
	t.columns[probe] = columns
}
