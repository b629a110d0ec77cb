package conn_test

import (
	"context"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// countUp requires that rows go on from next to last, and then end.
func countUp(t *testing.T, rows *conn.Rows, next, last int) {
	t.Helper()
	for n := 0; rows.Next(); next++ {
		if err := rows.Scan(&n, nil); err != nil || n != next {
			t.Fatalf("row %d reads %d, %v", next, n, err)
		}
	}
	require.Equal(t, last+1, next, "%v", rows.Err())
}

const wideSeries = "SELECT generate_series(1, $1::int), repeat('x', 1000)"

func TestResultsNestToAnyDepth(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		var walk func(path string) []string
		walk = func(path string) (leaves []string) {
			if len(path) == 6 {
				return []string{path}
			}
			rows, err := c.Query(t.Context(), "SELECT $1 || n FROM generate_series(0, 1) n", path)
			require.NoError(t, err)
			for rows.Next() {
				raw := rows.RawValues()[0]
				leaves = append(leaves, walk(string(raw))...)
				require.Equal(t, path, string(raw[:len(path)]), "borrowed bytes outlive a nested statement")
			}
			require.NoError(t, rows.Err())
			return leaves
		}
		leaves := walk("")
		assert.Len(t, leaves, 64)
		assert.IsIncreasing(t, leaves)
	})
}

func TestSpooledResultKeepsItsSetsAndItsError(t *testing.T) {
	c := open(t, pgtest.DSN(t)+" spool_memory=4kB")
	rows, err := c.Query(t.Context(), "SELECT generate_series(1, 3000), ''; SELECT n, 1/(2001-n) FROM generate_series(1, 3000) n")
	require.NoError(t, err)
	requireUsable(t, c)
	countUp(t, rows, 1, 3000)
	require.True(t, rows.NextResultSet())
	countUp(t, rows, 1, 2000)
	requireState(t, rows.Err(), "22012")

	rows, err = c.Query(t.Context(), "SELECT 1/(9-n) FROM generate_series(1, 9) n")
	require.NoError(t, err)
	requireUsable(t, c)
	requireState(t, rows.Close(), "22012")
}

func TestLargeSpoolGoesToAPrivateFile(t *testing.T) {
	dir := t.TempDir()
	c := open(t, pgtest.DSN(t))
	t.Setenv("TMPDIR", dir)
	rows, err := c.Query(t.Context(), wideSeries, 60_000)
	require.NoError(t, err)
	requireUsable(t, c)

	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	assert.Less(t, stats.HeapAlloc, uint64(24<<20), "60 MB are set aside")
	visible, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, visible)
	countUp(t, rows, 1, 60_000)
	require.NoError(t, rows.Err())
}

func TestSpoolLimitFailsOnlyTheNewStatement(t *testing.T) {
	c := open(t, pgtest.DSN(t)+" spool_memory=16kB spool_limit=100kB")
	rows, err := c.Query(t.Context(), wideSeries, 1000)
	require.NoError(t, err)
	for range 2 {
		_, err = c.Exec(t.Context(), "SELECT 1")
		require.ErrorContains(t, err, "spool_limit")
		assert.True(t, conn.SafeToRetry(err))
	}
	countUp(t, rows, 1, 1000)
	require.NoError(t, rows.Err())
	requireUsable(t, c)
}

func TestLoneResultIsNeverSpooled(t *testing.T) {
	c := open(t, pgtest.DSN(t)+" spool_memory=1 spool_limit=1")
	rows, err := c.Query(t.Context(), wideSeries, 1000)
	require.NoError(t, err)
	countUp(t, rows, 1, 1000)
	require.NoError(t, rows.Err())
}

func TestUnwritableSpoolIsAnErrorNotAGap(t *testing.T) {
	c := open(t, pgtest.DSN(t)+" spool_memory=16kB")
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	rows, err := c.Query(t.Context(), wideSeries, 1000)
	require.NoError(t, err)
	_, nestedErr := c.Exec(t.Context(), "SELECT 1")
	got := 0
	for n := 0; rows.Next(); got++ {
		require.NoError(t, rows.Scan(&n, nil))
		require.Equal(t, got+1, n)
	}
	if got == 1000 {
		require.ErrorContains(t, nestedErr, "missing")
	} else {
		require.ErrorContains(t, rows.Err(), "missing")
	}
	requireUsable(t, c)
}

func TestNestedDeadlineSparesTheOuterResult(t *testing.T) {
	c, locker := open(t, pgtest.DSN(t)), open(t, pgtest.DSN(t))
	run(t, locker, "SELECT pg_advisory_lock(61)")
	rows, err := c.Query(t.Context(), `SELECT n, CASE WHEN n = 500 THEN pg_advisory_xact_lock(61)::text ELSE $1 END
		FROM generate_series(1, 1000) n`, strings.Repeat("x", 1000))
	require.NoError(t, err)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = c.Exec(brief, "SELECT 1")
	require.ErrorIs(t, err, context.DeadlineExceeded)

	run(t, locker, "SELECT pg_advisory_unlock(61)")
	countUp(t, rows, 1, 1000)
	require.NoError(t, rows.Err())
}

// The notice ends the nested call's context just as the last of the outer result is set aside.
func TestNestedCancelAtTheLastMomentSparesTheOuterResult(t *testing.T) {
	config, err := conn.ParseConfig(pgtest.Schema(t))
	require.NoError(t, err)
	var cancel context.CancelFunc
	config.OnNotice = func(*conn.Notice) { cancel() }
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer c.Close()
	_, err = c.Exec(t.Context(), `CREATE FUNCTION last(n int) RETURNS int LANGUAGE plpgsql AS
		$$BEGIN IF n = 3 THEN RAISE NOTICE 'last'; END IF; RETURN n; END$$`)
	require.NoError(t, err)

	for range 500 {
		var ctx context.Context
		ctx, cancel = context.WithCancel(t.Context())
		rows, err := c.Query(t.Context(), "SELECT last(n), NULL FROM generate_series(1, 3) n")
		require.NoError(t, err)
		_, err = c.Exec(ctx, "SELECT 1")
		require.ErrorIs(t, err, context.Canceled)
		countUp(t, rows, 1, 3)
		cancel()
	}
}
