package usertype

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzANameSurvivesQuoting(f *testing.F) {
	for _, text := range []string{"vector", `Ext . "a ""B"""`, "é$1", `"."."."`, "a.b.c", "1a", "\xff"} {
		f.Add(text)
	}
	quote := func(word string) string { return `"` + strings.ReplaceAll(word, `"`, `""`) + `"` }
	f.Fuzz(func(t *testing.T, text string) {
		name, ok := ParseName(text)
		if !ok {
			return
		}
		require.NotEmpty(t, name.Type)
		require.NotContains(t, name.Schema+name.Type, "\x00")
		quoted := quote(name.Type)
		if name.Schema != "" {
			quoted = quote(name.Schema) + "." + quoted
		}
		again, _ := ParseName(quoted)
		require.Equal(t, name, again)
	})
}
