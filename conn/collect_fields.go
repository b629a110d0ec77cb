package conn

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// destinations returns where each column goes in *row. renew clears *row and
// points dest at it again, so that no two rows share memory.
func destinations[T any](row *T, columns []Column) (dest []any, renew func(), err error) {
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var zero T
	whole := func() { *row = zero }
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]()) {
		return []any{row}, whole, nil
	}
	paths := make([][]int, len(columns))
	for i, column := range columns {
		path, err := fieldFor(t, column.Name)
		switch {
		case err != nil:
			return nil, nil, err
		case path == nil && len(columns) == 1:
			return []any{row}, whole, nil
		case path == nil:
			return nil, nil, fmt.Errorf("%v has no field for column %q: add one, or tag one `db:%q`", t, column.Name, column.Name)
		case slices.ContainsFunc(paths[:i], func(taken []int) bool { return slices.Equal(taken, path) }):
			return nil, nil, fmt.Errorf("column %q goes to the same field of %v as an earlier one: give it an alias", column.Name, t)
		}
		paths[i] = path
	}
	dest = make([]any, len(columns))
	return dest, func() {
		whole()
		for i, path := range paths {
			dest[i] = fieldAt(reflect.ValueOf(row).Elem(), path).Addr().Interface()
		}
	}, nil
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
	for _, field := range reflect.VisibleFields(t) {
		tag, _, _ := strings.Cut(field.Tag.Get("db"), ",")
		rank := len(field.Index)
		switch {
		case !field.IsExported(), !reachable(t, field.Index):
			continue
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

// reachable is false behind `db:"-"`, and behind a pointer that cannot be set.
func reachable(t reflect.Type, path []int) bool {
	for n := range path {
		field := t.FieldByIndex(path[:n+1])
		if field.Tag.Get("db") == "-" || !field.IsExported() && field.Type.Kind() == reflect.Pointer {
			return false
		}
	}
	return true
}
