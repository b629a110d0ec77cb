package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func featuresOf(t *testing.T, source string) []string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p; "+source, 0)
	require.NoError(t, err)
	pkg, err := new(types.Config).Check(module+"/p", files, []*ast.File{file}, nil)
	require.NoError(t, err)
	return features(pkg)
}

func TestBreaksAreCaught(t *testing.T) {
	for before, after := range map[string]string{
		"func F() {}":                       "func f() {}",
		"func F([]int) {}":                  "func F(...int) {}",
		"const C = 1":                       "const C = 2",
		"var V int":                         "var V int64",
		"type S struct{ A int }":            "type S struct{ A uint }",
		"type I interface{ A() }":           "type I interface{ A(); B() }",
		"type T int; func (T) M() {}":       "type T int; func (*T) M() {}",
		"type G[T any] struct{}":            "type G[T comparable] struct{}",
		"func F() (n int) { return }":       "func F() {}",
		"type A = int":                      "type A int",
		"type T struct{}; func (*T) M() {}": "type T struct{}",
	} {
		assert.ErrorContains(t, compare(featuresOf(t, before), featuresOf(t, after), true), "incompatible", before)
	}
}

func TestAdditionsHaveToBeListed(t *testing.T) {
	before := featuresOf(t, "type S struct{ A int }; func F(a int) {}")
	require.NoError(t, compare(before, featuresOf(t, "type S struct{ A, b int }; func F(renamed int) {}"), false))
	after := featuresOf(t, "type S struct{ A, B int }; func F(a int) {}")
	require.ErrorContains(t, compare(before, after, false), "field S.B int")
	require.NoError(t, compare(before, after, true))
}
