package pipeline_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestSpoolLimitCountsOnlyUnreadResults(t *testing.T) {
	const lag, total = 50, 600 // results of 10 kB
	c := open(t, pgtest.DSN(t)+" spool_memory=64kB spool_limit=4MB")
	p := start(t.Context(), t, c)
	for i := range total {
		queued(t, p.Query("SELECT repeat('x', 10000) || $1::int", i), p.Sync())
		require.Equal(t, 1, value[int](t, c, "SELECT 1")) // this sets the result aside
		if i < lag {
			continue
		}
		require.True(t, p.Next())
		result := p.Result()
		require.True(t, result.Next())
		var text string
		require.NoError(t, result.Scan(&text))
		require.Equal(t, strconv.Itoa(i-lag), strings.TrimLeft(text, "x"))
		require.True(t, p.Next()) // the Sync
	}
	require.NoError(t, p.Close())
}
