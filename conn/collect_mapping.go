package conn

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A mapping says where the columns of a result go in a struct. It never changes.
type mapping struct {
	columns  []string
	paths    [][]int
	indirect bool  // a path goes through an embedded pointer
	document bool  // the only column has no field, and fills the whole struct
	unfilled error // for Strict, if some field has no column
}

// maxMappings bounds those of one type, as a program can make up columns without end.
const maxMappings = 32

// mappings holds a []*mapping for each reflect.Type, newest first. One that is lost
// to a concurrent store is only made again.
var mappings sync.Map

func mappingFor(t reflect.Type, columns []Column) (*mapping, error) {
	held, _ := mappings.Load(t)
	known, _ := held.([]*mapping)
	for _, m := range known {
		if slices.EqualFunc(m.columns, columns, func(name string, c Column) bool { return name == c.Name }) {
			return m, nil
		}
	}
	m, err := newMapping(t, columns)
	if err == nil {
		mappings.Store(t, append([]*mapping{m}, known[:min(len(known), maxMappings-1)]...))
	}
	return m, err
}

func newMapping(t reflect.Type, columns []Column) (*mapping, error) {
	m := new(mapping)
	for _, column := range columns {
		path, err := fieldFor(t, column.Name)
		switch {
		case err != nil:
			return nil, err
		case path == nil && len(columns) == 1:
			m.document = true
		case path == nil:
			return nil, fmt.Errorf("%v has no field for column %q: add one, or tag one `db:%q`", t, column.Name, column.Name)
		case slices.ContainsFunc(m.paths, func(taken []int) bool { return slices.Equal(taken, path) }):
			return nil, fmt.Errorf("column %q goes to the same field of %v as an earlier one: give it an alias", column.Name, t)
		}
		for n := 1; n < len(path); n++ {
			m.indirect = m.indirect || t.FieldByIndex(path[:n]).Type.Kind() == reflect.Pointer
		}
		m.columns, m.paths = append(m.columns, strings.Clone(column.Name)), append(m.paths, path)
	}
	m.unfilled = checkFilled(t, m.paths)
	return m, nil
}
