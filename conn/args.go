package conn

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// NamedArgs gives a value to each @name in a statement, as its only argument.
// [Args] and [Fields] are NamedArgs.
type NamedArgs interface {
	// NamedArg returns the value for @name, or says why there is none.
	NamedArg(name string) (any, error)
}

// Args binds @id to the value under the key "id". Keys that the SQL does not use are ignored.
type Args map[string]any

// NamedArg implements [NamedArgs].
func (a Args) NamedArg(name string) (any, error) {
	value, ok := a[name]
	if !ok {
		return nil, fmt.Errorf("conn.Args has no key %q: add it, with nil for NULL", name)
	}
	return value, nil
}

// Fields binds each @name to a field of v, which is a struct or a pointer to one. Names
// find fields as columns do in [Collect]: by a db tag, or else ignoring case and
// underscores. A field of an embedded pointer that is nil is NULL.
func Fields(v any) NamedArgs { return structArgs{v} }

type structArgs struct{ v any }

func (s structArgs) NamedArg(name string) (any, error) {
	v := reflect.Indirect(reflect.ValueOf(s.v))
	if v.Kind() != reflect.Struct {
		return nil, fmt.Errorf("conn.Fields needs a struct, or a pointer to one that is not nil, and was given %T", s.v)
	}
	path, err := argumentPath(v.Type(), name)
	if err != nil {
		return nil, err
	}
	field, err := v.FieldByIndexErr(path)
	if err != nil {
		return nil, nil //nolint:nilerr // the only error is a nil embedded pointer
	}
	return field.Interface(), nil
}

type argumentKey struct {
	t    reflect.Type
	name string
}

// maxArgumentPaths bounds argumentPaths, as a program can make up names without end.
const maxArgumentPaths = 1 << 14

var argumentPaths struct {
	sync.RWMutex
	known map[argumentKey][]int
}

func argumentPath(t reflect.Type, name string) ([]int, error) {
	argumentPaths.RLock()
	path := argumentPaths.known[argumentKey{t, name}]
	argumentPaths.RUnlock()
	if path != nil {
		return path, nil
	}
	path, err := fieldFor(t, name)
	if err != nil {
		return nil, err
	}
	if path == nil {
		return nil, fmt.Errorf("%v has no such field: add an exported one, or tag one `db:%q`", t, name)
	}
	argumentPaths.Lock()
	defer argumentPaths.Unlock()
	if argumentPaths.known == nil || len(argumentPaths.known) >= maxArgumentPaths {
		argumentPaths.known = map[argumentKey][]int{}
	}
	argumentPaths.known[argumentKey{t, strings.Clone(name)}] = path
	return path, nil
}
