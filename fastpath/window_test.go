package fastpath_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// recorder makes a function that adds its argument to a table. A duplicate fails
// only at the commit, after the function has returned.
func recorder(t *testing.T, c *conn.Conn) fastpath.Func {
	exec(t, c, `CREATE TABLE seen (n int UNIQUE DEFERRABLE INITIALLY DEFERRED CHECK (n >= 0));
		CREATE FUNCTION record(int) RETURNS int LANGUAGE sql AS 'INSERT INTO seen VALUES ($1) RETURNING n'`)
	return own(t, c, "@.record(int)")
}

// counting returns n calls of f, with the arguments 0 to n-1.
func counting(f fastpath.Func, n int) (calls []fastpath.Call, results []int) {
	calls, results = make([]fastpath.Call, n), make([]int, n)
	for i := range calls {
		calls[i] = fastpath.Call{Func: f, Args: []any{i}, Dest: &results[i]}
	}
	return calls, results
}

func TestEachCallHasItsOwnOutcome(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		calls, results := counting(recorder(t, c), scaled(5000, 700))
		late := len(calls) - 50
		calls[1].Args[0], calls[300].Args[0], calls[late].Args = -1, 7, nil
		calls[600].Func = fastpath.BySignature("nothing(int)")
		require.Same(t, fastpath.DoAll(background, c, calls), calls[1].Err)
		for i, call := range calls {
			want := 0
			switch i {
			case 1:
				requireCode(t, call.Err, "23514")
			case 300:
				requireCode(t, call.Err, "23505")
			case 600, late:
				require.True(t, conn.SafeToRetry(call.Err))
			default:
				require.NoError(t, call.Err)
				want = i
			}
			require.Equal(t, want, results[i])
		}
		require.Equal(t, len(calls)-4, ask[int](t, c, "SELECT count(*) FROM seen"))
		require.NoError(t, fastpath.DoAll(background, c, nil))
	})
}

func TestErrorInATransactionFailsTheCallsBehindIt(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		record := recorder(t, c)
		require.Equal(t, 9, get[int](t, c, record, 9))
		tx, err := c.Begin(background)
		require.NoError(t, err)
		calls, _ := counting(record, 3)
		calls[1].Args[0] = -1
		requireCode(t, fastpath.DoAll(background, c, calls), "23514")
		require.NoError(t, calls[0].Err)
		requireCode(t, calls[2].Err, "25P02")
		require.ErrorIs(t, tx.Commit(background), conn.ErrTxRolledBack)
		require.Equal(t, 1, ask[int](t, c, "SELECT count(*) FROM seen"))
	})
}

func TestCallsAreInFlightTogether(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, proxy := connectByProxy(t, dsn)
		calls, _ := counting(recorder(t, c), 102)
		require.NoError(t, fastpath.DoAll(background, c, calls[:2]))
		proxy.BlackHole(netfault.ToClient)
		done := make(chan error)
		go func() { done <- fastpath.DoAll(background, c, calls[2:]) }()
		watcher := connect(t, dsn)
		for ask[int](t, watcher, "SELECT count(*) FROM seen") < len(calls) {
		}
		proxy.Heal()
		require.NoError(t, <-done)
	})
}

func TestLargeCallsCannotDeadlock(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, long := connect(t, dsn), strings.Repeat("x", 1<<20)
		n := scaled(24, 14)
		calls, results, raw := make([]fastpath.Call, n), make([]string, n), fastpath.Text(long)
		for i := range calls {
			calls[i] = fastpath.Call{Func: concat, Args: []any{raw, i}, Dest: &results[i]}
			if i > 2*n/3 {
				calls[i].Args[0] = long
			}
		}
		require.NoError(t, fastpath.DoAll(background, c, calls))
		for i, result := range results {
			require.True(t, result == fmt.Sprint(long, i), "result %d", i)
		}
	})
}

func TestSettingChangedByOneCallGovernsTheNext(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		var length int
		calls := []fastpath.Call{
			{Func: fastpath.BySignature("set_config(text, text, bool)"), Args: []any{"client_encoding", "LATIN1", false}},
			{Func: fastpath.BySignature("length(text)"), Args: []any{"é"}, Dest: &length},
		}
		require.NoError(t, fastpath.DoAll(background, c, calls))
		require.Equal(t, 2, length, "each byte is a character in LATIN1")
	})
}

var sleep = fastpath.BySignature("pg_sleep(float8)")

func TestCancelStopsTheCallsThatAreNotSentYet(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, watcher := connect(t, dsn), connect(t, dsn)
		calls, _ := counting(recorder(t, c), 2000)
		calls[10] = fastpath.Call{Func: sleep, Args: []any{600}}
		ctx, cancel := context.WithCancel(background)
		done := make(chan error)
		go func() { done <- fastpath.DoAll(ctx, c, calls) }()
		for !ask[bool](t, watcher, "SELECT wait_event IS NOT DISTINCT FROM 'PgSleep' FROM pg_stat_activity WHERE pid = $1", c.PID()) {
		}
		cancel()
		require.ErrorIs(t, <-done, context.Canceled)
		requireCode(t, calls[10].Err, "57014")
		require.True(t, conn.SafeToRetry(calls[len(calls)-1].Err))

		var succeeded []int
		for i, call := range calls {
			if call.Err == nil {
				succeeded = append(succeeded, i)
			} else {
				require.ErrorIs(t, call.Err, context.Canceled)
			}
		}
		require.Equal(t, succeeded, ask[[]int](t, c, "SELECT array_agg(n ORDER BY n) FROM seen"))
	})
}

func TestDeadlineHolds(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		call := func(c *conn.Conn) {
			ctx, cancel := context.WithTimeout(background, 30*time.Millisecond)
			defer cancel()
			require.ErrorIs(t, fastpath.Do(ctx, c, sleep, nil, 600), context.DeadlineExceeded)
		}
		c := connect(t, dsn)
		call(c)
		require.Equal(t, 2, get[int](t, c, divide, 4, 2))

		silent, proxy := connectByProxy(t, dsn+" cancel_grace_period=50ms")
		require.NoError(t, fastpath.Do(background, silent, sleep, nil, 0))
		proxy.BlackHole(netfault.Both)
		call(silent)
	})
}

func TestLostConnectionTellsWhichCallsMayHaveRun(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, proxy := connectByProxy(t, dsn)
		calls, _ := counting(recorder(t, c), scaled(5000, 1200))
		require.NoError(t, fastpath.DoAll(background, c, calls[:2]))
		proxy.CutAfter(netfault.ToClient, 1000, netfault.FIN)
		require.ErrorIs(t, fastpath.DoAll(background, c, calls[2:]), conn.ErrOutcomeUnknown)

		watcher := connect(t, dsn)
		for ask[bool](t, watcher, "SELECT count(*) > 0 FROM pg_stat_activity WHERE pid = $1", c.PID()) {
		}
		ran := ask[int](t, watcher, "SELECT count(*) FROM seen")
		require.NoError(t, calls[2].Err)
		for i, call := range calls {
			switch {
			case call.Err == nil:
				require.Less(t, i, ran)
			case conn.SafeToRetry(call.Err):
				require.GreaterOrEqual(t, i, ran)
				require.NotErrorIs(t, call.Err, conn.ErrOutcomeUnknown)
			default:
				require.ErrorIs(t, call.Err, conn.ErrOutcomeUnknown)
				require.Less(t, i, 1000)
			}
		}
	})
}

func TestBehindPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	dsn := pgtest.PgBouncer(t, cluster.PgBouncerOptions{PoolSize: 2, Settings: map[string]string{
		"server_reset_query": "DISCARD ALL", "server_reset_query_always": "1",
	}})
	var clients sync.WaitGroup
	for client := range 4 {
		c := connect(t, dsn+" fastpath="+[]string{"on", "off"}[client%2])
		clients.Go(func() {
			for _, start := range []string{"SELECT", "BEGIN", "COMMIT"} {
				_, err := c.Exec(background, start)
				assert.NoError(t, err)
				n := scaled(300, 30)
				calls, got, want := make([]fastpath.Call, n), make([]string, n), make([]string, n)
				for i := range calls {
					calls[i] = fastpath.Call{Func: concat, Args: []any{client, i}, Dest: &got[i]}
					want[i] = fmt.Sprintf("%d%d", client, i)
				}
				assert.NoError(t, fastpath.DoAll(background, c, calls))
				assert.Equal(t, want, got)
			}
		})
	}
	clients.Wait()
}

func TestCallsTakeTurnsBehindAPoolerOutsideATransaction(t *testing.T) {
	t.Parallel()
	pooler, err := pgtest.Server(t).PgBouncer(cluster.PgBouncerOptions{})
	require.NoError(t, err)
	defer pooler.Close()
	proxy := netfault.Start(t, pooler.Addr)
	c := connect(t, proxy.DSN(pooler.DSN()))
	calls, _ := counting(fastpath.BySignature("abs(int)"), 50)
	require.NoError(t, fastpath.DoAll(background, c, calls))
	proxy.ResetStats()
	require.NoError(t, fastpath.DoAll(background, c, calls))
	require.Equal(t, len(calls), proxy.Stats().RoundTrips)

	exec(t, c, "BEGIN")
	proxy.ResetStats()
	require.NoError(t, fastpath.DoAll(background, c, calls))
	require.Less(t, proxy.Stats().RoundTrips, 3)
}

func TestDoAllIsSafeToRetryOnlyIfNoCallRan(t *testing.T) {
	t.Parallel()
	c := connect(t, pgtest.DSN(t))
	calls := []fastpath.Call{{Func: divide}, {Func: divide, Args: []any{4, 2}}}
	require.True(t, conn.SafeToRetry(fastpath.DoAll(background, c, calls[:1])))
	err := fastpath.DoAll(background, c, calls)
	require.ErrorIs(t, err, calls[0].Err)
	require.True(t, conn.SafeToRetry(calls[0].Err))
	require.False(t, conn.SafeToRetry(err), "the second call has run")
}
