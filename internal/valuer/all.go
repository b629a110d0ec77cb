package valuer

import (
	"database/sql/driver"
	"fmt"
	"slices"
)

// SettleAll is Settle for a statement's arguments. It never changes args, and
// returns that very slice if there is no Valuer in it.
func SettleAll(args []any) ([]any, error) {
	if !slices.ContainsFunc(args, func(arg any) bool { _, ok := arg.(driver.Valuer); return ok }) {
		return args, nil
	}
	settled := make([]any, len(args))
	for i, arg := range args {
		var err error
		if settled[i], err = Settle(arg); err != nil {
			return nil, fmt.Errorf("argument $%d: %w", i+1, err)
		}
	}
	return settled, nil
}
