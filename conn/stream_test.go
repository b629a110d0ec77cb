package conn_test

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/internal/testing/race"
)

func TestStreamingKeepsTheHeapSmall(t *testing.T) {
	count := int64(20_000_000)
	if race.Enabled || testing.Short() {
		count = 1_250_000 // still more bytes than the limit
	}
	c := open(t, pgtest.DSN(t))
	runtime.GC()
	runtime.GC() // the second empties the pools that earlier tests filled
	rows, err := c.Query(t.Context(), "SELECT generate_series(1, $1::int8)", count)
	require.NoError(t, err)
	var n, sum int64
	var peak uint64
	for rows.Next() {
		if err := rows.Scan(&n); err != nil {
			t.Fatal(err)
		}
		if sum += n; n%250_000 == 0 {
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapAlloc)
		}
	}
	require.NoError(t, rows.Err())
	assert.Equal(t, count*(count+1)/2, sum)
	assert.Less(t, peak, uint64(16<<20))
}

func TestScanningIntegersDoesNotAllocate(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	for range 3 { // in text, then in binary
		rows, err := c.Query(t.Context(), "SELECT n::int4, n::int8 * 1000 FROM generate_series(1, 30000) n")
		require.NoError(t, err)
		var a int32
		var b int64
		allocations := testing.AllocsPerRun(20000, func() {
			if !rows.Next() || rows.Scan(&a, &b) != nil || b != int64(a)*1000 {
				t.Fatal("wrong row")
			}
		})
		require.NoError(t, rows.Close())
		assert.Zero(t, allocations)
	}
}

func TestLookupAllocatesLittle(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	id, name := 1000, ""
	lookUp := func() {
		id++
		if err := c.QueryRow(ctx, "SELECT 'name' || $1::int", id).Scan(&name); err != nil {
			t.Fatal(err)
		}
	}
	lookUp()
	lookUp()
	limit := 4.0 // the argument, the string, and two to watch the context
	if race.Enabled {
		limit += 2 // the detector makes sync.Pool lose items
	}
	assert.LessOrEqual(t, testing.AllocsPerRun(200, lookUp), limit)
}

// A cursor or a row limit would keep the server from starting workers.
func TestStreamedQueryRunsInParallel(t *testing.T) {
	var plan strings.Builder
	c := openNoting(t, pgtest.Schema(t), &plan)
	run(t, c, `CREATE TABLE t AS SELECT generate_series(1, 50000) n; ANALYZE t;
		SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
		LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0; SET auto_explain.log_analyze = on;
		SET auto_explain.log_timing = off; SET auto_explain.log_level = notice`)
	for range 3 {
		plan.Reset()
		rows, err := c.Query(t.Context(), "SELECT n FROM t WHERE n > $1", 10)
		require.NoError(t, err)
		assert.Len(t, column[int](t, rows), 49990)
		assert.Regexp(t, `(?s)Gather.*Workers Launched: [1-9]`, plan.String())
	}
}
