package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type onePackage struct{ pkg *types.Package }

func (o onePackage) Import(string) (*types.Package, error) { return o.pkg, nil }

func check(t *testing.T, path, source string, imported *types.Package) *types.Package {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", source, 0)
	require.NoError(t, err)
	pkg, err := (&types.Config{Importer: onePackage{imported}}).Check(module+path, files, []*ast.File{file}, nil)
	require.NoError(t, err)
	return pkg
}

// featuresOf takes a package's declarations, and after "||" those of the
// internal package in that it imports.
func featuresOf(t *testing.T, source string) []string {
	t.Helper()
	source, inner, imports := strings.Cut(source, "||")
	if imports {
		source = `import "in"; ` + source
	}
	return features(check(t, "/p", "package p; "+source, check(t, "/internal/in", "package in; "+inner, nil)))
}

func TestBreaksAreCaught(t *testing.T) {
	for name, change := range map[string][2]string{
		"name removed":        {"func F() {}", "func f() {}"},
		"made variadic":       {"func F([]int) {}", "func F(...int) {}"},
		"result removed":      {"func F() (n int) { return }", "func F() {}"},
		"constant's value":    {"const C = 1", "const C = 2"},
		"constant's type":     {"const C = 1", "const C int = 1"},
		"constants reordered": {"const (A = iota; B)", "const (B = iota; A)"},
		"variable's type":     {"var V int", "var V int64"},
		"channel's direction": {"var V chan int", "var V <-chan int"},
		"field removed":       {"type S struct{ A, B int }", "type S struct{ A int }"},
		"field's type":        {"type S struct{ A int }", "type S struct{ A uint }"},
		"field's tag":         {"type S struct{ A int `json:\"a\"` }", "type S struct{ A int `json:\"b\"` }"},
		"not comparable":      {"type S struct{ A int }", "type S struct{ A int; b []int }"},
		"not embedded":        {"type E struct{ A int }; type S struct{ E }", "type E struct{ A int }; type S struct{ E E }"},
		"promoted field":      {"type e struct{ A int }; type S struct{ *e }", "type e struct{}; type S struct{ *e }"},
		"method removed":      {"type T struct{}; func (*T) M() {}", "type T struct{}"},
		"method's receiver":   {"type T int; func (T) M() {}", "type T int; func (*T) M() {}"},
		"promoted method":     {"type e int; func (e) M() {}; type S struct{ e }", "type e int; type S struct{ e }"},
		"interface grown":     {"type I interface{ A() }", "type I interface{ A(); B() }"},
		"interface sealed":    {"type I interface{ A() }", "type I interface{ A(); b() }"},
		"embedded interface":  {"type e interface{}; type I interface{ e }", "type e interface{ A() }; type I interface{ e }"},
		"constraint added":    {"type G[T any] struct{}", "type G[T comparable] struct{}"},
		"constraint narrowed": {"type N interface{ int | uint }", "type N interface{ int }"},
		"alias made a type":   {"type A = int", "type A int"},
		"hidden alias":        {"type a = int; func F(a) {}", "type a = uint; func F(a) {}"},
		"hidden result":       {"type t int; func (t) M() {}; var V []t", "type t int; var V []t"},
		"alias's field":       {"type A = in.T || type T struct{ X int }", "type A = in.T || type T struct{ Y int }"},
		"alias's method":      {"type A = in.T || type T int; func (T) M() {}", "type A = in.T || type T int"},
		"alias's interface":   {"type A = in.T || type T interface{ M() }", "type A = in.T || type T interface{ M(); N() }"},
		"behind an alias":     {"type A = in.T || type T struct{ U *U }; type U struct{ X int }", "type A = in.T || type T struct{ U *U }; type U struct{}"},
	} {
		assert.ErrorContains(t, compare(featuresOf(t, change[0]), featuresOf(t, change[1]), true), "incompatible", name)
	}
	renamed := compare(features(check(t, "/p", "package p", nil)), features(check(t, "/p", "package q", nil)), true)
	assert.ErrorContains(t, renamed, "incompatible")
}

func TestHarmlessChangesPass(t *testing.T) {
	for before, after := range map[string]string{
		"func F(a []func(b int)) {}": "func F(c []func(d int)) {}",
		"type S struct{ A int }":     "type S struct{ A, b int }",
		"type H struct{ a int }":     "type H struct{ a []int }",
		"func F(interface{}) {}":     "func F(any) {}",
	} {
		assert.NoError(t, compare(featuresOf(t, before), featuresOf(t, after), false), before)
	}
}

func TestAdditionsHaveToBeListed(t *testing.T) {
	before, after := featuresOf(t, "type S struct{ A int }"), featuresOf(t, "type S struct{ A, B int }")
	require.ErrorContains(t, compare(before, after, false), "field S.B int")
	require.NoError(t, compare(before, after, true))
}
