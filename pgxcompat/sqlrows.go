package pgxcompat

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/types"
)

// sqlFormats asks for binary where database/sql gets something other than the text.
var sqlFormats types.ResultFormatFunc = func(oid types.OID) types.Format {
	switch oid {
	case pgtype.BoolOID, pgtype.ByteaOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.XIDOID, pgtype.CIDOID,
		pgtype.Float4OID, pgtype.Float8OID, pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return types.Binary
	}
	return types.Text
}

// sqlRows is a driver.Rows.
type sqlRows struct {
	driver.Rows // pqwire's
	native      *conn.Rows
	c           *sqlConn
	ctx         context.Context
	columns     []conn.Column
	decoders    []decoder // made at the first row
	closed      bool
}

// A decoder makes the driver.Value of a column that is not NULL.
type decoder func(raw []byte) (driver.Value, error)

func newSQLRows(ctx context.Context, c *sqlConn, inner driver.Rows) *sqlRows {
	native := inner.(interface{ Native() *conn.Rows }).Native()
	return &sqlRows{Rows: inner, native: native, c: c, ctx: ctx, columns: native.Columns()}
}

func (r *sqlRows) Close() error {
	err := translateForSQL(r.Rows.Close())
	if !r.closed {
		r.closed = true
		r.c.tracers.endQuery(r.ctx, commandTag(r.native.CommandTag()), err)
	}
	return err
}

// NextRow moves to the next row.
func (r *sqlRows) NextRow() error {
	switch {
	case r.native.Next():
		return nil
	case r.native.Err() != nil:
		return translateForSQL(r.native.Err())
	}
	return io.EOF
}

func (r *sqlRows) Next(dest []driver.Value) error {
	err := r.NextRow()
	raw := r.native.RawValues()
	for i := 0; i < len(dest) && err == nil; i++ {
		dest[i], err = r.value(i, raw[i])
	}
	return err
}

func (r *sqlRows) value(i int, raw []byte) (driver.Value, error) {
	if raw == nil {
		return nil, nil
	}
	if r.decoders == nil {
		r.decoders = make([]decoder, len(r.columns))
		for i := range r.columns {
			r.decoders[i] = newDecoder(r.c.m, &r.columns[i])
		}
	}
	value, err := r.decoders[i](raw)
	if err != nil {
		return nil, fmt.Errorf("column %d (%q): %w", i+1, r.columns[i].Name, err)
	}
	return value, nil
}

func newDecoder(m *typeMap, column *conn.Column) decoder {
	switch column.TypeOID {
	case pgtype.BoolOID:
		return decodeAs(m, column, func(b *bool) (driver.Value, error) { return *b, nil })
	case pgtype.ByteaOID:
		return decodeAs(m, column, func(b *[]byte) (driver.Value, error) { return *b, nil })
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		return decodeAs(m, column, func(n *int64) (driver.Value, error) { return *n, nil })
	case pgtype.OIDOID, pgtype.XIDOID, pgtype.CIDOID:
		return decodeAs(m, column, (*pgtype.Uint32).Value)
	case pgtype.Float4OID:
		return decodeAs(m, column, func(f *float32) (driver.Value, error) { return float64(*f), nil })
	case pgtype.Float8OID:
		return decodeAs(m, column, func(f *float64) (driver.Value, error) { return *f, nil })
	case pgtype.DateOID:
		return decodeAs(m, column, (*pgtype.Date).Value)
	case pgtype.TimestampOID:
		return decodeAs(m, column, (*pgtype.Timestamp).Value)
	case pgtype.TimestamptzOID:
		return decodeAs(m, column, (*pgtype.Timestamptz).Value)
	}
	switch {
	case column.Format == types.Binary:
		return func([]byte) (driver.Value, error) { return nil, errColumnChanged(column) }
	case column.TypeOID == pgtype.JSONOID, column.TypeOID == pgtype.JSONBOID, column.TypeOID == pgtype.XMLOID:
		return func(raw []byte) (driver.Value, error) { return bytes.Clone(raw), nil }
	}
	return func(raw []byte) (driver.Value, error) { return string(raw), nil }
}

// decodeAs scans into a T, and converts that.
func decodeAs[T any](m *typeMap, column *conn.Column, convert func(*T) (driver.Value, error)) decoder {
	target := new(T)
	plan := m.planScan(column.TypeOID, column.Format, target)
	return func(raw []byte) (driver.Value, error) {
		if err := plan.Scan(raw, target); err != nil {
			return nil, err
		}
		return convert(target)
	}
}
