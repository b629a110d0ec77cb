package pipeline_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

// withoutFlush runs test through a relay that drops Flush, outside a transaction and in one.
// ctx ends only if a call hangs.
func withoutFlush(t *testing.T, test func(ctx context.Context, t *testing.T, c, direct *conn.Conn)) {
	for name, begin := range map[string]string{"idle": "", "in tx": "BEGIN"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct, dsn := openTable(t)
			proxy := netfault.Start(t, pgtest.Server(t).Addr)
			proxy.HoldUntilSync()
			c := open(t, proxy.DSN(dsn))
			run(t, c, begin)
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			test(ctx, t, c, direct)
			require.NoError(t, ctx.Err())
		})
	}
}

const insertLength = "INSERT INTO t VALUES (length($1::bytea))"

func lookUpBehind(requests int) func(ctx context.Context, t *testing.T, c, _ *conn.Conn) {
	return func(ctx context.Context, t *testing.T, c, _ *conn.Conn) {
		p := start(ctx, t, c)
		for i := range requests {
			queued(t, p.Query("INSERT INTO t SELECT $1 WHERE $2 <> ''", -i, strings.Repeat("x", 100)))
		}
		queued(t, p.Query(insertLength, []byte{0, 255, 1}), p.Sync())
		require.NoError(t, p.Close())
		assert.Equal(t, 3, value[int](t, c, "SELECT max(id) FROM t"))
		assert.Equal(t, requests+1, value[int](t, c, "SELECT count(*) FROM t"))
	}
}

func TestLookUpInMidGroupNeedsNoFlush(t *testing.T) { withoutFlush(t, lookUpBehind(10)) }

func TestLookUpInATransactionsPartlyWrittenGroupNeedsNoFlush(t *testing.T) {
	withoutFlush(t, func(ctx context.Context, t *testing.T, c, direct *conn.Conn) {
		run(t, c, "BEGIN")
		lookUpBehind(3000)(ctx, t, c, direct)
	})
}

func TestLookUpInMidGroupCommitsNothing(t *testing.T) {
	withoutFlush(t, func(ctx context.Context, t *testing.T, c, _ *conn.Conn) {
		p := start(ctx, t, c)
		queued(t, p.Query(insert, 3), p.Query(insertLength, []byte{0, 255, 1}), p.Sync())
		requireState(t, p.Close(), "23505")
		run(t, c, "COMMIT")
		assert.Empty(t, stored(t, c))
	})
}

func TestAbandoningAPartlyWrittenGroupNeedsNoFlush(t *testing.T) {
	withoutFlush(t, func(ctx context.Context, t *testing.T, c, _ *conn.Conn) {
		p := start(ctx, t, c)
		for i := range 3000 {
			queued(t, p.Query("INSERT INTO t SELECT $1 WHERE $2 <> ''", i, strings.Repeat("x", 100)))
		}
		require.ErrorIs(t, p.Close(), pipeline.ErrAbandoned)
		run(t, c, "COMMIT")
		assert.Empty(t, stored(t, c))
	})
}

func TestCancellingABigBatchNeedsNoFlush(t *testing.T) {
	withoutFlush(t, func(ctx context.Context, t *testing.T, c, direct *conn.Conn) {
		var b pipeline.Batch
		for i := range 20000 {
			if b.Add(insert, i); i == 100 {
				b.Add("SELECT pg_sleep(600)")
			}
		}
		ctx, cancel := context.WithCancel(ctx)
		done := make(chan error)
		go func() { _, err := b.Exec(ctx, c); done <- err }()
		awaitSleep(t, direct, c)
		cancel()
		require.ErrorIs(t, <-done, context.Canceled)
		run(t, c, "COMMIT")
		assert.Empty(t, stored(t, c))
	})
}
