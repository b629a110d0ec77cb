package pool_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
)

const nap = "SELECT pg_sleep($1)"

// wouldShare reports whether sql waits to be shared while the only connection is taken.
func wouldShare(t *testing.T, p *pool.Pool, sql string, args ...any) (shared bool) {
	t.Helper()
	if args == nil {
		args = []any{0}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.NoError(t, p.WithConn(ctx, func(*conn.Conn) error {
		left := make(chan error)
		go func() { left <- p.QueryRow(ctx, sql, args...).Scan(nil) }()
		until(t, func() bool { return p.Stats().Waiting == 1 })
		shared = p.Waiting() == 1
		cancel()
		assert.ErrorIs(t, <-left, context.Canceled)
		return nil
	}))
	until(t, func() bool { return p.Waiting() == 0 })
	return shared
}

func TestStatementThatWasSlowIsNotSharedUntilItIsQuick(t *testing.T) {
	p := openShared(t, pgtest.DSN(t))
	p.SetLeastSlow(300 * time.Millisecond)
	quick := func() { run(t, p, "SELECT $1::int", 1) }
	slow := func() { run(t, p, nap, 0.4) }
	for name, learn := range map[string]func(){
		"alone":  slow,
		"shared": func() { together(t, p, quick, slow, quick)() },
	} {
		for range 5 {
			quick()
		}
		learn()
		assert.False(t, wouldShare(t, p, nap), name)
		assert.True(t, wouldShare(t, p, "SELECT $1::int"), "waiting behind a slow statement is not being slow")
		run(t, p, nap, 0)
		assert.True(t, wouldShare(t, p, nap), name)
	}
}

func TestASlowStatementIsKnownByItsTextWithNames(t *testing.T) {
	t.Parallel()
	p := openShared(t, pgtest.DSN(t))
	p.SetLeastSlow(100 * time.Millisecond)
	const named = "SELECT pg_sleep(@seconds)"
	until(t, func() bool {
		run(t, p, "SELECT 1")
		run(t, p, named, conn.Args{"seconds": 0.15})
		return !wouldShare(t, p, named, conn.Args{"seconds": 0})
	})
}

func TestSharingResumesWhenEveryStatementIsSlow(t *testing.T) {
	p := openShared(t, pgtest.DSN(t))
	p.SetLeastSlow(time.Millisecond)
	run(t, p, "SELECT 1")
	until(t, func() bool {
		run(t, p, nap, 0.02)
		return wouldShare(t, p, nap)
	})
}
