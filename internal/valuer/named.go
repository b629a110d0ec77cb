package valuer

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/stmt"
)

var errNumbered = errors.New("the arguments have names, but the SQL has parameters such as $1: write @name for each, or pass them by position")

// A source is a conn.NamedArgs.
type source interface {
	NamedArg(name string) (any, error)
}

// HasNames reports whether args are to be bound by name.
func HasNames(args []any) bool {
	if len(args) == 0 {
		return false
	}
	switch args[0].(type) {
	case source, sql.NamedArg:
		return true
	}
	return false
}

// Bind is ResolveAll, and for named arguments also numbers the names in text and puts
// their values in order. The arguments that it returns can be bound to text again.
func Bind(text string, args []any, backslashEscapes bool) (string, []any, error) {
	if !HasNames(args) {
		if _, extras := stmt.Split(args); extras.Named != nil {
			return extras.Named.SQL, args, nil
		}
		args, err := ResolveAll(args)
		return text, args, err
	}
	from, formats, err := sourceOf(args)
	if err != nil {
		return text, nil, err
	}
	named := Number(text, backslashEscapes)
	if named.Numbered {
		return text, nil, errNumbered
	}
	bound := make([]any, len(named.Names), len(named.Names)+2)
	for i, name := range named.Names {
		if bound[i], err = from.NamedArg(name); err == nil {
			bound[i], err = resolveArgument(bound[i])
		}
		if err != nil {
			return text, nil, fmt.Errorf("argument @%s: %w", name, err)
		}
	}
	return named.SQL, stmt.Extras{Named: named, Formats: formats}.AppendTo(bound), nil
}

// BindAnywhere is Bind for a statement whose session is not known yet. If the text reads
// differently without standard_conforming_strings, the names are left for that session to
// bind, and each Valuer is still called only once.
func BindAnywhere(text string, args []any) (string, []any, error) {
	if !HasNames(args) || !strings.Contains(text, `\`) || Number(text, false).SQL == Number(text, true).SQL {
		return Bind(text, args, false)
	}
	from, formats, err := sourceOf(args)
	return text, stmt.Extras{Formats: formats}.AppendTo([]any{&resolvedOnce{from, map[string]any{}}}), err
}

type resolvedOnce struct {
	from   source
	values map[string]any
}

func (r *resolvedOnce) NamedArg(name string) (value any, err error) {
	value, known := r.values[name]
	if known {
		return value, nil
	}
	if value, err = r.from.NamedArg(name); err == nil {
		value, err = resolveArgument(value)
	}
	if err == nil {
		r.values[name] = value
	}
	return value, err
}

// sourceOf takes apart arguments that have names.
func sourceOf(args []any) (from source, formats any, err error) {
	values, extras := stmt.Split(args)
	if from, ok := args[0].(source); ok && len(values) == 1 {
		return from, extras.Formats, nil
	}
	list := make(namedList, len(values))
	for i, arg := range values {
		var ok bool
		if list[i], ok = arg.(sql.NamedArg); !ok {
			return nil, nil, fmt.Errorf("argument %d of %d is %T: pass one conn.Args, a sql.Named for each value, or no names", i+1, len(list), arg)
		}
	}
	slices.SortFunc(list, func(a, b sql.NamedArg) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(list); i++ {
		if list[i].Name == list[i-1].Name {
			return nil, nil, fmt.Errorf("argument @%s is given twice: drop one", list[i].Name)
		}
	}
	return list, extras.Formats, nil
}

// A namedList is sorted by name.
type namedList []sql.NamedArg

func (l namedList) NamedArg(name string) (any, error) {
	i, found := slices.BinarySearchFunc(l, name, func(arg sql.NamedArg, name string) int { return strings.Compare(arg.Name, name) })
	if !found {
		return nil, fmt.Errorf("no value has this name: add sql.Named(%q, ...)", name)
	}
	return l[i].Value, nil
}

// The cache of numbered texts starts over when it reaches either bound.
const (
	maxNumbered      = 4096
	maxNumberedBytes = 4 << 20
)

type reading struct {
	text             string
	backslashEscapes bool
}

// numbered serves all connections, as a pool binds names before it has chosen one.
var numbered struct {
	sync.RWMutex
	texts map[reading]*sqltext.Named
	bytes int
}

// Number is sqltext.Number, done once for each text.
func Number(text string, backslashEscapes bool) *sqltext.Named {
	numbered.RLock()
	named := numbered.texts[reading{text, backslashEscapes}]
	numbered.RUnlock()
	if named != nil {
		return named
	}
	if len(text) > maxNumberedBytes/4 {
		return sqltext.Number(text, backslashEscapes)
	}
	own := strings.Clone(text) // text may be a small part of a huge string
	named = sqltext.Number(own, backslashEscapes)
	numbered.Lock()
	defer numbered.Unlock()
	if numbered.texts == nil || len(numbered.texts) >= maxNumbered || numbered.bytes+len(own) > maxNumberedBytes {
		numbered.texts, numbered.bytes = map[reading]*sqltext.Named{}, 0
	}
	numbered.texts[reading{own, backslashEscapes}] = named
	numbered.bytes += len(own)
	return named
}

// Prepared returns what to prepare for text, before it is known whether names will be
// given: the text with its names numbered, if it has names and no numbers.
func Prepared(text string, backslashEscapes bool) string {
	if strings.Contains(text, "@") {
		if named := Number(text, backslashEscapes); !named.Numbered {
			return named.SQL
		}
	}
	return text
}
