package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// typ spells out t with aliases resolved and without the names of parameters,
// since changing those breaks no program.
func (l *lister) typ(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if t.TypeArgs().Len() == 0 {
			return l.name(t)
		}
		return l.name(t) + "[" + strings.Join(l.each(slices.Collect(t.TypeArgs().Types())), ", ") + "]"
	case *types.Pointer:
		return "*" + l.typ(t.Elem())
	case *types.Slice:
		return "[]" + l.typ(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.typ(t.Elem()))
	case *types.Map:
		return "map[" + l.typ(t.Key()) + "]" + l.typ(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.typ(t.Elem())
	case *types.Signature:
		return "func" + l.signature(t)
	case *types.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Name()+" "+l.typ(field.Type()))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		return l.iface(t)
	default:
		return t.String()
	}
}

func (l *lister) each(list []types.Type) (spelled []string) {
	for _, t := range list {
		spelled = append(spelled, l.typ(t))
	}
	return spelled
}

// name qualifies t by its import path, and notes it if it is hidden.
func (l *lister) name(t *types.Named) string {
	object := t.Obj()
	pkg := object.Pkg()
	if pkg == nil {
		return object.Name()
	}
	hidden := strings.HasPrefix(pkg.Path(), module) && (!object.Exported() || isInternal(pkg.Path()))
	if hidden && !slices.Contains(l.hidden, t.Origin()) {
		l.hidden = append(l.hidden, t.Origin())
	}
	if pkg == l.pkg {
		return object.Name()
	}
	return shorten(pkg.Path()) + "." + object.Name()
}

func (l *lister) iface(t *types.Interface) string {
	if t.Empty() {
		return "any"
	}
	var parts []string
	for method := range t.Methods() {
		parts = append(parts, method.Name()+l.signature(method.Signature()))
	}
	if !t.IsMethodSet() { // a constraint
		parts = append(parts, l.each(slices.Collect(t.EmbeddedTypes()))...)
	}
	return "interface{ " + strings.Join(parts, "; ") + " }"
}

func (l *lister) signature(s *types.Signature) string {
	list := func(tuple *types.Tuple, variadic bool) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, l.typ(v.Type()))
		}
		if last := len(parts) - 1; variadic {
			parts[last] = "..." + strings.TrimPrefix(parts[last], "[]")
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	results := list(s.Results(), false)
	if s.Results().Len() < 2 {
		results = results[1 : len(results)-1]
	}
	return strings.TrimSpace(l.typeParams(s.TypeParams()) + list(s.Params(), s.Variadic()) + " " + results)
}

func (l *lister) typeParams(params *types.TypeParamList) string {
	if params.Len() == 0 {
		return ""
	}
	var parts []string
	for param := range params.TypeParams() {
		parts = append(parts, param.Obj().Name()+" "+l.typ(param.Constraint()))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
