package main

import (
	"fmt"
	"go/types"
	"path"
	"strings"
)

// features lists what pkg exports, in a form that changes only if a program could break.
func features(pkg *types.Package) (lines []string) {
	prefix := path.Base(module) + strings.TrimPrefix(pkg.Path(), module) + ": "
	add := func(format string, args ...any) { lines = append(lines, prefix+fmt.Sprintf(format, args...)) }
	p := printer{pkg}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			add("const %s %s = %s", name, p.typ(object.Type()), object.Val().ExactString())
		case *types.Var:
			add("var %s %s", name, p.typ(object.Type()))
		case *types.Func:
			add("func %s%s", name, p.signature(object.Signature()))
		case *types.TypeName:
			p.typeFeatures(object, add)
		}
	}
	return lines
}

type printer struct{ pkg *types.Package }

func (p printer) typ(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		return "func" + p.signature(signature)
	}
	return types.TypeString(t, func(other *types.Package) string {
		if other == p.pkg {
			return ""
		}
		return other.Name()
	})
}

// signature leaves out the names of parameters, which are free to change.
func (p printer) signature(s *types.Signature) string {
	list := func(tuple *types.Tuple, variadic bool) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, p.typ(v.Type()))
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
	return strings.TrimSpace(p.typeParams(s.TypeParams()) + list(s.Params(), s.Variadic()) + " " + results)
}

func (p printer) typeParams(params *types.TypeParamList) string {
	if params.Len() == 0 {
		return ""
	}
	var parts []string
	for param := range params.TypeParams() {
		parts = append(parts, param.Obj().Name()+" "+p.typ(param.Constraint()))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func (p printer) typeFeatures(object *types.TypeName, add func(string, ...any)) {
	name, t := object.Name(), types.Unalias(object.Type())
	named, _ := t.(*types.Named)
	// An alias of an internal type is the only place where that type is listed.
	if object.IsAlias() && (named == nil || named.Obj().Pkg() == nil || !isInternal(named.Obj().Pkg().Path())) {
		add("type %s = %s", name, p.typ(t))
		return
	}
	head := name + p.typeParams(named.TypeParams())
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		// On one line, since a further method breaks those who implement it.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+p.signature(method.Signature()))
		}
		add("type %s interface{ %s }", head, strings.Join(methods, "; "))
		return
	case *types.Struct:
		add("type %s struct", head)
		for field := range underlying.Fields() {
			if field.Exported() {
				add("field %s.%s %s", name, field.Name(), p.typ(field.Type()))
			}
		}
	default:
		add("type %s %s", head, p.typ(underlying))
	}
	onValue := types.NewMethodSet(t)
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		f, receiver := method.Obj().(*types.Func), "*"+name
		if onValue.Lookup(f.Pkg(), f.Name()) != nil {
			receiver = name
		}
		if f.Exported() {
			add("method (%s) %s%s", receiver, f.Name(), p.signature(f.Signature()))
		}
	}
}
