package conn_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/sqlstate"
)

func raise(ctx context.Context, q conn.Querier, code string) error {
	_, err := q.Exec(ctx, "DO $$BEGIN RAISE SQLSTATE '"+code+"'; END$$")
	return err
}

func TestInTxCommitsOnlyWhatSucceeds(t *testing.T) {
	t.Parallel()
	ctx, c, failure := t.Context(), open(t, pgtest.Schema(t)), errors.New("no")
	run(t, c, "CREATE TABLE t (n int)")
	insert := func(n int, then func(*conn.Tx) error) error {
		return conn.InTx(ctx, c, conn.TxOptions{}, func(tx *conn.Tx) error {
			run(t, tx, "INSERT INTO t VALUES ($1)", n)
			return then(tx)
		})
	}
	require.NoError(t, insert(1, func(*conn.Tx) error { return nil }))
	assert.Same(t, failure, insert(2, func(*conn.Tx) error { return failure }))
	assert.PanicsWithValue(t, "p", func() { _ = insert(3, func(*conn.Tx) error { panic("p") }) })
	assert.ErrorIs(t, insert(4, func(tx *conn.Tx) error { _ = raise(ctx, tx, "22012"); return nil }), conn.ErrTxRolledBack)
	assert.Equal(t, []int{1}, value[[]int](t, c, "SELECT array_agg(n) FROM t"))
	assert.Equal(t, conn.TxIdle, c.TxStatus())
	assert.ErrorContains(t, conn.InTx(ctx, c, conn.TxOptions{}, nil), "InTx got nil")
}

func TestInTxRetriesOnlyAConflictThatItRolledBack(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), open(t, pgtest.DSN(t))
	for name, test := range map[string]struct {
		first func(*conn.Tx) error
		tries int
	}{
		"serialization": {func(tx *conn.Tx) error { return raise(ctx, tx, sqlstate.SerializationFailure) }, 2},
		"deadlock":      {func(tx *conn.Tx) error { return fmt.Errorf("wrapped: %w", raise(ctx, tx, sqlstate.DeadlockDetected)) }, 2},
		"another code":  {func(tx *conn.Tx) error { return raise(ctx, tx, sqlstate.StatementCompletionUnknown) }, 1},
		"unknown":       {func(tx *conn.Tx) error { return errors.Join(raise(ctx, tx, "40001"), conn.ErrOutcomeUnknown) }, 1},
		"own Commit":    {func(tx *conn.Tx) error { return errors.Join(tx.Commit(ctx), raise(ctx, c, "40001")) }, 1},
		"own COMMIT":    {func(tx *conn.Tx) error { run(t, tx, "COMMIT"); return raise(ctx, c, "40001") }, 1},
	} {
		tries := 0
		err := conn.InTx(ctx, c, conn.TxOptions{}, func(tx *conn.Tx) error {
			if tries++; tries == 1 {
				return test.first(tx)
			}
			return nil
		})
		assert.Equal(t, test.tries, tries, name)
		assert.Equal(t, test.tries == 1, err != nil, name)
	}
}

func TestInTxRetriesACommitThatLosesAConflict(t *testing.T) {
	t.Parallel()
	ctx, dsn, serializable := t.Context(), pgtest.Schema(t), conn.TxOptions{Isolation: sql.LevelSerializable}
	c, other := open(t, dsn), open(t, dsn)
	run(t, c, "CREATE TABLE t (n int8)")
	const count = "INSERT INTO t SELECT count(*) FROM t"
	rival, err := other.BeginTx(ctx, serializable)
	require.NoError(t, err)
	run(t, rival, count)
	finished := 0
	require.NoError(t, conn.InTx(ctx, c, serializable, func(tx *conn.Tx) error {
		run(t, tx, count)
		if finished++; finished == 1 {
			require.NoError(t, rival.Commit(ctx))
		}
		return nil
	}))
	assert.Equal(t, 2, finished)
	assert.Equal(t, []int{0, 1}, value[[]int](t, c, "SELECT array_agg(n ORDER BY n) FROM t"))
}

func TestInTxLosesNoUpdateUnderContention(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Schema(t)
	run(t, open(t, dsn), "CREATE TABLE t AS SELECT 0 n")
	var workers sync.WaitGroup
	for range 4 {
		c := open(t, dsn)
		workers.Go(func() {
			for range 10 {
				assert.NoError(t, conn.InTx(t.Context(), c, conn.TxOptions{Isolation: sql.LevelRepeatableRead}, func(tx *conn.Tx) error {
					_, err := tx.Exec(t.Context(), "UPDATE t SET n = $1", value[int](t, tx, "SELECT n + 1 FROM t"))
					return err
				}))
			}
		})
	}
	workers.Wait()
	assert.Equal(t, 40, value[int](t, open(t, dsn), "SELECT n FROM t"))
}

func TestInTxDoesNotRetryACommitWhoseAnswerIsLost(t *testing.T) {
	t.Parallel()
	c, proxy := openWatched(t, pgtest.DSN(t))
	tries := 0
	err := conn.InTx(t.Context(), c, conn.TxOptions{}, func(tx *conn.Tx) error {
		tries++
		run(t, tx, "SELECT 1")
		proxy.CutAfter(netfault.ToClient, 1, netfault.RST)
		return nil
	})
	assert.ErrorIs(t, err, conn.ErrOutcomeUnknown)
	assert.Equal(t, 1, tries)
}

func TestInTxStopsRetrying(t *testing.T) {
	t.Parallel()
	c := open(t, pgtest.DSN(t))
	conflict, tries := raise(t.Context(), c, "40001"), 0
	lose := func(*conn.Tx) error { tries++; return conflict }
	// The transactions are empty and so send nothing, which lets the clock be a fake one.
	synctest.Test(t, func(t *testing.T) {
		db := withoutContext{c}
		assert.ErrorIs(t, conn.InTx(context.Background(), db, conn.TxOptions{}, lose), conflict)
		assert.Equal(t, 50, tries)

		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		start := time.Now()
		err := conn.InTx(ctx, db, conn.TxOptions{}, lose)
		assert.ErrorIs(t, err, conflict)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(start))
		assert.InDelta(t, 550, tries, 150, "the pauses grow to an eighth of a second on average")
	})
}

type withoutContext struct{ c *conn.Conn }

func (w withoutContext) BeginTx(_ context.Context, options conn.TxOptions) (*conn.Tx, error) {
	return w.c.BeginTx(context.Background(), options)
}

func TestNestedInTxIsASavepointAndLeavesRetriesToTheOuter(t *testing.T) {
	t.Parallel()
	ctx, c, options := t.Context(), open(t, pgtest.Schema(t)), conn.TxOptions{Isolation: sql.LevelSerializable}
	run(t, c, "CREATE TABLE t (n int)")
	outer, inner := 0, 0
	require.NoError(t, conn.InTx(ctx, c, options, func(tx *conn.Tx) error {
		outer++
		assert.ErrorContains(t, conn.InTx(ctx, tx, conn.TxOptions{ReadOnly: true}, func(*conn.Tx) error { return nil }), "outer transaction")
		requireState(t, conn.InTx(ctx, tx, conn.TxOptions{}, func(tx *conn.Tx) error {
			run(t, tx, "INSERT INTO t VALUES (0)")
			return raise(ctx, tx, "22012")
		}), "22012")
		return conn.InTx(ctx, tx, options, func(tx *conn.Tx) error {
			inner++
			if run(t, tx, "INSERT INTO t VALUES ($1)", inner); inner == 1 {
				return raise(ctx, tx, "40001")
			}
			return nil
		})
	}))
	assert.Equal(t, 2, outer)
	assert.Equal(t, []int{2}, value[[]int](t, c, "SELECT array_agg(n) FROM t"))
}
