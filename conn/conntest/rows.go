package conntest

import (
	"fmt"
	"reflect"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/usertype"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/types"
)

// Rows returns a result for Query. Each row has a value for each column.
func Rows(columns []string, rows ...[]any) *conn.Rows { return FailingRows(nil, columns, rows...) }

// FailingRows is like [Rows] for a query that ends with err, after the rows if any are given.
func FailingRows(err error, columns []string, rows ...[]any) *conn.Rows {
	table := newTable(columns, rows, err)
	if len(table.Rows) == 0 && table.Err != nil {
		return (*conn.Rows)(result.FailedRows(table.Err))
	}
	return (*conn.Rows)(result.RowsFrom(table, table.Columns))
}

// Row returns a result for QueryRow.
func Row(values ...any) *conn.Row {
	names := make([]string, len(values))
	for i := range names {
		names[i] = "?column?" // as the server names them
	}
	return (*conn.Row)(newTable(names, [][]any{values}, nil).Row())
}

// FailingRow returns a result for QueryRow whose Scan returns err, or [conn.ErrNoRows] if that is nil.
func FailingRow(err error) *conn.Row { return (*conn.Row)(newTable(nil, nil, err).Row()) }

func newTable(names []string, rows [][]any, outcome error) *result.Table {
	t := &result.Table{Settings: types.NewSettings(nil).With("IntervalStyle", "postgres"), Err: outcome}
	for i, row := range rows {
		if len(row) != len(names) {
			return &result.Table{Err: fmt.Errorf("conntest: row %d has %d values, but there are %d columns", i+1, len(row), len(names))}
		}
		t.Rows = append(t.Rows, make([][]byte, len(row)))
	}
	for i, name := range names {
		column := conn.Column{Name: name, TypeOID: types.TextOID, TypeSize: -1, TypeModifier: -1}
		if err := fillColumn(t, &column, i, rows); err != nil {
			return &result.Table{Err: fmt.Errorf("conntest: column %d (%q): %w", i+1, name, err)}
		}
		t.Columns = append(t.Columns, column)
	}
	return t
}

// fillColumn gives column i its type, and encodes its values.
func fillColumn(t *result.Table, column *conn.Column, i int, rows [][]any) error {
	var first any // that is not NULL
	for n, row := range rows {
		value, err := valuer.Resolve(row[i])
		if err != nil {
			return fmt.Errorf("row %d: %w", n+1, err)
		}
		switch oid := typeOf(reflect.ValueOf(value), 0); {
		case oid == 0:
			continue
		case first == nil:
			if first, column.TypeOID = value, oid; t.Settings.HasBinary(oid) {
				column.Format = types.Binary
			}
		case oid != column.TypeOID:
			return fmt.Errorf("row %d has a %T and an earlier one a %T: a column has one type", n+1, value, first)
		}
		if t.Rows[n][i], err = encode(t.Settings, column, value); err != nil {
			return fmt.Errorf("row %d: %w", n+1, err)
		}
	}
	return nil
}

func encode(settings *types.Settings, column *conn.Column, value any) (out []byte, err error) {
	var null bool
	switch oid := column.TypeOID; {
	case column.Format == types.Binary:
		out, null, err = settings.EncodeBinary([]byte{}, oid, value)
	case oid == types.RecordOID, oid == types.RecordArrayOID: // which cannot be arguments
		out, null, err = settings.EncodeText([]byte{}, usertype.Anonymous, value)
	default:
		out, null, err = settings.EncodeText([]byte{}, oid, value)
	}
	if null {
		return nil, err
	}
	return out, err
}
