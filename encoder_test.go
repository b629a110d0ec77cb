package pqwire_test

import (
	"database/sql"
	"database/sql/driver"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/types"
)

type exclaims struct{}

func (exclaims) EncodeParam(dst []byte, _ types.OID) ([]byte, types.Format, bool, error) {
	return append(dst, '!'), types.Text, false, nil
}
func (exclaims) NarrowedBy(types.OID) bool { return false }

type shouted string

func (s shouted) EncodeParam(dst []byte, _ types.OID) ([]byte, types.Format, bool, error) {
	return append(dst, s+"!"...), types.Text, false, nil
}
func (shouted) NarrowedBy(types.OID) bool { return false }

type shoutedAnywhere struct{ shouted }

func (s shoutedAnywhere) Value() (driver.Value, error) { return string(s.shouted) + "!", nil }

func TestANilEncoderIsNull(t *testing.T) {
	t.Parallel()
	onEachRoute(t, func(t *testing.T, do route, _ *conn.Conn) {
		var null bool
		require.NoError(t, do(&null, "SELECT $1::text IS NULL AND ($2::text[])[1] IS NULL", (*exclaims)(nil), []*shouted{nil}))
		assert.True(t, null)
	})
}

func TestAnEncoderInsideAnotherValueIsNeverPassedOver(t *testing.T) {
	t.Parallel()
	c, _ := connAfter(t, "CREATE TYPE box1 AS (v text); CREATE TABLE t (v text)")
	const refusal = "can only be a whole argument"
	for typeName, args := range map[string][]any{
		"text[]": {[]shouted{"a"}, []any{shouted("a")}, []exclaims{{}}, types.Array[shouted]{Elements: []shouted{"a"}}},
		"box1":   {struct{ V shouted }{"a"}, types.Composite{shouted("a")}},
		"box1[]": {[]exclaims{{}}},
		"text":   {sql.Null[shouted]{V: "a", Valid: true}},
	} {
		for _, arg := range args {
			assert.ErrorContains(t, errOf(c.Exec(t.Context(), "SELECT $1::"+typeName, arg)), refusal, "%T", arg)
		}
	}
	assert.Equal(t, "{a!}", textOf(t, c, "SELECT $1::text[]", []shoutedAnywhere{{"a"}}))

	for range 2 { // the second load starts without its columns' types
		w := must(pgcopy.NewWriter(t.Context(), c, pgcopy.Table{Name: "t"}))
		require.ErrorContains(t, w.Write(shouted("a")), refusal)
		w = must(pgcopy.NewWriter(t.Context(), c, pgcopy.Table{Name: "t"}))
		require.NoError(t, w.Write(shoutedAnywhere{"a"}))
		require.NoError(t, errOf(w.Close()))
	}
	assert.Equal(t, "a! a!", textOf(t, c, "SELECT string_agg(v, ' ') FROM t"))
}
