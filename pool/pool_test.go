package pool_test

import (
	"context"
	"errors"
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
	"github.com/pqwire/pqwire/internal/testing/race"
	"github.com/pqwire/pqwire/pool"
)

const backend = "SELECT pg_backend_pid()"

func TestNewReportsMistakesAtOnce(t *testing.T) {
	_, err := pool.New(t.Context(), pgtest.DSN(t)+" password=wrong", pool.Config{})
	require.ErrorContains(t, err, "28P01")
	_, err = pool.New(t.Context(), pgtest.DSN(t), pool.Config{MaxConns: 1, MinConns: 2})
	require.ErrorContains(t, err, "MinConns")
	_, err = pool.ConnectConfig(t.Context(), nil, pool.Config{})
	require.ErrorContains(t, err, "nil")
}

func TestPoolStaysWithinMaxConns(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 3})
	var wg sync.WaitGroup
	for g := range 16 {
		wg.Go(func() {
			for range 20 {
				got, err := conn.One[int](p.Query(t.Context(), "SELECT $1::int", g))
				assert.NoError(t, err)
				assert.Equal(t, g, got)
			}
		})
	}
	wg.Wait()
	stats := p.Stats()
	assert.LessOrEqual(t, stats.Opened, int64(3))
	assert.EqualValues(t, 320, stats.Acquired)
	assert.Zero(t, stats.InUse)
	assert.Zero(t, stats.Shared)
}

func TestEveryWayOfEndingGivesTheConnectionBack(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 1})
	pid := value[int](t, p, backend)
	ctx := t.Context()
	for name, use := range map[string]func(){
		"failed Exec":  func() { _, err := p.Exec(ctx, "SELEC"); require.Error(t, err) },
		"failed Query": func() { _, err := p.Query(ctx, "SELEC"); require.Error(t, err) },
		"no rows":      func() { require.ErrorIs(t, p.QueryRow(ctx, "SELECT WHERE false").Scan(), conn.ErrNoRows) },
		"unscanned":    func() { p.QueryRow(ctx, "SELECT 1") },
		"empty Query":  func() { _, err := p.Query(ctx, "SELECT WHERE false"); require.NoError(t, err) },
		"panic":        func() { assert.Panics(t, func() { _ = p.WithConn(ctx, func(*conn.Conn) error { panic("bug") }) }) },
		"Ping":         func() { require.NoError(t, p.Ping(ctx)) },
		"raw COMMIT": func() {
			tx, err := p.Begin(ctx)
			require.NoError(t, err)
			run(t, tx, "COMMIT")
			require.ErrorIs(t, tx.Commit(ctx), conn.ErrTxDone)
			require.ErrorIs(t, tx.Rollback(ctx), conn.ErrTxDone)
		},
	} {
		use()
		require.Zero(t, p.Stats().InUse, name)
		require.Equal(t, pid, value[int](t, p, backend), name)
	}
}

func TestWaitingObeysTheContext(t *testing.T) {
	for _, share := range []bool{false, true} {
		p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 1, Share: share})
		tx, err := p.Begin(t.Context())
		require.NoError(t, err)
		brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		_, err = p.Exec(brief, "SELECT 1")
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.True(t, conn.SafeToRetry(err))
		require.NoError(t, tx.Commit(t.Context()))
		run(t, p, "SELECT 1")
	}
}

func TestOpenTransactionNeverReachesTheNextUser(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 1})
	pid := value[int](t, p, backend)
	run(t, p, "BEGIN")
	assert.NotEqual(t, pid, value[int](t, p, backend))
}

func TestBeginTravelsWithTheFirstStatement(t *testing.T) {
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	p := open(t, proxy.DSN(pgtest.DSN(t)), pool.Config{Share: true})
	tx, err := p.Begin(t.Context()) // which asks whether there is a pooler
	require.NoError(t, err)
	proxy.ResetStats()
	assert.Equal(t, 1, value[int](t, tx, "SELECT $1::int", 1))
	assert.Equal(t, conn.TxOpen, tx.Conn().TxStatus())
	require.NoError(t, tx.Commit(t.Context()))
	assert.Equal(t, 2, proxy.Stats().RoundTrips)
}

func TestDeadConnectionsAreReplacedUnseen(t *testing.T) {
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	p := open(t, proxy.DSN(pgtest.DSN(t)), pool.Config{MaxConns: 3, MinConns: 3})
	until(t, func() bool { return p.Stats().Idle == 3 })
	proxy.Cut(netfault.FIN)
	assert.Equal(t, 1, value[int](t, p, "SELECT 1"))
}

func TestHealthCheckReplacesDeadConnections(t *testing.T) {
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	p := open(t, proxy.DSN(pgtest.DSN(t)), pool.Config{MinConns: 2, HealthCheckPeriod: 5 * time.Millisecond})
	until(t, func() bool { return p.Stats().Opened == 2 })
	proxy.Cut(netfault.RST)
	until(t, func() bool { s := p.Stats(); return s.Closed == 2 && s.Opened == 4 })
}

func TestOldAndUnusedConnectionsAreClosed(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MaxLifetime: time.Nanosecond})
	assert.NotEqual(t, value[int](t, p, backend), value[int](t, p, backend))

	p = open(t, pgtest.DSN(t), pool.Config{MinConns: 1, MaxIdleTime: time.Millisecond, HealthCheckPeriod: 5 * time.Millisecond})
	require.NoError(t, p.WithConn(t.Context(), func(*conn.Conn) error { return p.Ping(t.Context()) }))
	until(t, func() bool { s := p.Stats(); return s.Closed > 0 && s.Opened-s.Closed == 1 })
}

func TestHooksRunForEachConnection(t *testing.T) {
	var count atomic.Int32
	refuse := errors.New("refused by the hook")
	p := open(t, pgtest.DSN(t), pool.Config{
		MaxLifetime: time.Nanosecond,
		BeforeConnect: func(_ context.Context, config *conn.Config) error {
			config.ApplicationName += fmt.Sprint("n", count.Add(1))
			return nil
		},
		AfterConnect: func(ctx context.Context, c *conn.Conn) error {
			if count.Load() == 3 {
				return refuse
			}
			_, err := c.Exec(ctx, "SET search_path = hooked")
			return err
		},
	})
	const show = "SELECT current_setting('application_name') || ' ' || current_setting('search_path')"
	assert.Equal(t, "n1 hooked", value[string](t, p, show))
	assert.Equal(t, "n2 hooked", value[string](t, p, show))
	require.ErrorIs(t, p.Ping(t.Context()), refuse)
}

func TestCloseLetsRunningWorkFinish(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 1})
	tx, err := p.Begin(t.Context())
	require.NoError(t, err)
	require.NoError(t, p.Close())
	require.ErrorIs(t, p.Ping(t.Context()), pool.ErrClosed)
	run(t, tx, "SELECT 1")
	require.NoError(t, tx.Commit(t.Context()))
	until(t, tx.Conn().IsClosed)
}

func TestPoolFollowsAFailover(t *testing.T) {
	primary := pgtest.Start(t, cluster.Options{})
	standby := pgtest.Standby(t, primary)
	dsn := fmt.Sprintf("%s host=127.0.0.1,127.0.0.1 port=%d,%d target_session_attrs=read-write", primary.DSN(), standby.Port, primary.Port)
	p := open(t, dsn, pool.Config{MaxConns: 2, Share: true})
	assert.Equal(t, primary.Port, value[int](t, p, "SELECT inet_server_port()"))
	require.NoError(t, primary.Stop(cluster.Fast))
	require.NoError(t, standby.Promote())
	assert.Equal(t, standby.Port, value[int](t, p, "SELECT inet_server_port()"))
}

func TestPoolAddsNoAllocationToALookup(t *testing.T) {
	ctx := t.Context()
	p, c := open(t, pgtest.DSN(t), pool.Config{Share: true}), connect(t, pgtest.DSN(t))
	var n int
	direct := testing.AllocsPerRun(200, func() { _ = c.QueryRow(ctx, "SELECT $1::int", 1).Scan(&n) })
	pooled := testing.AllocsPerRun(200, func() { _ = p.QueryRow(ctx, "SELECT $1::int", 2).Scan(&n) })
	require.Equal(t, 2, n)
	if race.Enabled {
		direct += 2 // the detector makes sync.Pool lose items
	}
	assert.LessOrEqual(t, pooled, direct)
}
