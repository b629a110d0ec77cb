package pgxcompat_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestATransactionKeepsItsBoundsHoweverItBegan(t *testing.T) {
	t.Parallel()
	dsn, ctx := pgtest.Schema(t), t.Context()
	p := newPool(t, dsn+" pool_max_conns=1")
	ended, cancel := context.WithCancel(ctx)
	cancel()
	exec(t, p, "CREATE TABLE t (id int, name text)")
	beginning := func() *pgx.Batch {
		b := new(pgx.Batch)
		b.BeginTx(pgx.TxOptions{})
		return b
	}
	for _, d := range []db{p, connect(t, dsn)} {
		for way, open := range map[string]func() (pgx.Tx, error){
			"Begin":      func() (pgx.Tx, error) { return d.Begin(ctx) },
			"BeginQuery": func() (pgx.Tx, error) { return d.BeginTx(ctx, pgx.TxOptions{BeginQuery: "begin"}) },
			"batch":      func() (pgx.Tx, error) { results := d.SendBatch(ctx, beginning()); return results.Tx(), results.Close() },
		} {
			must := func(tx pgx.Tx, err error) pgx.Tx { require.NoError(t, err, way); return tx }
			isClosed := func(tx pgx.Tx) {
				assert.Equal(t, pgx.ErrTxClosed, errOf(tx.Exec(ctx, insert, 1, "outside")), way)
				assert.Equal(t, pgx.ErrTxClosed, tx.QueryRow(ctx, insert, 1, "outside").Scan(), way)
				assert.Equal(t, pgx.ErrTxClosed, errOf(tx.Begin(ctx)), way)
				assert.Equal(t, pgx.ErrTxClosed, tx.Commit(ctx), way)
			}
			tx := must(open())
			exec(t, tx, "ROLLBACK")
			isClosed(tx)

			tx = must(open())
			inner := must(tx.Begin(ctx))
			require.NoError(t, tx.Commit(ctx), way)
			isClosed(inner)

			tx = must(open())
			exec(t, tx, insert, 2, "undone")
			results := tx.SendBatch(ctx, beginning())
			assert.ErrorContains(t, results.Close(), "already open", way)
			isClosed(results.Tx())
			if d != db(p) {
				assert.ErrorContains(t, errOf(open()), "already open", way)
			}
			inner = must(tx.Begin(ctx))
			assert.Error(t, errOf(inner.Exec(ctx, "SELECT 1/0")), way)
			assert.Equal(t, pgx.ErrTxCommitRollback, inner.Commit(ctx), way)
			assert.Equal(t, 1, value[int](t, tx, "SELECT count(*) FROM t"), way)
			require.NoError(t, tx.Rollback(ctx), way)

			pid := value[int](t, d, "SELECT pg_backend_pid()")
			tx = must(open())
			exec(t, tx, insert, 3, "undone")
			assert.NoError(t, tx.Rollback(ended), way)
			tx = must(open())
			exec(t, tx, insert, 4, "undone")
			assert.ErrorIs(t, tx.Commit(ended), context.Canceled, way)
			assert.Equal(t, pid, value[int](t, d, "SELECT pg_backend_pid()"), way)

			results = d.SendBatch(ctx, beginning())
			require.NoError(t, results.Tx().Rollback(ctx), "deferred after Close, it runs first")
			require.NoError(t, results.Close())
		}
	}
	assert.Zero(t, value[int](t, p, "SELECT count(*) FROM t"))
	assert.Zero(t, p.Stat().AcquiredConns())
}
