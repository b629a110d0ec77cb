package conn

import (
	"fmt"
	"slices"
	"strings"
)

// A Map is a row by the names of its columns, for [All], [Collect] and [One] to fill when
// those are not known beforehand. The values are those of [types.Settings.Natural]: int64,
// string, time.Time, decoded JSON, a []any for an array, and so on.
//
// A plain map[string]any is not a row but a value: it takes one column of JSON.
type Map map[string]any

// mapScanner returns a function that makes *row a new Map of the current row.
func mapScanner(row *Map, rows *Rows) (scan func() error, err error) {
	var names []string
	for _, column := range rows.inner().Columns() {
		if slices.Contains(names, column.Name) {
			return nil, fmt.Errorf("a conn.Map cannot hold two columns named %q: give one an alias", column.Name)
		}
		names = append(names, strings.Clone(column.Name))
	}
	return func() error {
		record, err := rows.inner().Record()
		if err != nil {
			return err
		}
		*row = make(Map, len(names))
		for i, name := range names {
			if (*row)[name], err = record.NaturalValue(i); err != nil {
				return err
			}
		}
		return nil
	}, nil
}
