package main

import (
	"fmt"
	"go/types"
	"path"
	"slices"
	"strings"
)

// features lists what pkg exports, in a form that changes only if a program could break.
func features(pkg *types.Package) []string {
	l := &lister{pkg: pkg}
	l.add("package %s", pkg.Name())
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.typ(object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.typ(object.Type()))
		case *types.Func:
			l.add("func %s%s", name, l.signature(object.Signature()))
		case *types.TypeName:
			l.typeName(object)
		}
	}
	for i := 0; i < len(l.hidden); i++ { // which grows meanwhile
		l.definition(l.hidden[i])
	}
	return l.lines
}

// A lister gathers the lines of one package.
type lister struct {
	pkg   *types.Package
	lines []string
	// hidden are the unexported and internal types that the API leads to. A program
	// cannot name them, but can use their fields and methods.
	hidden []*types.Named
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, shorten(l.pkg.Path())+": "+fmt.Sprintf(format, args...))
}

func shorten(importPath string) string {
	if rest, ok := strings.CutPrefix(importPath, module); ok {
		return path.Base(module) + rest
	}
	return importPath
}

func (l *lister) typeName(object *types.TypeName) {
	switch t := object.Type().(type) {
	case *types.Alias:
		l.add("type %s%s = %s", object.Name(), l.typeParams(t.TypeParams()), l.typ(t.Rhs()))
	case *types.Named:
		l.definition(t)
	}
}

func (l *lister) definition(t *types.Named) {
	name := l.name(t)
	head := name + l.typeParams(t.TypeParams())
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		l.add("type %s struct", head)
		l.fields(name, t, underlying)
	case *types.Interface:
		// On one line, since a further method breaks those who implement it.
		l.add("type %s %s", head, l.typ(underlying))
		return
	default:
		l.add("type %s %s", head, l.typ(underlying))
	}
	onValue := types.NewMethodSet(t)
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		f := method.Obj().(*types.Func)
		if !f.Exported() {
			continue
		}
		receiver := "*" + name
		if onValue.Lookup(f.Pkg(), f.Name()) != nil {
			receiver = name
		}
		l.add("method (%s) %s%s", receiver, f.Name(), l.signature(f.Signature()))
	}
}

// fields lists those that a selector reaches, promoted ones too, with their tags.
func (l *lister) fields(name string, t types.Type, s *types.Struct) {
	if types.Comparable(t) && !usedByPointer(t) {
		l.add("comparable %s", name)
	}
	var seen []*types.Struct
	var walk func(s *types.Struct, kind string)
	walk = func(s *types.Struct, kind string) {
		if slices.Contains(seen, s) {
			return
		}
		seen = append(seen, s)
		for i := range s.NumFields() {
			field := s.Field(i)
			if found, _, _ := types.LookupFieldOrMethod(t, true, nil, field.Name()); field.Exported() && found == field {
				l.add("%s %s.%s %s", kind, name, field.Name(), strings.TrimSpace(l.typ(field.Type())+" "+s.Tag(i)))
			}
			inner := field.Type()
			if pointer, ok := inner.(*types.Pointer); ok {
				inner = pointer.Elem()
			}
			if inner, ok := inner.Underlying().(*types.Struct); ok && field.Embedded() {
				walk(inner, "promoted")
			}
		}
	}
	walk(s, "field")
}

// usedByPointer reports whether t is a handle: a struct with no exported field,
// all of whose methods need a pointer. Its insides are free to change.
func usedByPointer(t types.Type) bool {
	fields := slices.Collect(t.Underlying().(*types.Struct).Fields())
	return !slices.ContainsFunc(fields, (*types.Var).Exported) && types.NewMethodSet(t).Len() == 0
}
