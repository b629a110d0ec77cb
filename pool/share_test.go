package pool_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
)

// together starts the calls in order while the pool's only connection is taken,
// so that they share one write. The function that it returns waits for them.
func together(t *testing.T, p *pool.Pool, calls ...func()) (wait func()) {
	t.Helper()
	var wg sync.WaitGroup
	require.NoError(t, p.WithConn(t.Context(), func(*conn.Conn) error {
		for i, call := range calls {
			wg.Go(call)
			until(t, func() bool { return p.Waiting() == i+1 })
		}
		return nil
	}))
	return wg.Wait
}

func openShared(t *testing.T, dsn string) *pool.Pool {
	t.Helper()
	return open(t, dsn, pool.Config{MaxConns: 1, Share: true})
}

// holdLock takes an advisory lock that is this test's own. block is SQL that waits for it.
func holdLock(t *testing.T) (block string, awaitWaiter, unlock func()) {
	t.Helper()
	holder := connect(t, pgtest.DSN(t))
	key := holder.PID()
	run(t, holder, "SELECT pg_advisory_lock($1)", key)
	return fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", key), func() {
			until(t, func() bool {
				return value[bool](t, holder, "SELECT EXISTS (SELECT FROM pg_locks WHERE objid = $1 AND NOT granted)", key)
			})
		}, func() {
			run(t, holder, "SELECT pg_advisory_unlock($1)", key)
		}
}

func TestSharedStatementsTakeOneRoundTripAndKeepTheirOwnErrors(t *testing.T) {
	for _, mode := range []string{"auto", "oneshot", "named"} {
		proxy := netfault.Start(t, pgtest.Server(t).Addr)
		p := openShared(t, proxy.DSN(pgtest.Schema(t))+" statement_mode="+mode)
		run(t, p, "CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
		ctx := t.Context()
		const insert = "INSERT INTO t VALUES ($1) RETURNING n"
		for round := range 3 {
			n := round * 10
			proxy.ResetStats()
			together(t, p,
				func() {
					tag, err := p.Exec(ctx, insert, n)
					assert.NoError(t, err)
					assert.EqualValues(t, 1, tag.RowsAffected())
				},
				func() { assert.ErrorContains(t, p.QueryRow(ctx, insert, n).Scan(new(int)), "23505") },
				func() {
					_, err := conn.Collect[int](p.Query(ctx, insert, n))
					assert.ErrorContains(t, err, "23505")
				},
				func() { assert.ErrorIs(t, p.QueryRow(ctx, "SELECT 1 WHERE false").Scan(new(int)), conn.ErrNoRows) },
				func() {
					got, err := conn.Collect[int](p.Query(ctx, insert, n+1))
					assert.NoError(t, err)
					assert.Equal(t, []int{n + 1}, got)
				},
			)()
			if round > 0 {
				assert.Equal(t, 1, proxy.Stats().RoundTrips)
			}
		}
		until(t, func() bool { return p.Stats().Shared == 15 })
		assert.Equal(t, "{0,1,10,11,20,21}", value[string](t, p, "SELECT array_agg(n ORDER BY n)::text FROM t"))
	}
}

type panicky struct{}

func (panicky) Value() (driver.Value, error) { panic("bug") }

// once gives its bytes only the first time, as a Valuer that drains a reader does.
type once struct{ data []byte }

func (o *once) Value() (driver.Value, error) {
	data := o.data
	o.data = []byte{}
	return data, nil
}

func TestWhatCannotBeSharedRunsAlone(t *testing.T) {
	dsn := pgtest.Schema(t)
	p := openShared(t, dsn)
	run(t, p, "CREATE TABLE t AS SELECT 7 AS v")
	for range 3 {
		run(t, p, "SELECT v FROM t")
	}
	run(t, connect(t, dsn), "ALTER TABLE t ALTER v TYPE text")
	ctx := t.Context()
	together(t, p,
		func() { assert.Equal(t, "7", value[string](t, p, "SELECT v FROM t")) },
		func() { assert.Equal(t, 2, value[int](t, p, "SELECT cardinality($1::int[])", []int{1, 2})) },
		func() { assert.Equal(t, 1, value[int](t, p, "SELECT length($1::bytea)", &once{[]byte{0}})) },
		func() { assert.Panics(t, func() { p.QueryRow(ctx, "SELECT $1::int", sql.Null[panicky]{Valid: true}) }) },
		func() { assert.ErrorContains(t, p.QueryRow(ctx, "SELECT $1::int").Scan(new(int)), "arguments") },
		func() { assert.ErrorContains(t, p.QueryRow(ctx, "SELECT $1::int, '\x00'", 1).Scan(), "zero byte") },
		func() { assert.Equal(t, 1, value[int](t, p, "SELECT 1")) },
	)()
}

func TestSessionStateIsNeverShared(t *testing.T) {
	p := openShared(t, pgtest.DSN(t))
	require.NoError(t, p.WithConn(t.Context(), func(*conn.Conn) error {
		for _, sql := range []string{
			"SET x.y = 1", "BEGIN", "LISTEN a", "SELECT 1; SELECT 2", "SELECT set_config('x.y', '1', false)",
			"SELECT pg_try_advisory_lock(1)", "SELECT 1 INTO TEMP t", "SELECT lastval()", "CALL p()", "SELECT 1 INTO t",
		} {
			brief, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			_, err := p.Exec(brief, sql)
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.Zero(t, p.Waiting(), sql)
		}
		return nil
	}))
}

func TestOneCallersDeadlineSparesTheOthers(t *testing.T) {
	p := openShared(t, pgtest.Schema(t))
	run(t, p, "CREATE TABLE t (n int)")
	block, awaitWaiter, unlock := holdLock(t)
	ctx, cancel := context.WithCancel(t.Context())
	left := make(chan error)
	leave := func(n int) func() {
		return func() {
			_, err := p.Exec(ctx, "INSERT INTO t VALUES ($1)", n)
			left <- err
		}
	}
	wait := together(t, p, func() { run(t, p, block) }, leave(1), func() { run(t, p, "INSERT INTO t VALUES (2)") })
	awaitWaiter()
	go leave(3)()
	until(t, func() bool { return p.Waiting() == 1 })
	cancel()
	written, withdrawn := <-left, <-left
	if conn.SafeToRetry(written) {
		written, withdrawn = withdrawn, written
	}
	require.ErrorIs(t, written, context.Canceled)
	require.ErrorIs(t, written, conn.ErrOutcomeUnknown)
	require.ErrorIs(t, withdrawn, context.Canceled)
	assert.True(t, conn.SafeToRetry(withdrawn))
	unlock()
	wait()
	assert.Equal(t, "{1,2}", value[string](t, p, "SELECT array_agg(n ORDER BY n)::text FROM t"))
}

func TestStatementsThatNobodyWaitsForAreCancelled(t *testing.T) {
	p := openShared(t, pgtest.DSN(t))
	block, awaitWaiter, _ := holdLock(t)
	ctx, cancel := context.WithCancel(t.Context())
	stuck := func() { assert.ErrorIs(t, p.QueryRow(ctx, block).Scan(nil), context.Canceled) }
	wait := together(t, p, func() { run(t, p, "SELECT 1") }, stuck, stuck)
	awaitWaiter()
	cancel()
	wait()
	run(t, p, "SELECT 1")
}

func TestNothingNewQueuesBehindASlowStatement(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 2, Share: true})
	block, awaitWaiter, unlock := holdLock(t)
	var slow, quick sync.WaitGroup
	slow.Go(func() { run(t, p, block) })
	awaitWaiter()
	for range 16 {
		quick.Go(func() {
			for range 20 {
				run(t, p, "SELECT 1")
			}
		})
	}
	quick.Wait()
	unlock()
	slow.Wait()
}

func TestSlowReaderStallsNobody(t *testing.T) {
	p := openShared(t, pgtest.DSN(t)+" spool_memory=64kB")
	var rows *conn.Rows
	together(t, p, func() {
		var err error
		rows, err = p.Query(t.Context(), "SELECT generate_series(1, 50000)")
		assert.NoError(t, err)
	}, func() { run(t, p, "SELECT 1") })()
	run(t, p, "SELECT 2")
	all, err := conn.Collect[int](rows, nil)
	require.NoError(t, err)
	assert.Len(t, all, 50000)
	assert.IsIncreasing(t, all)
	assert.Equal(t, conn.CommandTag("SELECT 50000"), rows.CommandTag())
}

func TestWrittenStatementsAreNotRetried(t *testing.T) {
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	p := openShared(t, proxy.DSN(pgtest.Schema(t)))
	run(t, p, "CREATE SEQUENCE runs")
	block, awaitWaiter, unlock := holdLock(t)
	unknown := func(sql string) func() {
		return func() { assert.ErrorIs(t, p.QueryRow(t.Context(), sql).Scan(nil), conn.ErrOutcomeUnknown) }
	}
	answered := make(chan int)
	wait := together(t, p, func() { answered <- value[int](t, p, "SELECT nextval('runs')") }, unknown(block), unknown("SELECT 1"))
	assert.Equal(t, 1, <-answered)
	awaitWaiter()
	unwritten := make(chan int)
	go func() { unwritten <- value[int](t, p, "SELECT nextval('runs')") }()
	until(t, func() bool { return p.Waiting() == 1 })
	proxy.Cut(netfault.RST)
	assert.Equal(t, 2, <-unwritten)
	wait()
	unlock()
}

func TestTransactionsGetThroughUnderSharedLoad(t *testing.T) {
	p := open(t, pgtest.Schema(t), pool.Config{MaxConns: 2, Share: true})
	var stop atomic.Bool
	var wg sync.WaitGroup
	for g := range 32 {
		wg.Go(func() {
			for i := 0; !stop.Load(); i++ {
				ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
				if g == 0 { // one caller keeps leaving at awkward moments
					cancel()
					ctx, cancel = context.WithTimeout(context.Background(), time.Duration(i%20)*50*time.Microsecond)
				}
				var got int
				if err := p.QueryRow(ctx, "SELECT $1::int", g*1e6+i).Scan(&got); g != 0 || err == nil {
					assert.NoError(t, err)
					assert.Equal(t, g*1e6+i, got)
				}
				cancel()
			}
		})
	}
	until(t, func() bool { return p.Stats().Shared > 1000 })
	for range 20 {
		tx, err := p.Begin(t.Context())
		require.NoError(t, err)
		run(t, tx, "SELECT 1")
		require.NoError(t, tx.Commit(t.Context()))
	}
	stop.Store(true)
	wg.Wait()
}

func TestSharingStopsBehindAPooler(t *testing.T) {
	p := openShared(t, pgtest.PgBouncer(t, cluster.PgBouncerOptions{}))
	together(t, p,
		func() { assert.Equal(t, 1, value[int](t, p, "SELECT 1")) },
		func() { assert.Equal(t, 2, value[int](t, p, "SELECT 2")) },
	)()
	assert.Zero(t, p.Stats().Shared)
}
