package pqwire_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestRowsBesideAnErrorReportIt(t *testing.T) {
	t.Parallel()
	check := func(rows *conn.Rows, err error) {
		assert.Error(t, err)
		assert.False(t, rows.Next() || rows.NextResultSet())
		assert.Empty(t, rows.Columns())
		for _, reported := range []error{rows.Err(), rows.Scan(), rows.Close(), errOf(conn.Collect[int](rows, nil))} {
			assert.ErrorIs(t, reported, err)
		}
	}
	const failing = "SELECT 1 / $1::int"
	ctx, c := t.Context(), connectNative(t, pgtest.DSN(t))
	ended, cancel := context.WithCancel(ctx)
	cancel()
	check(c.Query(ctx, failing, 0))
	check(c.Query(ended, failing, 1))
	check(must(c.Prepare(ctx, failing)).Query(ctx, 0))

	tx := must(c.Begin(ctx))
	check(must(c.OpenPortal(ctx, "SELECT 1 / n FROM generate_series(0, 1) n")).Fetch(ctx, 1))
	assert.NoError(t, tx.Rollback(ctx))
	check(tx.Query(ctx, failing, 1))

	p := poolOfOne(t, pgtest.DSN(t), true)
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() { check(p.Query(ctx, failing, 0)) })
	}
	callers.Wait()
	assert.NoError(t, p.Close())
	check(p.Query(ctx, failing, 1))
}
