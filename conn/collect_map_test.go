package conn_test

import (
	"database/sql"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/types"
)

func TestAMapHasNaturalValuesOnEveryRun(t *testing.T) {
	t.Parallel()
	c := open(t, pgtest.DSN(t))
	run(t, c, "CREATE TYPE pg_temp.mood AS ENUM ('ok')")
	price, err := types.ParseNumeric("1.50")
	require.NoError(t, err)
	day := time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
	const id = "00000000-0000-0000-0000-000000000001"
	for range enoughRuns {
		rows, err := conn.Collect[conn.Map](c.Query(t.Context(), `SELECT i::int2 AS n, NULL::int AS none, 0.1::float4 AS f, true AS b, 'x'::name AS s,
			'\x00'::bytea AS raw, 1.50 AS price, date '2024-02-29' AS day, timestamptz '2024-02-29Z' AS at, date 'infinity' AS never,
			interval '1 mon' AS span, time '01:00' AS clock, '`+id+`'::uuid AS id, 'ok'::pg_temp.mood AS mood,
			'{"a": [1, null]}'::jsonb AS doc, '12345678901234567890'::json AS big, 'null'::json AS blank,
			'{{1,NULL},{3,4}}'::int[] AS grid, '{}'::text[] AS empty, ARRAY['`+id+`'::uuid] AS ids, ARRAY['[1]'::jsonb] AS docs,
			int4range(1, 3) AS range, row(1, 'a') AS pair
			FROM generate_series(1, 2) i`))
		require.NoError(t, err)
		require.Len(t, rows, 2)
		assert.Equal(t, int64(2), rows[1]["n"])
		assert.Equal(t, conn.Map{
			"n": int64(1), "none": nil, "f": 0.1, "b": true, "s": "x", "raw": []byte{0}, "price": price, "day": day, "at": day,
			"never": types.Timestamp{Infinity: 1}, "span": types.Interval{Months: 1}, "clock": types.TimeOfDay(time.Hour), "id": id, "mood": "ok",
			"doc": map[string]any{"a": []any{1.0, nil}}, "big": json.Number("12345678901234567890"), "blank": nil,
			"grid": []any{[]any{int64(1), nil}, []any{int64(3), int64(4)}}, "empty": []any{}, "ids": []any{id}, "docs": []any{[]any{1.0}},
			"range": "[1,3)", "pair": "(1,a)",
		}, rows[0])
	}
}

func TestAMapIsARowAndAPlainMapIsAValue(t *testing.T) {
	t.Parallel()
	c := open(t, pgtest.DSN(t))
	const document = `SELECT '{"a": 1}'::json AS doc`
	row, err := conn.One[conn.Map](c.Query(t.Context(), document))
	require.NoError(t, err)
	plain, err := conn.One[map[string]any](c.Query(t.Context(), document))
	require.NoError(t, err)
	assert.Equal(t, conn.Map{"doc": plain}, row)

	_, err = conn.One[map[string]any](c.Query(t.Context(), "SELECT 1 AS a, 2 AS b"))
	assert.ErrorContains(t, err, "use conn.Map")
	_, err = conn.One[conn.Map](c.Query(t.Context(), "SELECT 1 AS a, 2 AS a"))
	assert.ErrorContains(t, err, `two columns named "a": give one an alias`)
	requireUsable(t, c)
}

func TestStrictRefusesAFieldWithoutAColumn(t *testing.T) {
	t.Parallel()
	c := open(t, pgtest.DSN(t))
	type Stamps struct {
		ID      int // hidden by the outer one
		Created int `db:"made"`
	}
	type Note struct{ sql.NullString }
	type item struct {
		ID int
		*Stamps
		Note  Note
		Cache int `db:"-"`
	}
	strict := func(query string) error {
		_, err := conn.Collect[item](conn.Strict(c.Query(t.Context(), query)))
		return err
	}
	require.NoError(t, strict("SELECT 1 AS id, 2 AS made, 'a' AS note"))
	require.NoError(t, strict("SELECT 1 AS id, row(1, 2) AS stamps, 'a' AS note"))
	require.NoError(t, strict("SELECT row(1, 2, 3, 'a')"))
	const partial = "SELECT 1 AS id WHERE false"
	assert.EqualError(t, strict(partial), "no column fills Created, Note of conn_test.item: select one, or tag the field `db:\"-\"`")
	_, err := conn.Collect[item](c.Query(t.Context(), partial))
	require.NoError(t, err, "only Strict asks for that")
	requireState(t, strict("SELECT 1/0"), "22012")
}

func TestNilRowsAreSafeToUse(t *testing.T) {
	var rows *conn.Rows
	assert.False(t, rows.Next() || rows.NextResultSet())
	assert.Empty(t, rows.Columns())
	assert.Nil(t, rows.RawValues())
	assert.Empty(t, rows.CommandTag())
	for _, err := range []error{rows.Scan(), rows.Err(), rows.Close()} {
		assert.ErrorContains(t, err, "look at the error that came with them")
	}
}
