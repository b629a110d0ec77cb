package pq

import (
	"context"
	"database/sql/driver"
	"sync/atomic"
	"time"
)

type infinityBounds struct{ negative, positive time.Time }

var infinity atomic.Pointer[infinityBounds]

// EnableInfinityTs makes two times stand for -infinity and infinity, in columns
// of type date, timestamp and timestamptz, and in arguments at or beyond them.
// Without it, an infinite value is read as its text in a []byte.
//
// It holds for the whole program: call it once, before connecting. It panics on
// a second call, and unless negative is before positive.
func EnableInfinityTs(negative time.Time, positive time.Time) {
	if !negative.Before(positive) {
		panic("pq: EnableInfinityTs needs a negative time that is before the positive one")
	}
	if !infinity.CompareAndSwap(nil, &infinityBounds{negative, positive}) {
		panic("pq: EnableInfinityTs was called twice")
	}
}

// infinityText returns the infinity that an argument stands for, if any.
func infinityText(arg any) (text string, ok bool) {
	bounds := infinity.Load()
	if bounds == nil {
		return "", false
	}
	// A value that the converter refuses is not a time. The encoder may still take it.
	converted, _ := driver.DefaultParameterConverter.ConvertValue(arg)
	switch t, isTime := converted.(time.Time); {
	case isTime && !t.After(bounds.negative):
		return "-infinity", true
	case isTime && !t.Before(bounds.positive):
		return "infinity", true
	}
	return "", false
}

// describedRows has every method of the driver's rows except the direct scanning
// of Go 1.27, which would bypass the conversion in Next.
type describedRows interface {
	driver.RowsNextResultSet
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeLength
	driver.RowsColumnTypePrecisionScale
	driver.RowsColumnTypeScanType
	Tag() string
	Result() driver.Result
}

type infinityRows struct {
	describedRows
	bounds *infinityBounds
}

func withInfinity(rows driver.Rows, err error) (driver.Rows, error) {
	if bounds := infinity.Load(); bounds != nil {
		if described, ok := rows.(describedRows); ok {
			return infinityRows{described, bounds}, err
		}
	}
	return rows, err
}

func (r infinityRows) Next(dest []driver.Value) error {
	if err := r.describedRows.Next(dest); err != nil {
		return err
	}
	for i, value := range dest {
		text, _ := value.([]byte)
		if string(text) != "infinity" && string(text) != "-infinity" {
			continue
		}
		switch r.ColumnTypeDatabaseTypeName(i) {
		case "DATE", "TIMESTAMP", "TIMESTAMPTZ":
			if dest[i] = r.bounds.positive; text[0] == '-' {
				dest[i] = r.bounds.negative
			}
		}
	}
	return nil
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type infinityStatement struct{ statement }

func (s infinityStatement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return withInfinity(s.statement.QueryContext(ctx, args))
}

func (s infinityStatement) Query(args []driver.Value) (driver.Rows, error) {
	return withInfinity(s.statement.Query(args))
}
