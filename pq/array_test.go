package pq_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
	"github.com/pqwire/pqwire/pq/hstore"
)

type box struct{ sql.NullString }

func (box) ArrayDelimiter() string { return ";" }

func TestArraysAreExactInEveryMode(t *testing.T) {
	for _, mode := range []string{"oneshot", "auto", "named"} {
		db := open(t, pgtest.DSN(t)+" bytea_output=escape statement_mode="+mode)
		for range 3 {
			for target, list := range map[string]any{
				"bool": []bool{true, false}, "int4": []int32{math.MinInt32}, "int8": []int64{}, "int2": []int64(nil),
				"float4": []float32{0.1, math.MaxFloat32}, "float8": []float64{0.1, 5e-324, math.Inf(-1)},
				"text": []string{"", "NULL", `"\ {,}`, "é"}, "bytea": [][]byte{nil, {}, {0, '\\', 255}},
				"varchar": [2]sql.NullString{{}, {Valid: true}},
				"box":     []box{{sql.NullString{String: "(1,1),(0,0)", Valid: true}}, {}},
			} {
				got := reflect.New(reflect.TypeOf(list))
				require.NoError(t, db.QueryRow("SELECT $1::"+target+"[]", pq.Array(list)).Scan(pq.Array(got.Interface())))
				assert.Equal(t, list, got.Elem().Interface())
			}
			for _, c := range []struct {
				target, want string
				list         any
			}{
				{"interval", "{00:00:01}", []time.Duration{time.Second}},
				{"int8", "{1000000000}", []time.Duration{time.Second}},
				{"numeric", "{18446744073709551615}", []uint64{math.MaxUint64}},
				{"interval", "{00:00:01}", []*sql.Null[time.Duration]{{V: time.Second, Valid: true}}},
				{"numeric", fmt.Sprintf("{%d,NULL}", uint(math.MaxUint)), []sql.Null[uint]{{V: math.MaxUint, Valid: true}, {}}},
				{"text", "{65.66.67.68}", []net.IP{{65, 66, 67, 68}}},
				{"inet", "{::1}", []netip.Addr{netip.IPv6Loopback()}},
				{"bytea", `{{"\\\\\\\\"}}`, [][][]byte{{[]byte(`\\`)}}},
				{"json", `{"\"\\n\""}`, []json.RawMessage{[]byte(`"\n"`)}},
			} {
				assert.Equal(t, c.want, ask[string](t, db, "SELECT $1::"+c.target+"[]", pq.Array(c.list)))
			}
		}
	}
}

func TestArraysRefuseWhatTheyWouldChange(t *testing.T) {
	for text, dest := range map[string]any{
		"{{1}}": new([]int64), "{NULL}": new([]string), "{2147483648}": new([]int32), "{1.5}": new([]int64),
		"{1e39}": new([]float32), "{\"\x95\\ n\"}": new([]string), "{1,2}": new([1]sql.NullInt64), `{"a}`: new([]string), "{a,}": new([]string),
		"{(1,1),(0,0)}": new([]string), "{NULL;(1,1),(0,0)}": new([]sql.NullString),
	} {
		assert.Error(t, pq.Array(dest).Scan(text), text)
		assert.True(t, reflect.ValueOf(dest).Elem().IsZero(), text)
	}
	cycle := []any{nil}
	cycle[0] = cycle
	for i, list := range []any{[][]int{{1}, {2, 3}}, [][]int{{}, {1}}, []any{1, []int{2}}, []any{[]int{2}, 1}, cycle, 1, []string{"\x95\\"}, [][]string{{"\x95\\"}}} {
		_, err := pq.Array(list).Value()
		assert.Error(t, err, i)
	}
}

func TestArraysGiveTheElementsThatWereAskedFor(t *testing.T) {
	db := open(t, pgtest.DSN(t)+" extra_float_digits=0 client_encoding=LATIN1")
	assert.Equal(t, pq.Float64Array{1.0 / 3}, ask[pq.Float64Array](t, db, "SELECT ARRAY[1 / 3.0]"))
	assert.Equal(t, pq.Float32Array{math.Pi}, ask[pq.Float32Array](t, db, "SELECT ARRAY[pi()]"))
	assert.Equal(t, pq.Int32Array{1, 2}, ask[pq.Int32Array](t, db, "SELECT '1 2'::int2vector::int4[]"))
	assert.Equal(t, pq.StringArray{"Ren\xe9"}, ask[pq.StringArray](t, db, "SELECT $1::text[]", pq.StringArray{"Ren\xe9"}))
}

type colon string

func (colon) ArrayDelimiter() string { return ":" }

func TestPlainSliceKeepsItsElementsDelimiter(t *testing.T) {
	assert.Equal(t, `{"a":"b"}`, ask[string](t, open(t, pgtest.DSN(t)), `SELECT $1::text`, []colon{"a", "b"}))
}

func TestHstoreRoundTrips(t *testing.T) {
	db := open(t, pgtest.Database(t, ""))
	run(t, db, `CREATE EXTENSION hstore`)
	for _, m := range []map[string]sql.NullString{nil, {}, {"NULL": {String: "NULL", Valid: true}, `"\=>, é`: {}, "": {Valid: true}}} {
		assert.Equal(t, m, ask[hstore.Hstore](t, db, `SELECT $1::hstore`, hstore.Hstore{Map: m}).Map)
	}
	for _, bad := range []any{1, `"a"`, `"a"=>"b`, `NULL=>"b"`, `{"a": 1}`, "\"a\"=>\"\x95\\n\""} {
		assert.Error(t, new(hstore.Hstore).Scan(bad), bad)
	}
}

func FuzzWhatIsScannedSurvivesBeingWritten(f *testing.F) {
	f.Add(`{a,"b\"",NULL}`)
	f.Add(`"a"=>NULL, "\\"=>""`)
	f.Fuzz(func(t *testing.T, text string) {
		var list, listAgain []sql.NullString
		if pq.Array(&list).Scan(text) == nil {
			value, err := pq.Array(list).Value()
			require.NoError(t, err)
			require.NoError(t, pq.Array(&listAgain).Scan(value))
			require.Equal(t, list, listAgain)
		}
		var h, again hstore.Hstore
		if h.Scan(text) == nil {
			value, err := h.Value()
			require.NoError(t, err)
			require.NoError(t, again.Scan(value))
			require.Equal(t, h, again)
		}
	})
}
