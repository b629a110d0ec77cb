package sqldriver

import (
	"database/sql/driver"
	"io"
	"reflect"
	"strings"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/types"
)

type rows struct {
	c    *Conn
	rows result.Rows
}

var (
	_ driver.RowsNextResultSet              = (*rows)(nil)
	_ driver.RowsColumnTypeDatabaseTypeName = (*rows)(nil)
	_ driver.RowsColumnTypeLength           = (*rows)(nil)
	_ driver.RowsColumnTypePrecisionScale   = (*rows)(nil)
	_ driver.RowsColumnTypeScanType         = (*rows)(nil)
)

func (r *rows) Columns() []string {
	columns := r.rows.Columns()
	names := make([]string, len(columns))
	for i := range columns {
		names[i] = columns[i].Name
	}
	return names
}

// Native returns the rows underneath, for a driver that wraps this one.
func (r *rows) Native() *conn.Rows { return (*conn.Rows)(&r.rows) }

func (r *rows) Close() error { return r.c.translate(r.rows.Close()) }

func (r *rows) Next(dest []driver.Value) error {
	if !r.rows.Next() {
		return r.end()
	}
	record, err := r.rows.Record()
	if err == nil {
		err = record.DriverValues(dest)
	}
	return r.c.translate(err)
}

func (r *rows) end() error {
	if err := r.rows.Err(); err != nil {
		return r.c.translate(err)
	}
	return io.EOF
}

// Tag returns the command of the last statement that was read to its end, such as
// "INSERT". Users of lib/pq reach it, and Result, by type assertion.
func (r *rows) Tag() string { return strings.TrimRight(string(r.rows.Tag()), "0123456789 ") }

// Result returns the row count of the last statement that was read to its end.
func (r *rows) Result() driver.Result {
	if tag := r.rows.Tag(); tag != "" {
		return driver.RowsAffected(tag.RowsAffected())
	}
	return driver.ResultNoRows
}

func (r *rows) HasNextResultSet() bool { return r.rows.HasNextResultSet() }

func (r *rows) NextResultSet() error {
	if !r.rows.NextResultSet() {
		return r.end()
	}
	return nil
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	return strings.ToUpper(types.Name(r.rows.Columns()[i].TypeOID))
}

func (r *rows) ColumnTypeLength(i int) (int64, bool) {
	column := r.rows.Columns()[i]
	return columnLength(column.TypeOID, column.TypeModifier)
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	column := r.rows.Columns()[i]
	return columnPrecision(column.TypeOID, column.TypeModifier)
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	return scanType(r.rows.Columns()[i].TypeOID)
}
