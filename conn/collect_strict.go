package conn

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Strict makes it an error for [All], [Collect] and [One] to leave a field of their struct
// without a column, even if there is no row. It takes the results of Query as they are:
//
//	users, err := conn.Collect[User](conn.Strict(c.Query(ctx, "SELECT id, name FROM users")))
func Strict(rows *Rows, err error) (*Rows, error) {
	if rows != nil {
		rows.inner().SetStrict()
	}
	return rows, err
}

// checkFilled returns an error that names the fields of t which none of the paths fills.
func checkFilled(t reflect.Type, paths [][]int) error {
	var unfilled []string
	fields := fieldsOf(t, nil)
	for _, field := range fields {
		if slices.ContainsFunc(paths, func(path []int) bool { return within(field.Index, path) }) ||
			slices.ContainsFunc(fields, func(f reflect.StructField) bool {
				return len(f.Index) > len(field.Index) && within(f.Index, field.Index) // an embedded struct counts by its fields
			}) {
			continue
		}
		// No column can reach a field that another one hides.
		tag, _, _ := strings.Cut(field.Tag.Get("db"), ",")
		if path, err := fieldFor(t, cmp.Or(tag, field.Name)); err != nil || slices.Equal(path, field.Index) {
			unfilled = append(unfilled, field.Name)
		}
	}
	if unfilled == nil {
		return nil
	}
	return fmt.Errorf("no column fills %s of %v: select one, or tag the field `db:\"-\"`", strings.Join(unfilled, ", "), t)
}

// within reports whether the field at path is the one at outer, or inside it.
func within(path, outer []int) bool {
	return len(path) >= len(outer) && slices.Equal(path[:len(outer)], outer)
}
