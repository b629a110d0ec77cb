package literal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQuotedItemsLeaveTheTextAlone(t *testing.T) {
	const source = `"a\"b""c\\",x`
	text := []byte(source)
	for doubled, want := range map[bool][2]string{true: {`a"b"c\`, `,x`}, false: {`a"b`, `"c\\",x`}} {
		item, rest, ok := CutQuoted(text, doubled)
		require.True(t, ok)
		assert.Equal(t, want, [2]string{string(item), string(rest)})
		assert.Equal(t, source, string(text))
	}
	for _, bad := range []string{``, `a`, `"`, `"a`, `"a\`, `"a\"`, `"a""`} {
		_, _, ok := CutQuoted([]byte(bad), true)
		assert.False(t, ok, bad)
	}
}

func TestArrayKeepsItsShape(t *testing.T) {
	a, ok := ArraySyntax{Delimiter: "--"}.Parse([]byte(`[-1:0][3:4]={{a-b--""}--{null--"NULL"}}`))
	require.True(t, ok)
	assert.Equal(t, Array{
		Elements: [][]byte{[]byte("a-b"), {}, nil, []byte("NULL")},
		Rank:     2, Lengths: [MaxDimensions]int{2, 2}, Lowers: [MaxDimensions]int{-1, 3},
	}, a)
}

func TestMalformedArraysAreRefused(t *testing.T) {
	for _, bad := range []string{
		``, `{`, `{a`, `{a,}`, `{a}b`, `{a b}`, `{"a"b}`, `{a"b"}`, `{{}}`, `{{a},b}`, `{a,{b}}`, `{{a},{b,c}}`, `{{{{{{{a}}}}}}}`,
		`[1:2]={a}`, `[1:1]{a}`, `[1:1]={{a}}`, `[1:0]={}`, `[1:2147483648]={a}`, `[1`,
	} {
		_, ok := ArraySyntax{Delimiter: ","}.Parse([]byte(bad))
		assert.False(t, ok, bad)
	}
}

func TestVerbatimKeepsWhatNoServerPrints(t *testing.T) {
	a, ok := ArraySyntax{Delimiter: ",", Verbatim: true}.Parse([]byte(`{a b, c,null,NULL}`))
	require.True(t, ok)
	assert.Equal(t, [][]byte{[]byte("a b"), []byte(" c"), []byte("null"), nil}, a.Elements)
}

func TestAnArrayReservesRoomByItsElements(t *testing.T) {
	syntax := ArraySyntax{Delimiter: ","}

	const n = 100_000
	long := []byte("{" + strings.Repeat("1,", n-1) + "2}")
	var a Array
	allocs := testing.AllocsPerRun(3, func() { a, _ = syntax.Parse(long) })
	require.Len(t, a.Elements, n)
	assert.Equal(t, "1", string(a.Elements[0]))
	assert.Equal(t, "2", string(a.Elements[n-1]))
	assert.LessOrEqual(t, allocs, 5.0)

	a, ok := syntax.Parse([]byte(`{"` + strings.Repeat(",", n) + `"}`))
	require.True(t, ok)
	require.Len(t, a.Elements, 1)
	assert.LessOrEqual(t, cap(a.Elements), 1024)
}
