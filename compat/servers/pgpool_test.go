package servers

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

func TestPgpoolWithAStandby(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t, cluster.Options{})
	standby := pgtest.Standby(t, primary)
	// A read that goes to the standby then sees every write before it.
	require.NoError(t, second(primary.SQL(`ALTER SYSTEM SET synchronous_standby_names = '*';
		ALTER SYSTEM SET synchronous_commit = remote_apply; SELECT pg_reload_conf()`)))
	require.Eventually(t, func() bool {
		state, _ := primary.SQL("SELECT sync_state FROM pg_stat_replication")
		return state == "sync"
	}, time.Minute, 5*time.Millisecond)
	pgpool, err := primary.Pgpool(standby)
	require.NoError(t, err)
	defer func() { assert.NoError(t, pgpool.Close()) }()
	dsn := pgpool.DSN()

	t.Run("reads go to the standby", func(t *testing.T) {
		eachDriver(t, dsn, allDrivers, func(t *testing.T, ctx context.Context, db *sql.DB) {
			for range repeats {
				assert.Equal(t, standby.Port, scan[int](t, db.QueryRowContext(ctx, "SELECT current_setting($1)::int", "port")))
			}
		})
	})

	t.Run("a deferred constraint is reported", func(t *testing.T) {
		eachDriver(t, dsn, []string{"libpq", "pq"}, func(t *testing.T, ctx context.Context, db *sql.DB) {
			table, count := newTable(t, primary.DSN(), "n int UNIQUE DEFERRABLE INITIALLY DEFERRED")
			for range repeats {
				assert.Equal(t, "23505", sqlState(second(db.ExecContext(ctx, "INSERT INTO "+table+" VALUES (1), (1)"))))
			}
			assert.Zero(t, count())
		})
	})

	t.Run("ordinary work", func(t *testing.T) {
		eachDriver(t, dsn, allDrivers, func(t *testing.T, ctx context.Context, db *sql.DB) {
			table, count := newTable(t, primary.DSN(), "n int PRIMARY KEY, b bytea")
			insert := "INSERT INTO " + table + " VALUES ($1, $2)"
			require.NoError(t, db.PingContext(ctx))
			read, err := db.PrepareContext(ctx, "SELECT b FROM "+table+" WHERE n = $1")
			require.NoError(t, err)
			defer read.Close()
			for n := range repeats {
				require.NoError(t, second(db.ExecContext(ctx, insert, 2*n, rawBytes)))
				assert.Equal(t, "23505", sqlState(second(db.ExecContext(ctx, insert, 2*n, rawBytes))))
				for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
					tx, err := db.BeginTx(ctx, nil)
					require.NoError(t, err)
					require.NoError(t, second(tx.ExecContext(ctx, insert, 2*n+1, rawBytes)))
					require.NoError(t, end(tx))
				}
				assert.Equal(t, rawBytes, scan[[]byte](t, read.QueryRowContext(ctx, 2*n+1)))
			}
			assert.Equal(t, 2*repeats, count())
		})
	})

	t.Run("a batch and a COPY", func(t *testing.T) {
		table, count := newTable(t, primary.DSN(), "n int")
		c, ctx := connect(t, dsn), bounded(t)
		var b pipeline.Batch
		for n := range repeats {
			b.Add("INSERT INTO "+table+" VALUES ($1)", n)
		}
		require.NoError(t, second(b.Exec(ctx, c)))
		require.NoError(t, second(pgcopy.From(ctx, c, "COPY "+table+" FROM STDIN", strings.NewReader("9\n"))))
		assert.Equal(t, repeats+1, count())
		var out strings.Builder
		require.NoError(t, second(pgcopy.To(ctx, c, "COPY "+table+" TO STDOUT", &out)))
		assert.Equal(t, "0\n1\n2\n3\n9\n", out.String())
	})
}
