package stmt

import (
	"strconv"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/types"
)

// Extras follow the values in a run's list of arguments, in this order, so that batches
// and pools pass them on without knowing of them. The values are not a field, as escape
// analysis would then move every caller's list to the heap.
type Extras struct {
	Named   *sqltext.Named // nil unless the values were bound by name
	Formats any            // nil, a types.ResultFormats or a types.ResultFormatFunc
}

// Split takes a list of arguments apart.
func Split(list []any) (values []any, extras Extras) {
	n := len(list)
	if n > 0 {
		switch list[n-1].(type) {
		case types.ResultFormats, types.ResultFormatFunc:
			n--
			extras.Formats = list[n]
		}
	}
	if n > 0 {
		if extras.Named, _ = list[n-1].(*sqltext.Named); extras.Named != nil {
			n--
		}
	}
	return list[:n], extras
}

// Values returns a list of arguments without its Extras.
func Values(list []any) []any {
	values, _ := Split(list)
	return values
}

// AppendTo is the inverse of Split.
func (e Extras) AppendTo(values []any) []any {
	if e.Named != nil {
		values = append(values, e.Named)
	}
	if e.Formats != nil {
		values = append(values, e.Formats)
	}
	return values
}

// label is what the caller knows value i as.
func (e Extras) label(i int) string {
	if e.Named != nil {
		return "@" + e.Named.Names[i]
	}
	return "$" + strconv.Itoa(i+1)
}
