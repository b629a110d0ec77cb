package valuer

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"slices"

	"github.com/pqwire/pqwire/types"
)

// ResolveAll is Resolve for a statement's arguments. It never changes args, and
// returns that very slice if there is no Valuer in it.
func ResolveAll(args []any) ([]any, error) {
	if !slices.ContainsFunc(args, needsResolving) {
		return args, nil
	}
	resolved := make([]any, len(args))
	for i, arg := range args {
		var err error
		if resolved[i], err = resolveArgument(arg); err != nil {
			return nil, fmt.Errorf("argument $%d: %w", i+1, err)
		}
	}
	return resolved, nil
}

func needsResolving(arg any) bool {
	switch arg.(type) {
	case driver.Valuer, source, sql.NamedArg: // a types.Typed is a Valuer
		return true
	case types.Encoder:
		return isNilPointer(arg)
	}
	return false
}

func isNilPointer(arg any) bool {
	v := reflect.ValueOf(arg)
	return v.Kind() == reflect.Pointer && v.IsNil()
}

// resolveArgument is Resolve for a whole argument of a statement.
func resolveArgument(arg any) (_ any, err error) {
	switch v := arg.(type) {
	case types.Encoder:
		if isNilPointer(arg) {
			return nil, nil
		}
		return arg, nil
	case types.Typed:
		v.Arg, err = resolveArgument(v.Arg)
		return v, err
	case source, sql.NamedArg:
		return nil, fmt.Errorf("%T binds by name, and cannot stand beside or inside other arguments: name them all", arg)
	}
	return Resolve(arg)
}
