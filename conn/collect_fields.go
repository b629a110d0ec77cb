package conn

import (
	"database/sql"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
)

// scanner returns a function that reads the current row into *row. It clears *row
// first, so that no two rows share memory.
func scanner[T any](row *T, rows *Rows) (scan func() error, err error) {
	switch row := any(row).(type) {
	case *Map:
		return mapScanner(row, rows)
	case *map[string]any:
		if n := len(rows.inner().Columns()); n > 1 {
			return nil, fmt.Errorf("a map[string]any takes one column of JSON, and there are %d columns: use conn.Map for a row by name", n)
		}
	}
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var zero T
	dest := []any{owning(row)}
	whole := func() error {
		*row = zero
		return rows.Scan(dest...)
	}
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[net.IPNet]() || reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]()) {
		return whole, nil
	}
	columns := rows.inner().Columns()
	fields, err := mappingFor(t, columns)
	if err != nil {
		return nil, err
	}
	if fields.document {
		return func() error {
			if err := whole(); err != nil {
				return err
			}
			return checkDocument(reflect.Indirect(reflect.ValueOf(row).Elem()), rows, fields.columns[0])
		}, nil
	}
	if rows.inner().Strict() && fields.unfilled != nil {
		return nil, fields.unfilled
	}
	dest = make([]any, len(columns))
	// The fields stay where they are from row to row, unless a pointer leads to them.
	moves, located := fields.indirect || t != reflect.TypeFor[T](), false
	return func() error {
		if *row = zero; moves || !located {
			for i, path := range fields.paths {
				dest[i] = owning(fieldAt(reflect.ValueOf(row).Elem(), path).Addr().Interface())
			}
			located = true
		}
		return rows.Scan(dest...)
	}, nil
}

// owning makes a destination take a copy, as a row outlives the read buffer.
func owning(dest any) any {
	if raw, ok := dest.(*sql.RawBytes); ok {
		return (*[]byte)(raw)
	}
	return dest
}

// fieldAt follows path, and allocates the structs behind nil pointers on the way.
func fieldAt(v reflect.Value, path []int) reflect.Value {
	for _, i := range path {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}

// fieldFor returns the index path of the field for a column, or nil. A tag beats
// a name, and an outer field beats an embedded one.
func fieldFor(t reflect.Type, column string) ([]int, error) {
	const untagged = 1 << 16
	var best []int
	bestRank, tied := 0, false
	for _, field := range fieldsOf(t, nil) {
		tag, _, _ := strings.Cut(field.Tag.Get("db"), ",")
		rank := len(field.Index)
		switch {
		case tag == "" && strings.EqualFold(strings.ReplaceAll(field.Name, "_", ""), strings.ReplaceAll(column, "_", "")):
			rank += untagged
		case tag != column:
			continue
		}
		if best == nil || rank < bestRank {
			best, bestRank, tied = field.Index, rank, false
		} else if rank == bestRank {
			tied = true
		}
	}
	if tied {
		return nil, fmt.Errorf("%v has several fields for column %q: tag the right one", t, column)
	}
	return best, nil
}

// fieldsOf lists the fields that can take a column. Unlike reflect.VisibleFields,
// it keeps embedded ones that share a name, as their tags may differ.
func fieldsOf(t reflect.Type, outer []reflect.Type) (fields []reflect.StructField) {
	if slices.Contains(outer, t) {
		return nil
	}
	for i := range t.NumField() {
		field := t.Field(i)
		if field.Tag.Get("db") == "-" {
			continue
		}
		inner := field.Type
		if field.IsExported() { // otherwise a pointer cannot be set
			if fields = append(fields, field); inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
		}
		if field.Anonymous && inner.Kind() == reflect.Struct {
			for _, promoted := range fieldsOf(inner, append(outer, t)) {
				promoted.Index = append([]int{i}, promoted.Index...)
				fields = append(fields, promoted)
			}
		}
	}
	return fields
}
