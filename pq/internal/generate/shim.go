package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const pqPath = "github.com/pqwire/pqwire/pq"

// A shim is a package that forwards every exported name to another.
type shim struct {
	names   map[token.Token][]string
	funcs   []string
	imports map[string]bool
}

func writeShim(dir string) error {
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return err
	}
	s := shim{names: map[token.Token][]string{}, imports: map[string]bool{}}
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.GenDecl:
				s.addNames(decl)
			case *ast.FuncDecl:
				s.addFunc(decl, file.Imports)
			}
		}
	}
	target := path.Join(pqPath, dir)
	var b strings.Builder
	fmt.Fprintf(&b, "// Package %[1]s stands in for %[2]s.\n// It forwards to [%[3]s].\npackage %[1]s\n\n",
		path.Base(target), path.Join("github.com/lib/pq", dir), target)
	fmt.Fprintf(&b, "import (\n%s\n\ntarget %q\n)\n", strings.Join(slices.Sorted(maps.Keys(s.imports)), "\n"), target)
	for _, kind := range []token.Token{token.TYPE, token.CONST, token.VAR} {
		if len(s.names[kind]) > 0 {
			fmt.Fprintf(&b, "\n%s (\n%s\n)\n", kind, strings.Join(s.names[kind], "\n"))
		}
	}
	b.WriteString(strings.Join(s.funcs, ""))
	return write(filepath.Join("shim", dir, path.Base(target)+".go"), "package "+path.Base(target), b.String())
}

func (s *shim) addNames(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		var names []*ast.Ident
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			names = append(names, spec.Name)
		case *ast.ValueSpec:
			names = spec.Names
		}
		for _, name := range names {
			if name.IsExported() {
				s.names[decl.Tok] = append(s.names[decl.Tok], name.Name+" = target."+name.Name)
			}
		}
	}
}

func (s *shim) addFunc(decl *ast.FuncDecl, imports []*ast.ImportSpec) {
	if decl.Recv != nil || !decl.Name.IsExported() {
		return
	}
	signature := strings.TrimPrefix(types.ExprString(decl.Type), "func")
	for _, spec := range imports {
		if imported, _ := strconv.Unquote(spec.Path.Value); strings.Contains(signature, path.Base(imported)+".") {
			s.imports[spec.Path.Value] = true
		}
	}
	var args []string
	for _, param := range decl.Type.Params.List {
		for _, name := range param.Names {
			args = append(args, name.Name)
		}
		if _, variadic := param.Type.(*ast.Ellipsis); variadic {
			args[len(args)-1] += "..."
		}
	}
	call := fmt.Sprintf("target.%s(%s)", decl.Name, strings.Join(args, ", "))
	if decl.Type.Results != nil {
		call = "return " + call
	}
	s.funcs = append(s.funcs, fmt.Sprintf("\nfunc %s%s {\n%s\n}\n", decl.Name, signature, call))
}
