package pgxcompat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/types"
)

var errNoRow = errors.New("there is no current row: call Next first, and Scan only while it returns true")

// A result is a lone query's, or one of a pipeline's.
type result interface {
	Next() bool
	Columns() []conn.Column
	RawValues() [][]byte
	Finish() (conn.CommandTag, error)
}

type loneResult struct{ *conn.Rows }

func (r loneResult) Finish() (conn.CommandTag, error) {
	err := r.Close()
	return r.CommandTag(), err
}

// rows is a pgx.Rows.
type rows struct {
	// A lone query has the first two, and a batch's statement the third.
	adapter *adapter
	ctx     context.Context
	batch   *batchResults

	m       *typeMap // nil once closed
	result  result   // nil if there is none, or it is closed
	columns []conn.Column
	fields  []pgconn.FieldDescription // made when first asked for
	values  [][]byte                  // of the current row
	current bool
	plans   []columnPlan // kept from the second row on
	scanned bool

	tag pgconn.CommandTag
	err error
}

type columnPlan struct {
	target reflect.Type
	plan   pgtype.ScanPlan
}

// open starts on a result. byMap says that r.m chose its formats.
func (r *rows) open(result result, byMap bool) {
	r.result = result
	r.describe(result.Columns(), byMap)
}

func (r *rows) describe(columns []conn.Column, byMap bool) {
	r.columns = columns
	for i := range r.columns {
		if column := &r.columns[i]; byMap && column.Format == types.Binary {
			if t, ok := r.m.TypeForOID(column.TypeOID); !ok || !t.Codec.FormatSupported(types.Binary) {
				r.fail(errColumnChanged(column))
				return
			}
		}
	}
}

func errColumnChanged(column *conn.Column) error {
	return fmt.Errorf("the statement ran, but another session has changed the type of column %q, so only later runs can read it", column.Name)
}

func (r *rows) fail(err error) {
	r.err = cmp.Or(r.err, err)
	r.Close()
}

func (r *rows) Close() {
	m := r.m
	if m == nil {
		return
	}
	r.m, r.values, r.current = nil, nil, false
	if r.result != nil {
		tag, err := r.result.Finish()
		r.result, r.tag, r.err = nil, commandTag(tag), cmp.Or(r.err, translate(err))
	}
	if r.batch != nil {
		r.batch.ended(r.tag, r.err)
		return
	}
	r.adapter.maps.put(m)
	r.adapter.tracers.endQuery(r.ctx, r.tag, r.err)
}

func (r *rows) Err() error { return r.err }

func (r *rows) CommandTag() pgconn.CommandTag { return r.tag }

func (r *rows) FieldDescriptions() []pgconn.FieldDescription {
	if r.fields == nil {
		r.fields = fieldDescriptions(r.columns)
	}
	return r.fields
}

func fieldDescriptions(columns []conn.Column) []pgconn.FieldDescription {
	if columns == nil {
		return nil
	}
	fields := make([]pgconn.FieldDescription, len(columns))
	for i, c := range columns {
		fields[i] = pgconn.FieldDescription{
			Name: c.Name, TableOID: c.TableOID, TableAttributeNumber: uint16(c.Attribute),
			DataTypeOID: c.TypeOID, DataTypeSize: c.TypeSize, TypeModifier: c.TypeModifier, Format: c.Format,
		}
	}
	return fields
}

func (r *rows) Next() bool {
	if r.result == nil || !r.result.Next() {
		r.Close()
		return false
	}
	r.values, r.current = r.result.RawValues(), true
	return true
}

func (r *rows) Scan(dest ...any) error {
	if !r.current {
		return cmp.Or(r.err, errNoRow)
	}
	err := r.scan(dest)
	if err != nil {
		r.fail(err)
	}
	return err
}

func (r *rows) scan(dest []any) error {
	if len(dest) == 1 {
		if whole, ok := dest[0].(pgx.RowScanner); ok {
			return whole.ScanRow(r)
		}
	}
	if len(dest) != len(r.columns) {
		return fmt.Errorf("the row has %d columns, but Scan was given %d destinations", len(r.columns), len(dest))
	}
	if r.scanned && r.plans == nil {
		r.plans = make([]columnPlan, len(dest))
	}
	r.scanned = true
	for i, d := range dest {
		if d == nil {
			continue
		}
		if err := r.plan(i, d).Scan(r.values[i], d); err != nil {
			return pgx.ScanArgError{ColumnIndex: i, FieldName: r.columns[i].Name, Err: err}
		}
	}
	return nil
}

func (r *rows) plan(i int, dest any) pgtype.ScanPlan {
	target := reflect.TypeOf(dest)
	if r.plans != nil && r.plans[i].target == target {
		return r.plans[i].plan
	}
	plan := r.m.planScan(r.columns[i].TypeOID, r.columns[i].Format, dest)
	if r.plans != nil {
		r.plans[i] = columnPlan{target, plan}
	}
	return plan
}

func (r *rows) Values() ([]any, error) {
	if !r.current {
		return nil, cmp.Or(r.err, errNoRow)
	}
	values := make([]any, len(r.columns))
	for i, raw := range r.values {
		column := &r.columns[i]
		var err error
		switch t, known := r.m.TypeForOID(column.TypeOID); {
		case raw == nil:
		case known:
			values[i], err = t.Codec.DecodeValue(r.m.Map, column.TypeOID, column.Format, raw)
		case column.Format == types.Text:
			values[i] = string(raw)
		default:
			values[i] = bytes.Clone(raw)
		}
		if err != nil {
			r.fail(fmt.Errorf("column %d (%q): %w", i+1, column.Name, err))
			return nil, r.err
		}
	}
	return values, nil
}

func (r *rows) RawValues() [][]byte { return r.values }

func (r *rows) Conn() *pgx.Conn { return nil }

func (r *rows) TypeMap() *pgtype.Map {
	switch {
	case r.m != nil:
		return r.m.Map
	case r.batch != nil: // the rows are closed, and their map may serve another call by now
		return r.batch.maps.get().Map
	case r.adapter != nil:
		return r.adapter.maps.get().Map
	}
	return nil
}
