package pqwire_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/types"
)

// An ownInt is an Encoder that knows the binary forms of int4, int8 and float4.
type ownInt int64

func (n ownInt) NarrowedBy(oid types.OID) bool { return oid == types.Float4OID }

func (n ownInt) EncodeParam(dst []byte, oid types.OID) ([]byte, types.Format, bool, error) {
	switch {
	case oid == 0:
		return strconv.AppendInt(dst, int64(n), 10), types.Text, false, nil
	case oid == types.Float4OID:
		return strconv.AppendFloat(dst, float64(float32(n)), 'f', -1, 32), types.Text, false, nil
	case oid == types.Int8OID:
		return binary.BigEndian.AppendUint64(dst, uint64(n)), types.Binary, false, nil
	case oid == types.Int4OID && n == ownInt(int32(n)):
		return binary.BigEndian.AppendUint32(dst, uint32(n)), types.Binary, false, nil
	}
	return nil, 0, false, fmt.Errorf("ownInt does not fit %s", types.Name(oid))
}

var integersInBinary types.ResultFormatFunc = func(oid types.OID) types.Format {
	if oid == types.Int4OID || oid == types.Int8OID {
		return types.Binary
	}
	return types.Text
}

func TestCallerChoosesParameterTypes(t *testing.T) {
	onNativeRoutes(t, func(t *testing.T, do route, _ *conn.Conn) {
		for range 3 {
			for want, arg := range map[string]any{
				"7":          7,
				"bigint 7":   types.Typed{OID: types.Int8OID, Arg: 7},
				"integer 1":  types.Typed{OID: types.Int4OID, Arg: new(counter)},
				"bigint 8":   types.Typed{OID: types.Int8OID, Arg: ownInt(8)},
				"smallint 9": types.Typed{OID: types.Int2OID, Arg: types.RawBinary{0, 9}},
				"jsonb [1]":  types.Typed{OID: types.JSONBOID, Arg: []int{1}},
				"date ":      types.Typed{OID: types.DateOID, Arg: types.RawBinary(nil)},
			} {
				var got string
				require.NoError(t, do(&got, "SELECT concat(pg_typeof(v), ' ', v) FROM (SELECT $1 AS v) t", arg), want)
				assert.Equal(t, want, strings.TrimPrefix(got, "text "))
			}
			var got int
			require.NoError(t, do(&got, "SELECT $1::int4", types.RawBinary{0, 0, 1, 2}))
			assert.Equal(t, 258, got)
		}
		assert.ErrorContains(t, do(nil, "SELECT $1::int[]", []any{types.Typed{Arg: 1}}), "only be a whole argument")
	})
}

func TestAnEncoderFollowsItsColumn(t *testing.T) {
	onNativeRoutes(t, func(t *testing.T, do route, other *conn.Conn) {
		execNative(t, other, "CREATE DOMAIN d AS int4; CREATE TABLE t (i d, f float4)")
		const insert = "INSERT INTO t VALUES ($1, $2)"
		for range 3 {
			require.NoError(t, do(nil, insert, ownInt(1), ownInt(1)))
		}
		assert.ErrorContains(t, do(nil, insert, ownInt(1<<40), nil), "argument $1: ownInt does not fit int4")
		execNative(t, other, "ALTER TABLE t ALTER f TYPE int8")
		require.NoError(t, do(nil, insert, ownInt(2), ownInt(1<<24+1)))
		execNative(t, other, "ALTER TABLE t ALTER i TYPE int8")
		require.NoError(t, do(nil, insert, ownInt(1<<40), nil))
		assert.Equal(t, "1099511627776 16777217", textOf(t, other, "SELECT max(i) || ' ' || max(f) FROM t"))
	})
}

// rawRow returns the first row, each value behind its format.
func rawRow(rows interface {
	Next() bool
	Columns() []conn.Column
	RawValues() [][]byte
}) (row string) {
	if rows.Next() {
		for i, column := range rows.Columns() {
			row += fmt.Sprintf("%d:%x ", column.Format, rows.RawValues()[i])
		}
	}
	return row
}

func queryRaw(t *testing.T, c *conn.Conn, query string, args ...any) string {
	t.Helper()
	rows, err := c.Query(t.Context(), query, args...)
	require.NoError(t, err)
	defer rows.Close()
	return rawRow(rows)
}

func TestCallerChoosesResultFormats(t *testing.T) {
	t.Parallel()
	const query = "SELECT $1::int4, true"
	choices := []struct {
		formats any
		want    string
	}{
		{types.ResultFormats{}, "0:37 0:74 "},
		{types.ResultFormats{types.Binary}, "1:00000007 1:01 "},
		{types.ResultFormats{types.Text, types.Binary}, "0:37 1:01 "},
		{integersInBinary, "1:00000007 0:74 "},
	}
	dsn, _ := quickSchema(t)
	for _, settings := range []string{"", "statement_mode=oneshot", "statement_cache_size=0", "stale_guard=off"} {
		c := connectNative(t, dsn+" "+settings)
		for range 3 {
			var b pipeline.Batch
			for _, choice := range choices {
				assert.Equal(t, choice.want, queryRaw(t, c, query, 7, choice.formats), settings)
				b.Add(query, 7, choice.formats)
				b.Add(query, 7, choice.formats)
			}
			require.NoError(t, b.Query(t.Context(), c, func(i int, r *pipeline.Result) error {
				assert.Equal(t, choices[i/2].want, rawRow(r), settings)
				return nil
			}))
		}
		execNative(t, c, "BEGIN")
		for _, choice := range choices {
			portal, err := c.OpenPortal(t.Context(), query, 7, choice.formats)
			require.NoError(t, err)
			rows, err := portal.Fetch(t.Context(), 1)
			require.NoError(t, err)
			assert.Equal(t, choice.want, rawRow(rows), settings)
			require.NoError(t, rows.Close())
		}
		for want, args := range map[string][]any{
			"has 3 formats, but the result has 2 columns": {7, types.ResultFormats{0, 1, 0}},
			"gives column 1 the format 2":                 {7, types.ResultFormats{2}},
			"after the last argument":                     {types.ResultFormats{1}, types.ResultFormats{1}},
			"is nil":                                      {7, types.ResultFormatFunc(nil)},
		} {
			assert.ErrorContains(t, errOf(c.Exec(t.Context(), query, args...)), want)
		}
		assert.Equal(t, conn.TxOpen, c.TxStatus())
	}
}

func TestARowCanBeReadRaw(t *testing.T) {
	t.Parallel()
	_, c := quickSchema(t)
	for range 4 {
		row := c.QueryRow(t.Context(), "SELECT 7 AS n, NULL", integersInBinary)
		assert.Equal(t, io.EOF, row.ScanRaw(func(columns []conn.Column, values [][]byte) error {
			assert.Equal(t, [][]byte{{0, 0, 0, 7}, nil}, values)
			assert.Equal(t, "n", columns[0].Name)
			columns[0].Name = "the caller's own"
			return io.EOF
		}))
		assert.ErrorContains(t, row.ScanRaw(nil), "scanned already")
	}
	assert.Equal(t, conn.ErrNoRows, c.QueryRow(t.Context(), "SELECT 1 WHERE false").ScanRaw(nil))
}

func TestChosenFormatsFollowTheColumns(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"auto", "oneshot"} {
		dsn, other := quickSchema(t)
		c := connectNative(t, dsn+" statement_mode="+mode)
		execNative(t, other, "CREATE TABLE t AS SELECT 1 AS a")
		for _, step := range [][2]string{
			{"SELECT", "1:00000001 "},
			{"ALTER TABLE t ADD b int8 DEFAULT 2", "1:00000001 1:0000000000000002 "},
			{"ALTER TABLE t ADD c bool DEFAULT true", "1:00000001 1:0000000000000002 0:74 "},
		} {
			execNative(t, other, step[0])
			for range 3 {
				assert.Equal(t, step[1], queryRaw(t, c, "SELECT * FROM t", integersInBinary), mode)
			}
		}
		execNative(t, c, "BEGIN; DECLARE c CURSOR FOR SELECT 1, 2")
		assert.Equal(t, "1:00000001 1:00000002 ", queryRaw(t, c, "FETCH c", integersInBinary))
		execNative(t, c, "CLOSE c; DECLARE c CURSOR FOR SELECT true, 1, 2")
		assert.Equal(t, "0:74 1:00000001 1:00000002 ", queryRaw(t, c, "FETCH c", integersInBinary))
	}
}

func TestEncodersAndFormatsCostNoRoundTripOnLaterRuns(t *testing.T) {
	t.Parallel()
	for name, dsn := range map[string]string{"direct": pgtest.DSN(t), "pooler": pgtest.PgBouncer(t, cluster.PgBouncerOptions{})} {
		config, err := conn.ParseConfig(dsn)
		require.NoError(t, err)
		proxy := netfault.Start(t, fmt.Sprint(config.Hosts[0].Name, ":", config.Hosts[0].Port))
		c := connectNative(t, proxy.DSN(dsn))
		var b pipeline.Batch
		for range 3 {
			b.Add("SELECT $1::int8, 'a'", ownInt(1), integersInBinary)
			b.Add("SELECT $1::int4, 'b'", ownInt(1), integersInBinary)
		}
		for run := range 5 {
			proxy.ResetStats()
			assert.Equal(t, "1:00000007 0:74 ", queryRaw(t, c, "SELECT $1::int4, true", ownInt(7), integersInBinary))
			require.NoError(t, errOf(b.Exec(t.Context(), c)))
			if run >= 2 { // the second finds out whether there is a pooler
				assert.Equal(t, 2, proxy.Stats().RoundTrips, name)
			}
		}
	}
}

func TestCallerChoosesAStatementsName(t *testing.T) {
	t.Parallel()
	dsn, other := quickSchema(t)
	c, ctx := connectNative(t, dsn), t.Context()
	execNative(t, other, "CREATE TABLE t AS SELECT 1 AS a")
	const names = "SELECT coalesce(string_agg(name || parameter_types::text, ' '), '') FROM pg_prepared_statements WHERE statement LIKE 'SELECT a%'"
	options := conn.PrepareOptions{Name: "by a", ParamTypes: []types.OID{types.Int8OID}}
	stmt, err := c.PrepareWith(ctx, "SELECT a FROM t WHERE a = $1 AND $2", options)
	require.NoError(t, err)
	assert.Equal(t, []types.OID{types.Int8OID, types.BoolOID}, stmt.Description().Params)
	assert.Equal(t, "1", textOf(t, c, `EXECUTE "by a" (1, true)`))
	assert.ErrorContains(t, errOf(c.PrepareWith(ctx, "SELECT 2", options)), "an open statement has the name")
	execNative(t, c, "PREPARE taken AS SELECT 3")
	assert.ErrorContains(t, errOf(c.PrepareWith(ctx, "SELECT 2", conn.PrepareOptions{Name: "taken"})), "already exists")
	assert.ErrorContains(t, errOf(c.PrepareWith(ctx, "SELECT 2", conn.PrepareOptions{Name: strings.Repeat("n", 64)})), "shorten it")

	for _, spoil := range []func(){
		func() {},
		func() { execNative(t, other, "ALTER TABLE t ALTER a TYPE numeric") },
		func() { execNative(t, c, "CREATE TABLE u ()") },
		func() { execNative(t, c, "DEALLOCATE ALL") },
	} {
		spoil()
		for range 2 {
			var got int
			require.NoError(t, stmt.QueryRow(ctx, 1, true).Scan(&got))
			assert.Equal(t, 1, got)
		}
		assert.Equal(t, "by a{bigint,boolean}", textOf(t, c, names))
	}
	require.NoError(t, stmt.Close())
	assert.Empty(t, textOf(t, c, names))
	stmt, err = c.PrepareWith(ctx, "SHOW TimeZone", conn.PrepareOptions{Name: options.Name})
	require.NoError(t, err)
	assert.Equal(t, "UTC", textOf(t, c, `EXECUTE "by a"`))
	require.NoError(t, stmt.Close())
	require.NoError(t, errOf(c.PrepareWith(ctx, "SELECT 3", conn.PrepareOptions{Name: options.Name})))
}

func TestDescribeCursor(t *testing.T) {
	t.Parallel()
	_, c := quickSchema(t)
	execNative(t, c, "DECLARE Kept CURSOR WITH HOLD FOR SELECT 5::int2 AS n, 'x' AS s")
	columns, err := c.DescribeCursor(t.Context(), "kept")
	require.NoError(t, err)
	require.Len(t, columns, 2)
	assert.Equal(t, []any{"n", types.Int2OID, "s"}, []any{columns[0].Name, columns[0].TypeOID, columns[1].Name})
	for name, want := range map[string]string{"gone": "34000", "": "name is empty", "a\x00": "zero"} {
		assert.ErrorContains(t, errOf(c.DescribeCursor(t.Context(), name)), want)
	}
	assert.Equal(t, "0:35 0:78 ", queryRaw(t, c, "FETCH kept"))
}
