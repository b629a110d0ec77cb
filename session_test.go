package pqwire_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestOpenRefusesAMistakeAtOnce(t *testing.T) {
	_, err := sql.Open("pqwire", "sslmdoe=require")
	require.ErrorContains(t, err, "sslmode")
}

func TestLookupTakesOneRoundTrip(t *testing.T) {
	// Mode auto asks once whether there is a pooler.
	for mode, want := range map[string]int{"auto": 6, "oneshot": 5, "named": 5} {
		proxy := netfault.Start(t, pgtest.Server(t).Addr)
		db := open(t, proxy.DSN(pgtest.DSN(t))+" statement_mode="+mode)
		require.NoError(t, db.Ping())
		proxy.ResetStats()
		for range 5 {
			assert.Equal(t, "int4", value[string](t, db, "SELECT typname FROM pg_type WHERE oid = $1", 23))
		}
		assert.Equal(t, want, proxy.Stats().RoundTrips, mode)
	}
}

func TestOpenTransactionNeverReachesTheNextUser(t *testing.T) {
	dsn := pgtest.Schema(t)
	db := open(t, dsn)
	db.SetMaxOpenConns(1)
	run(t, db, "CREATE TABLE t (n int)")
	run(t, db, "BEGIN")
	run(t, db, "INSERT INTO t VALUES (1)")
	assert.Equal(t, 1, value[int](t, open(t, dsn), "SELECT count(*) FROM t"))
}

func TestBeginFollowsItsOptionsAndTheSessionsDefaults(t *testing.T) {
	const show = "SELECT current_setting('transaction_isolation') || ' ' || current_setting('transaction_read_only')"
	db := open(t, pgtest.DSN(t)+" default_transaction_read_only=on")
	tx, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	require.NoError(t, err)
	assert.Equal(t, "repeatable read on", value[string](t, tx, show))
	require.NoError(t, tx.Commit())
}

func TestTransactionsDeadlineStopsItsStatements(t *testing.T) {
	db := open(t, pgtest.DSN(t)+" cancel_grace_period=30s")
	db.SetMaxOpenConns(1)
	pid := value[int](t, db, "SELECT pg_backend_pid()")
	for _, own := range []context.Context{context.Background(), t.Context()} {
		brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		tx, err := db.BeginTx(brief, nil)
		if err == nil {
			_, err = tx.ExecContext(own, "SELECT pg_sleep(600)")
		}
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, pid, value[int](t, db, "SELECT pg_backend_pid()"))
	}
}

func TestStmtHealsItself(t *testing.T) {
	inEachMode(t, func(t *testing.T, db *sql.DB) {
		run(t, db, "CREATE TABLE t AS SELECT 7 AS v")
		stmt, err := db.Prepare("SELECT v FROM t WHERE $1")
		require.NoError(t, err)
		defer stmt.Close()
		for _, change := range []string{"ALTER TABLE t ALTER v TYPE text", "DEALLOCATE ALL", "DISCARD ALL"} {
			run(t, db, change)
			for range 2 {
				var got int
				require.NoError(t, stmt.QueryRow(true).Scan(&got), change)
				assert.Equal(t, 7, got)
			}
		}
	})
}

func TestDefaultsAreRightBehindATransactionPooler(t *testing.T) {
	db := open(t, pgtest.PgBouncer(t, cluster.PgBouncerOptions{PoolSize: 2}))
	var wg sync.WaitGroup
	for client := range 4 {
		query := fmt.Sprintf("SELECT $1::int + %d", client*1000)
		stmt, err := db.Prepare(query)
		require.NoError(t, err)
		wg.Go(func() {
			for i := range 50 {
				var plain, prepared, inTx int
				assert.NoError(t, db.QueryRow(query, i).Scan(&plain))
				assert.NoError(t, stmt.QueryRow(i).Scan(&prepared))
				if tx, err := db.Begin(); assert.NoError(t, err) {
					assert.NoError(t, tx.Stmt(stmt).QueryRow(i).Scan(&inTx))
					assert.NoError(t, tx.Commit())
				}
				want := i + client*1000
				assert.Equal(t, []int{want, want, want}, []int{plain, prepared, inTx})
			}
		})
	}
	wg.Wait()
}
