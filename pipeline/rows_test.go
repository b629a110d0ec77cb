package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

func TestBatchResultsAreCollected(t *testing.T) {
	t.Parallel()
	type square struct{ N, Square int }
	var b pipeline.Batch
	b.Add("SELECT n, n * n AS square FROM generate_series(1, $1::int) n", 3)
	b.Add("SELECT 'x' AS a")
	b.Add("SELECT 1 WHERE false")
	b.Add("SELECT 1 AS n")
	var got []any
	require.NoError(t, b.Query(t.Context(), open(t, pgtest.DSN(t)), func(i int, r *pipeline.Result) error {
		var v any
		var err error
		switch i {
		case 0:
			v, err = conn.Collect[square](r.Rows())
		case 1:
			v, err = conn.One[conn.Map](r.Rows())
		case 2:
			_, v = conn.One[int](r.Rows())
		case 3:
			_, refusal := conn.One[square](conn.Strict(r.Rows()))
			assert.ErrorContains(t, refusal, "no column fills Square")
		}
		got = append(got, v)
		return err
	}))
	assert.Equal(t, []any{[]square{{1, 1}, {2, 4}, {3, 9}}, conn.Map{"a": "x"}, conn.ErrNoRows, nil}, got)
}

func TestRowsOfAPipelineEndWithTheirResult(t *testing.T) {
	t.Parallel()
	p := start(t.Context(), t, open(t, pgtest.DSN(t)))
	const series = "SELECT 6 / (4 - n) FROM generate_series(1, $1::int) n"
	queued(t, p.Query(series, 3), p.Query(series, 3), p.Query(series, 4), p.Query(series, 1), p.Sync())

	require.True(t, p.Next())
	for n, err := range conn.All[int](p.Result().Rows()) {
		require.NoError(t, err)
		assert.Equal(t, 2, n)
		break
	}
	tag, err := p.Result().Finish()
	require.NoError(t, err)
	assert.EqualValues(t, 3, tag.RowsAffected())

	require.True(t, p.Next())
	left, err := p.Result().Rows()
	require.NoError(t, err)
	require.True(t, left.Next())
	require.True(t, p.Next())
	assert.ErrorContains(t, left.Scan(new(int)), "before the next result")
	assert.False(t, left.Next(), "it must not take the next result's rows")
	assert.ErrorContains(t, left.Close(), "before the next result")

	_, err = conn.Collect[int](p.Result().Rows())
	requireState(t, err, "22012")

	require.True(t, p.Next())
	skipped, err := p.Result().Rows()
	require.ErrorIs(t, err, pipeline.ErrAborted)
	assert.False(t, skipped.Next())
	assert.ErrorIs(t, skipped.Err(), pipeline.ErrAborted)
}
