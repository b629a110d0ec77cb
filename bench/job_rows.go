package main

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/types"
)

// A family is the drivers whose users would pick the same Go types.
type family int

const (
	ownFamily family = iota
	pgxFamily
	sqlFamily
)

// A destination makes a sink for each family. Its argument adapts a field's address.
type destination [3]func(adapt func(any) any) *sink

// into scans the columns into the fields of a T, in order.
func into[T any]() destination { return intoEach[T, T, T]() }

func intoEach[Own, Pgx, SQL any]() destination {
	return destination{newSink[Own], newSink[Pgx], newSink[SQL]}
}

// collecting is like intoEach, but the native drivers map the fields by name.
func collecting[Own, Pgx, SQL any]() destination {
	return destination{
		func(func(any) any) *sink {
			var all [][]Own
			return &sink{drain: drainer(&all), collectOwn: func(rows *conn.Rows, err error) error {
				got, err := conn.Collect[Own](rows, err)
				all = append(all, got)
				return err
			}}
		},
		func(func(any) any) *sink {
			var all [][]Pgx
			return &sink{drain: drainer(&all), collectPgx: func(rows pgx.Rows) error {
				got, err := pgx.CollectRows(rows, pgx.RowToStructByName[Pgx])
				all = append(all, got)
				return err
			}}
		},
		newSink[SQL],
	}
}

// A sink keeps the rows of one statement until the clock has stopped.
type sink struct {
	dest  []any
	keep  func()        // after each Scan into dest
	drain func(*digest) // adds the rows to a checksum, and forgets them

	// If set, these replace dest and keep.
	collectOwn func(*conn.Rows, error) error
	collectPgx func(pgx.Rows) error
}

func newSink[T any](adapt func(any) any) *sink {
	var row, zero T
	var all []T
	s := &sink{
		keep: func() {
			all = append(all, row)
			row = zero // or a Scanner might reuse the slices that were kept
		},
		drain: func(d *digest) {
			addRows(d, all)
			clear(all)
			all = all[:0] // it grows only in the warm-up
		},
	}
	fields := reflect.ValueOf(&row).Elem()
	for i := range fields.NumField() {
		s.dest = append(s.dest, adapt(fields.Field(i).Addr().Interface()))
	}
	return s
}

func drainer[T any](results *[][]T) func(*digest) {
	return func(d *digest) {
		for _, rows := range *results {
			addRows(d, rows)
		}
		*results = nil
	}
}

func addRows[T any](d *digest, rows []T) {
	var text []byte
	for r := range rows {
		fields := reflect.ValueOf(&rows[r]).Elem()
		for f := range fields.NumField() {
			text = appendText(text[:0], fields.Field(f).Interface())
			d.add(text)
		}
	}
}

type rowIterator interface {
	Next() bool
	Scan(dest ...any) error
}

func (s *sink) read(rows rowIterator) error {
	for rows.Next() {
		if err := s.kept(rows.Scan(s.dest...)); err != nil {
			return err
		}
	}
	return nil
}

// kept takes the result of a Scan into dest.
func (s *sink) kept(err error) error {
	s.keep()
	return err
}

// A digest is a checksum of a sequence of values.
type digest struct{ sum uint32 }

func (d *digest) add(value []byte) { d.sum = crc32.Update(d.sum, crc32.IEEETable, value) + 1 }

// appendText prints v as the server prints the values that the jobs use, except
// that bytes stand for themselves.
func appendText(b []byte, v any) []byte {
	switch v := v.(type) {
	case []byte:
		return append(b, v...)
	case *string:
		if v == nil {
			return b
		}
		return append(b, *v...)
	case [16]byte:
		return fmt.Appendf(b, "%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
	case time.Time:
		return v.UTC().AppendFormat(b, "2006-01-02 15:04:05.999999-07")
	case pgtype.Numeric:
		text, _ := v.Value() // a failure spoils the checksum
		return fmt.Append(b, text)
	case pgtype.Interval:
		return appendText(b, types.Interval{Months: v.Months, Days: v.Days, Microseconds: v.Microseconds})
	case types.Interval:
		return time.UnixMicro(v.Microseconds).UTC().AppendFormat(fmt.Appendf(b, "%d mons %d days ", v.Months, v.Days), "15:04:05.999999")
	case []string:
		return appendArray(b, v, func(b []byte, s string) []byte { return append(b, s...) })
	case []int64:
		return appendArray(b, v, func(b []byte, n int64) []byte { return strconv.AppendInt(b, n, 10) })
	case []float32:
		return appendArray(b, v, func(b []byte, f float32) []byte { return strconv.AppendFloat(b, float64(f), 'g', -1, 32) })
	}
	return fmt.Append(b, v)
}

func appendArray[T any](b []byte, elements []T, appendOne func([]byte, T) []byte) []byte {
	b = append(b, '{')
	for i, element := range elements {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendOne(b, element)
	}
	return append(b, '}')
}
