package pipeline_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/internal/testing/race"
	"github.com/pqwire/pqwire/pipeline"
)

func batchOf(statements ...string) *pipeline.Batch {
	var b pipeline.Batch
	for _, sql := range statements {
		b.Add(sql)
	}
	return &b
}

func requireFailedAt(t *testing.T, err error, index int) {
	t.Helper()
	var e *pipeline.BatchError
	require.ErrorAs(t, err, &e)
	require.Equal(t, index, e.Index, "%v", err)
}

func TestABatchTakesOneRoundTripAndParsesEachTextOnce(t *testing.T) {
	for _, mode := range []string{"auto", "oneshot", "named"} {
		c, proxy := openWatched(t, pgtest.Schema(t)+" statement_mode="+mode)
		run(t, c, createTable)
		var b pipeline.Batch
		for i := range 100 {
			b.Add(insert, i)
		}
		b.Add("SELECT 0.5::float8")
		parses, trips := watch(proxy, func() {
			tags, err := b.Exec(t.Context(), c)
			require.NoError(t, err)
			require.Len(t, tags, b.Len())
			require.Equal(t, conn.CommandTag(inserted), tags[99])
		})
		require.Equal(t, 1, trips, mode)
		require.Equal(t, 2, parses, mode)
	}
}

func TestTextsThatTakeTurnsAreNotParsedEachTime(t *testing.T) {
	c, proxy := openWatched(t, pgtest.Schema(t))
	run(t, c, createTable)
	require.Empty(t, stored(t, c))
	var b pipeline.Batch
	for i := range 50 {
		b.Add(insert, i)
		b.Add("DELETE FROM t WHERE id < $1", i)
		b.Add("SELECT id FROM t")
	}
	parses, _ := watch(proxy, func() {
		require.NoError(t, b.Query(t.Context(), c, func(i int, r *pipeline.Result) error {
			for id := 0; r.Next(); {
				require.NoError(t, r.Scan(&id))
				require.Equal(t, i/3, id)
			}
			return nil
		}))
	})
	require.Equal(t, 5, parses)
	require.Equal(t, "49", stored(t, c))
}

func TestARememberedTypeAndAHeldBeginCostNoRoundTrip(t *testing.T) {
	c, proxy := openWatched(t, pgtest.Schema(t))
	run(t, c, "CREATE TABLE t (id interval)")
	var b pipeline.Batch
	b.Add(insert, time.Second)
	b.Add(insert, time.Minute)
	for _, want := range []int{2, 1} {
		tx, err := c.Begin(t.Context())
		require.NoError(t, err)
		_, trips := watch(proxy, func() { _, err = b.Exec(t.Context(), c) })
		require.NoError(t, err)
		require.Equal(t, want, trips)
		require.Equal(t, "00:00:01 00:01:00", stored(t, tx))
		require.NoError(t, tx.Rollback(t.Context()))
	}
	require.Empty(t, stored(t, c))
}

func TestABatchIsAtomic(t *testing.T) {
	inEachSetUp(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, "CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
		const first = "INSERT INTO t VALUES (1)"
		for _, culprit := range []string{
			"SELECT 1/0", "nonsense", "SELECT 1; SELECT 2", "VACUUM t", "DO $$BEGIN COMMIT; END$$", "COPY t FROM STDIN", "SELECT '\x00'",
			"COMMIT", "/* a /* b */ */ begin", "-- a\nSTART TRANSACTION", "END", "SAVEPOINT s", "PREPARE TRANSACTION 'x'",
		} {
			_, err := batchOf(first, culprit, "SELECT 1/0").Exec(t.Context(), c)
			requireFailedAt(t, err, 1)
			require.Empty(t, stored(t, c), culprit)
		}
		for _, last := range []string{"SELECT 1", "ANALYZE t"} {
			err := batchOf(first, first, last).Query(t.Context(), c, func(int, *pipeline.Result) error {
				return errors.New("a result of a failed batch was handed out")
			})
			requireState(t, err, "23505")
			require.NotErrorAs(t, err, new(*pipeline.BatchError))
		}

		var b pipeline.Batch
		for i := range 3000 { // more than one write
			b.Add(insert, i)
		}
		b.Add(insert, make(chan int))
		_, err := b.Exec(t.Context(), c)
		requireFailedAt(t, err, 3000)
		require.False(t, conn.SafeToRetry(err))

		b = *batchOf(first, "ANALYZE t")
		b.Add(insert, panicking{})
		require.Panics(t, func() { _, _ = b.Exec(t.Context(), c) })
		require.Empty(t, stored(t, c))

		_, err = batchOf(first, "ANALYZE t").Exec(t.Context(), c)
		require.NoError(t, err)
		require.Equal(t, "1", stored(t, c))
		require.Equal(t, conn.TxIdle, c.TxStatus())
	})
}

func TestACancelledBatchStoresNothing(t *testing.T) {
	c, dsn := openTable(t)
	observer := open(t, dsn)
	for _, sleep := range []string{"SELECT pg_sleep(600)", "DO $$BEGIN PERFORM pg_sleep(600); END$$"} {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() {
			_, err := batchOf("INSERT INTO t VALUES (1)", sleep).Exec(ctx, c)
			result <- err
		}()
		awaitSleep(t, observer, c)
		cancel()
		err := <-result
		require.ErrorIs(t, err, context.Canceled)
		requireFailedAt(t, err, 1)
		require.Empty(t, stored(t, c))
	}
}

func TestTheConnectionIsFreeWhileABatchIsRead(t *testing.T) {
	c, _ := openTable(t)
	stop := errors.New("enough")
	err := batchOf("INSERT INTO t VALUES (1), (2) RETURNING id", "SELECT 1").Query(t.Context(), c, func(_ int, r *pipeline.Result) error {
		require.True(t, r.Next())
		require.Equal(t, "1 2", stored(t, c))
		require.Equal(t, [][]byte{[]byte("1")}, r.RawValues())
		return stop
	})
	require.Equal(t, stop, err)
	tags, err := batchOf().Exec(t.Context(), c)
	require.NoError(t, err)
	require.Empty(t, tags)
}

func TestABatchDoesNotAllocatePerStatement(t *testing.T) {
	c, _ := openTable(t)
	var b pipeline.Batch
	for i := range 1000 {
		b.Add(insert, i)
	}
	allocations := testing.AllocsPerRun(1, func() {
		run(t, c, "TRUNCATE t")
		require.NoError(t, b.Query(t.Context(), c, func(int, *pipeline.Result) error { return nil }))
	})
	limit := 200.0
	if race.Enabled {
		limit = 1500 // the detector defeats an optimisation of append
	}
	require.Less(t, allocations, limit)
}
