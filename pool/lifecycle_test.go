package pool_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
)

func TestCloseEndsEveryWait(t *testing.T) {
	p := openShared(t, pgtest.DSN(t))
	block, awaitWaiter, unlock := holdLock(t)
	ctx := t.Context()
	running := together(t, p, func() { run(t, p, block) }, func() { run(t, p, "SELECT 1") })
	awaitWaiter()
	errs := make(chan error)
	go func() { errs <- p.Ping(ctx) }()
	go func() { errs <- p.QueryRow(ctx, "SELECT 1").Scan(nil) }()
	until(t, func() bool { return p.Stats().Waiting == 2 })
	require.NoError(t, p.Close())
	for _, err := range []error{<-errs, <-errs, p.QueryRow(ctx, "SELECT 1").Scan(nil)} {
		require.ErrorIs(t, err, pool.ErrClosed)
		assert.True(t, conn.SafeToRetry(err))
	}
	unlock()
	running()
	until(t, func() bool { return p.Stats().Closed == 1 })
}

func TestCloseEndsAConnectThatHangs(t *testing.T) {
	var calls atomic.Int32
	hanging := make(chan struct{})
	p := open(t, pgtest.DSN(t), pool.Config{BeforeConnect: func(ctx context.Context, _ *conn.Config) error {
		_, bounded := ctx.Deadline()
		assert.True(t, bounded, "a hook must not hold a place for ever")
		if calls.Add(1) > 1 {
			close(hanging)
			<-ctx.Done()
		}
		return ctx.Err()
	}})
	p.Reset()
	go func() { <-hanging; p.Close() }()
	require.ErrorIs(t, p.Ping(t.Context()), pool.ErrClosed)
}

func TestResetReplacesIdleAndBusyConnections(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 2})
	tx, err := p.Begin(t.Context())
	require.NoError(t, err)
	old := []int{value[int](t, tx, backend), value[int](t, p, backend)}
	p.Reset()
	assert.Equal(t, old[0], value[int](t, tx, backend))
	require.NoError(t, tx.Commit(t.Context()))
	until(t, func() bool { return p.Stats().Closed == 2 })
	assert.NotContains(t, old, value[int](t, p, backend))
}

func TestMinConnsIsRestoredWithoutAHealthCheck(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MinConns: 2, MaxConns: 2, HealthCheckPeriod: -1})
	restored := func(opened int64) {
		until(t, func() bool { s := p.Stats(); return s.Opened == opened && s.Idle == 2 })
	}
	restored(2)
	require.NoError(t, p.WithConn(t.Context(), func(c *conn.Conn) error { return c.Close() }))
	restored(3)
	p.Reset()
	restored(5)
}

func TestPanicOfAHookFailsOnlyItsCall(t *testing.T) {
	var before, after atomic.Bool
	var hooked *conn.Conn
	p := open(t, pgtest.DSN(t), pool.Config{
		MaxConns: 1,
		BeforeConnect: func(context.Context, *conn.Config) error {
			if before.Swap(false) {
				panic("before")
			}
			return nil
		},
		AfterConnect: func(_ context.Context, c *conn.Conn) error {
			if hooked = c; after.Swap(false) {
				panic("after")
			}
			return nil
		},
	})
	p.Reset()
	before.Store(true)
	after.Store(true)
	require.ErrorContains(t, p.Ping(t.Context()), "panic: before")
	require.ErrorContains(t, p.Ping(t.Context()), "panic: after")
	assert.True(t, hooked.IsClosed())
	require.NoError(t, p.Ping(t.Context()))
}

func TestHookThatSpoilsTheTargetIsReported(t *testing.T) {
	_, err := pool.New(t.Context(), pgtest.DSN(t)+" target_session_attrs=read-write", pool.Config{
		AfterConnect: func(ctx context.Context, c *conn.Conn) error {
			_, err := c.Exec(ctx, "SET default_transaction_read_only = on")
			return err
		},
	})
	require.ErrorContains(t, err, "target_session_attrs")
}

func TestStatsCountWaits(t *testing.T) {
	for _, share := range []bool{false, true} {
		p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 1, Share: share})
		tx, err := p.Begin(t.Context())
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		var stays sync.WaitGroup
		stays.Go(func() { run(t, p, "SELECT 1") })
		left := make(chan error)
		go func() { left <- p.QueryRow(ctx, "SELECT 2").Scan(nil) }()
		until(t, func() bool { return p.Stats().Waiting == 2 })
		cancel()
		require.ErrorContains(t, <-left, "MaxConns is 1")
		assert.Equal(t, pool.Stats{MaxConns: 1, InUse: 1, Waiting: 1, Opened: 1, Acquired: 1, GaveUp: 1}, p.Stats())
		require.NoError(t, tx.Commit(t.Context()))
		stays.Wait()
		if stats := p.Stats(); !share { // a queue may come to wait only once the connection is free
			assert.EqualValues(t, 1, stats.Waited)
			assert.Positive(t, stats.WaitTime)
		}
	}
}

func TestOneStatementOpensOneConnection(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 4, Share: true})
	require.NoError(t, p.WithConn(t.Context(), func(*conn.Conn) error {
		run(t, p, "SELECT 1")
		return nil
	}))
	stats := p.Stats()
	assert.EqualValues(t, 2, stats.Opened)
	assert.Zero(t, stats.Connecting)
}

func TestConnectOutlivesItsCallerAndServesTheNext(t *testing.T) {
	type key struct{}
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, true))
	proceed := make(chan struct{})
	p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 1, BeforeConnect: func(ctx context.Context, _ *conn.Config) error {
		if ctx.Value(key{}) != nil {
			cancel()
			<-proceed
		}
		return ctx.Err()
	}})
	p.Reset()
	err := p.Ping(ctx)
	require.ErrorIs(t, err, context.Canceled)
	assert.True(t, conn.SafeToRetry(err))

	next := make(chan error)
	go func() { next <- p.Ping(t.Context()) }()
	until(t, func() bool { s := p.Stats(); return s.Waiting == 1 && s.Connecting == 1 })
	close(proceed)
	require.NoError(t, <-next)
	assert.EqualValues(t, 2, p.Stats().Opened)
}
