package conn_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/types"
)

// enoughRuns takes a statement from its first run to one by its name.
const enoughRuns = 4

func TestArgumentsWithAFasterWayGiveTheSameOnEveryRun(t *testing.T) {
	type id int32
	long := strings.Repeat("é", 5000)
	const zeros = "00000000-0000-0000-0000-000000000000"
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, "CREATE DOMAIN few AS int4[] CHECK (cardinality(VALUE) < 3)")
		for i, test := range []struct {
			typeName string
			arg      any
			want     string // or the SQLSTATE
		}{
			{"int8[]", []id{1, -2}, "{1,-2}"},
			{"int8[]", []int{}, "{}"},
			{"int8[]", []int(nil), "null"},
			{"int2[]", []int{1 << 20}, "22003"},
			{"few", []int{1, 2}, "{1,2}"},
			{"few", []int{1, 2, 3}, "23514"},
			{"float4[]", []float64{0.1, math.Inf(-1)}, "{0.1,-Infinity}"},
			{"float4[]", []float64{1e39}, "22003"},
			{"text[]", []string{"NULL", `a"b`, ""}, `{"NULL","a\"b",""}`},
			{"text[]", []string{"a\x00"}, "22021"},
			{"text[]", []string{"\xc3", "\xa9"}, "22021"},
			{"uuid[]", []string{zeros, "{" + zeros + "}"}, "{" + zeros + "," + zeros + "}"},
			{"uuid[]", []string{"x"}, "22P02"},
			{"uuid", [16]byte{}, zeros},
			{"interval", -90 * time.Minute, "-01:30:00"},
			{"date[]", []time.Time{time.Date(2024, 1, 2, 23, 0, 0, 0, time.FixedZone("", -7200))}, "{2024-01-02}"},
			{"date[]", []time.Time{time.Date(-5000, 1, 2, 0, 0, 0, 0, time.UTC)}, "22008"},
			{"text", long, long},
			{"text", long + `\`, long + `\`},
			{"text", long + "\\\x00", "22021"},
			{"text", []byte(long + "\xff"), "22021"},
			{"jsonb", json.RawMessage(`"` + long + `\n"`), `"` + long + `\n"`},
			{"jsonb", long + `\`, "22P02"},
			{"bytea", bytes.Repeat([]byte{0, '\\'}, 5000), `\x` + strings.Repeat("005c", 5000)},
			{"bytea", long, `\x` + strings.Repeat("c3a9", 5000)},
		} {
			sql := fmt.Sprintf("SELECT coalesce($2::%s::text, 'null') WHERE $1 = %d AND $3 = 'after'", test.typeName, i)
			for n := range enoughRuns {
				var got string
				var refusal interface{ SQLState() string }
				if err := c.QueryRow(t.Context(), sql, i, test.arg, "after").Scan(&got); err != nil {
					require.ErrorAs(t, err, &refusal)
					got = refusal.SQLState()
				}
				assert.Equal(t, test.want, got, "case %d, run %d", i, n)
			}
		}
	})
}

func TestSliceIsSentInBinaryFromItsFirstRun(t *testing.T) {
	c, proxy := openWatched(t, pgtest.DSN(t))
	for range enoughRuns {
		proxy.Record()
		run(t, c, "SELECT $1::int8[]", []int64{0x6162636465666768})
		toServer, _ := proxy.Recorded()
		assert.Contains(t, string(toServer), "abcdefgh")
	}
}

// pairCodec converts a [2]int32 to and from a composite of two int4s.
type pairCodec struct{ encoded, decoded atomic.Int32 } // in binary

func (*pairCodec) Encode(dst []byte, v any) ([]byte, error) {
	if pair, ok := v.([2]int32); ok {
		return fmt.Appendf(dst, "(%d,%d)", pair[0], pair[1]), nil
	}
	return nil, errors.ErrUnsupported
}

func (*pairCodec) Decode(text []byte, dest any) error {
	if pair, ok := dest.(*[2]int32); ok {
		_, err := fmt.Sscanf(string(text), "(%d,%d)", &pair[0], &pair[1])
		return err
	}
	return errors.ErrUnsupported
}

func (p *pairCodec) EncodeBinary(dst []byte, v any) ([]byte, error) {
	if pair, ok := v.([2]int32); ok {
		p.encoded.Add(1)
		return binary.Append(dst, binary.BigEndian, []int32{2, int32(types.Int4OID), 4, pair[0], int32(types.Int4OID), 4, pair[1]})
	}
	return nil, errors.ErrUnsupported
}

func binaryPair(src []byte) [2]int32 {
	return [2]int32{int32(binary.BigEndian.Uint32(src[12:])), int32(binary.BigEndian.Uint32(src[24:]))}
}

func (p *pairCodec) DecodeBinary(src []byte, dest any) error {
	if pair, ok := dest.(*[2]int32); ok {
		p.decoded.Add(1)
		*pair = binaryPair(src)
		return nil
	}
	return errors.ErrUnsupported
}

func (p *pairCodec) BinaryToText(dst, src []byte) ([]byte, error) {
	return p.Encode(dst, binaryPair(src))
}

func TestBinaryCodecServesArgumentsResultsAndCopy(t *testing.T) {
	config, err := conn.ParseConfig(pgtest.Schema(t))
	require.NoError(t, err)
	config.Types = new(types.Registry)
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer c.Close()
	run(t, c, "CREATE TYPE pair AS (a int4, b int4)")
	run(t, c, "CREATE TABLE pairs (p pair)")
	codec, want := new(pairCodec), [2]int32{1, -2}
	require.NoError(t, config.Types.Register(value[types.OID](t, c, "SELECT 'pair'::regtype::oid"), codec))

	for _, arg := range []any{want, &want, "(1,-2)", types.Composite{1, -2}} {
		for range enoughRuns {
			var pair [2]int32
			var pointer *[2]int32
			var text string
			var a, b int32
			require.NoError(t, c.QueryRow(t.Context(), "SELECT $1::pair, $1, $1, $1", arg).Scan(&pair, &pointer, &text, types.Composite{&a, &b}))
			assert.Equal(t, []any{want, &want, "(1,-2)", want}, []any{pair, pointer, text, [2]int32{a, b}})
		}
	}
	assert.Positive(t, codec.encoded.Swap(0))
	assert.Positive(t, codec.decoded.Swap(0))

	w, err := pgcopy.NewWriter(t.Context(), c, pgcopy.Table{Name: "pairs"})
	require.NoError(t, err)
	require.NoError(t, errors.Join(w.Write(want), w.Write(nil), w.Write("(1,-2)")))
	_, err = w.Close()
	require.NoError(t, err)
	r, err := pgcopy.NewReader(t.Context(), c, "SELECT p FROM pairs")
	require.NoError(t, err)
	var got []*[2]int32
	for r.Next() {
		got = append(got, nil)
		require.NoError(t, r.Scan(&got[len(got)-1]))
	}
	require.NoError(t, r.Close())
	assert.Equal(t, []*[2]int32{&want, nil, &want}, got)
	assert.Positive(t, codec.encoded.Load())
	assert.Positive(t, codec.decoded.Load())
}

func TestOneStructTakesManySetsOfColumns(t *testing.T) {
	type pair struct{ AB, CD int }
	c := open(t, pgtest.DSN(t))
	for n := range 100 {
		names := []string{"a" + strings.Repeat("_", n%50) + "b", "cd"}
		want := []pair{{1, -1}, {2, -2}}
		if n%3 == 0 {
			names[0], names[1], want = names[1], names[0], []pair{{-1, 1}, {-2, 2}}
		}
		got, err := conn.Collect[pair](c.Query(t.Context(), "SELECT n "+names[0]+", -n "+names[1]+" FROM generate_series(1, 2) n"))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}
