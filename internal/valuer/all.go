package valuer

import (
	"database/sql/driver"
	"fmt"
	"slices"
)

// ResolveAll is Resolve for a statement's arguments. It never changes args, and
// returns that very slice if there is no Valuer in it.
func ResolveAll(args []any) ([]any, error) {
	if !slices.ContainsFunc(args, func(arg any) bool { _, ok := arg.(driver.Valuer); return ok }) {
		return args, nil
	}
	resolved := make([]any, len(args))
	for i, arg := range args {
		var err error
		if resolved[i], err = Resolve(arg); err != nil {
			return nil, fmt.Errorf("argument $%d: %w", i+1, err)
		}
	}
	return resolved, nil
}
