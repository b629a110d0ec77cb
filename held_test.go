package pqwire_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/pool"
	"github.com/pqwire/pqwire/protocol"
)

// connAndOther returns a connection, and another session in the same schema that has run setup.
func poolAndOther(t *testing.T, setup string, config pool.Config) (p *pool.Pool, other *conn.Conn) {
	t.Helper()
	dsn, other := quickSchema(t)
	execNative(t, other, setup)
	config.MaxConns = 1
	p, err := pool.New(t.Context(), dsn, config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p, other
}

func TestInTxDoesNotRepeatWhatItsFunctionCommitted(t *testing.T) {
	t.Parallel()
	for _, commit := range []string{"COMMIT", "COMMIT AND CHAIN", "COMMIT; BEGIN"} {
		t.Run(commit, func(t *testing.T) {
			t.Parallel()
			c, other := withSetUp(t, "CREATE TABLE t (n int)")
			ctx, tries := t.Context(), 0
			_ = conn.InTx(ctx, c, conn.TxOptions{}, func(tx *conn.Tx) error {
				for _, sql := range []string{"INSERT INTO t VALUES (1)", commit} {
					if _, err := tx.Exec(ctx, sql); err != nil {
						return err
					}
				}
				if tries++; tries > 1 {
					return nil
				}
				_, err := tx.Exec(ctx, "DO $$BEGIN RAISE serialization_failure; END$$")
				return err
			})
			assert.Equal(t, "1", textOf(t, other, "SELECT count(*) FROM t"))
		})
	}
}

func TestAHeldOfATransactionDoesNotRunInTheNextOne(t *testing.T) {
	t.Parallel()
	c, _ := withSetUp(t, "SELECT")
	ctx := t.Context()
	tx, err := c.Begin(ctx)
	require.NoError(t, err)
	defer tx.Rollback(ctx)
	held, err := tx.Acquire(ctx)
	require.NoError(t, err)
	defer held.Release()
	_, err = held.Exec(ctx, "COMMIT AND CHAIN")
	require.NoError(t, err)
	_, err = held.Exec(ctx, "SELECT 1")
	assert.ErrorIs(t, err, conn.ErrTxDone)
}

func TestReleaseRollsBackATransactionBegunInSQL(t *testing.T) {
	t.Parallel()
	c, _ := withSetUp(t, "SELECT")
	held, err := c.Acquire(t.Context())
	require.NoError(t, err)
	execNative(t, held.Conn, "BEGIN")
	held.Release()
	assert.Equal(t, conn.TxIdle, c.TxStatus())
}

func TestAWriterEndsWithItsHeld(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"release", "rollback"} {
		for loads := range 3 {
			t.Run(fmt.Sprint(end, " after ", loads, " loads"), func(t *testing.T) {
				t.Parallel()
				p, other := poolAndOther(t, "CREATE TABLE t (n int)", pool.Config{})
				ctx := t.Context()
				load := func(c *conn.Conn, n int) *pgcopy.Writer {
					w, err := pgcopy.NewWriter(ctx, c, pgcopy.Table{Name: "t"})
					require.NoError(t, err)
					require.NoError(t, w.Write(n))
					return w
				}
				held, err := p.Acquire(ctx)
				require.NoError(t, err)
				for range loads {
					_, err = load(held.Conn, 0).Close()
					require.NoError(t, err)
				}
				var w *pgcopy.Writer
				if end == "release" {
					w = load(held.Conn, 1)
					held.Release()
				} else {
					held.Release()
					tx, err := p.Begin(ctx)
					require.NoError(t, err)
					held, err = tx.Acquire(ctx)
					require.NoError(t, err)
					w = load(held.Conn, 1)
					_ = tx.Rollback(ctx)
				}
				_, err = p.Exec(ctx, "SELECT")
				require.NoError(t, err)
				_, err = w.Close()
				assert.Error(t, err)
				assert.Equal(t, "0", textOf(t, other, "SELECT count(*) FROM t WHERE n = 1"))
			})
		}
	}
}

func TestResetSessionFreesTheNamesThatAUserChose(t *testing.T) {
	t.Parallel()
	p, _ := poolAndOther(t, "SELECT", pool.Config{ResetSession: true})
	for user := range 2 {
		held, err := p.Acquire(t.Context())
		require.NoError(t, err)
		_, err = held.PrepareWith(t.Context(), "SELECT 1", conn.PrepareOptions{Name: "mine"})
		held.Release()
		require.NoError(t, err, "user %d", user)
	}
}

func TestResetSessionKeepsAConnectionWhoseAfterConnectPrepares(t *testing.T) {
	t.Parallel()
	p, _ := poolAndOther(t, "SELECT", pool.Config{ResetSession: true, AfterConnect: func(ctx context.Context, c *conn.Conn) error {
		_, err := c.PrepareWith(ctx, "SELECT 1", conn.PrepareOptions{Name: "one"})
		return err
	}})
	pids := map[int]bool{}
	for range 4 {
		pid, err := conn.One[int](p.Query(t.Context(), "SELECT pg_backend_pid()"))
		require.NoError(t, err)
		pids[pid] = true
	}
	assert.Len(t, pids, 1)
}

func TestResetSessionSurvivesAwkwardSettings(t *testing.T) {
	t.Parallel()
	for _, sql := range []string{"SET default_transaction_read_only = on", "SET client_encoding = LATIN1", "SET standard_conforming_strings = off",
		"SELECT prep()", "SET DateStyle = German"} {
		t.Run(sql, func(t *testing.T) {
			t.Parallel()
			p, _ := poolAndOther(t, "CREATE FUNCTION prep() RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE 'PREPARE p AS SELECT 1'; END$$", pool.Config{ResetSession: true})
			const look = "SELECT concat(pg_backend_pid(), (SELECT string_agg(setting, ',') FROM pg_settings WHERE name !~ '^plpgsql'), (SELECT count(*) FROM pg_prepared_statements WHERE from_sql))"
			before, err := conn.One[string](p.Query(t.Context(), look))
			require.NoError(t, err)
			_, err = p.Exec(t.Context(), sql)
			require.NoError(t, err)
			after, err := conn.One[string](p.Query(t.Context(), look))
			require.NoError(t, err)
			assert.Equal(t, before, after)
		})
	}
}

func withSetUp(t *testing.T, setup string) (c, other *conn.Conn) {
	t.Helper()
	dsn, other := quickSchema(t)
	execNative(t, other, setup)
	c, err := conn.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c, other
}

func TestInTxOnAHeldOfATransactionUsesASavepoint(t *testing.T) {
	t.Parallel()
	c, other := withSetUp(t, "CREATE TABLE t (n int)")
	ctx, errUndo := t.Context(), errors.New("undo")
	require.NoError(t, conn.InTx(ctx, c, conn.TxOptions{}, func(tx *conn.Tx) error {
		held, err := tx.Acquire(ctx)
		require.NoError(t, err)
		defer held.Release()
		for n, outcome := range []error{nil, errUndo, nil} {
			assert.Equal(t, outcome, conn.InTx(ctx, held, conn.TxOptions{}, func(inner *conn.Tx) error {
				_, err := inner.Exec(ctx, "INSERT INTO t VALUES ($1)", n)
				return cmp.Or(err, outcome)
			}))
		}
		return nil
	}))
	assert.Equal(t, "{0,2}", textOf(t, other, "SELECT array_agg(n ORDER BY n)::text FROM t"))
}

func TestInTxRetriesAfterItsFirstStatementWasStale(t *testing.T) {
	t.Parallel()
	c, other := withSetUp(t, "CREATE TABLE t (n int)")
	ctx, tries := t.Context(), 0
	require.NoError(t, conn.InTx(ctx, c, conn.TxOptions{}, func(tx *conn.Tx) error {
		if tries++; tries == 5 {
			execNative(t, other, "ALTER TABLE t ADD m int")
		}
		_, err := tx.Exec(ctx, "SELECT * FROM t")
		if err == nil && tries < 7 {
			err = &conn.Error{Diagnostics: protocol.Diagnostics{Code: "40001"}}
		}
		return err
	}))
	assert.Equal(t, 7, tries)
}
