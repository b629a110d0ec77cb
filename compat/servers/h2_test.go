package servers

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
)

func TestH2(t *testing.T) {
	t.Parallel()
	h2, err := cluster.StartH2()
	require.NoError(t, err)
	defer func() { assert.NoError(t, h2.Close()) }()
	dsn := h2.DSN()
	const columns = "n int, s varchar(20)"

	t.Run("another password is refused", func(t *testing.T) {
		require.Error(t, second(conn.Connect(bounded(t), dsn+" password=wrong")))
	})

	t.Run("ping", func(t *testing.T) {
		eachDriver(t, dsn, allDrivers, func(t *testing.T, ctx context.Context, db *sql.DB) {
			require.NoError(t, db.PingContext(ctx))
		})
		t.Run("native", func(t *testing.T) { require.NoError(t, connect(t, dsn).Ping(bounded(t))) })
	})

	t.Run("queries without arguments", func(t *testing.T) {
		eachDriver(t, dsn, allDrivers, func(t *testing.T, ctx context.Context, db *sql.DB) {
			for range repeats {
				assert.Equal(t, 42, scan[int](t, db.QueryRowContext(ctx, "SELECT 40 + 2")))
				assert.True(t, scan[bool](t, db.QueryRowContext(ctx, "SELECT 1 < 2")))
			}
		})
		t.Run("native", func(t *testing.T) {
			c, ctx := connect(t, dsn), bounded(t)
			for range repeats {
				assert.Equal(t, 42, scan[int](t, c.QueryRow(ctx, "SELECT 40 + 2")))
				assert.True(t, scan[bool](t, c.QueryRow(ctx, "SELECT 1 < 2")))
			}
		})
	})

	withArguments := func(first, other string) func(*testing.T, context.Context, *sql.DB) {
		return func(t *testing.T, ctx context.Context, db *sql.DB) {
			table, count := newTable(t, dsn, columns)
			for n := range repeats {
				require.NoError(t, second(db.ExecContext(ctx, "INSERT INTO "+table+" VALUES ("+first+", "+other+")", n, "né")))
				assert.Equal(t, "né", scan[string](t, db.QueryRowContext(ctx, "SELECT s FROM "+table+" WHERE n = "+first, n)))
			}
			assert.Equal(t, repeats, count())
		}
	}
	t.Run("queries with arguments", func(t *testing.T) {
		eachDriver(t, dsn, allDrivers, withArguments("$1", "$2"))
		t.Run("native", func(t *testing.T) {
			table, count := newTable(t, dsn, columns)
			c, ctx := connect(t, dsn), bounded(t)
			for n := range repeats {
				require.NoError(t, second(c.Exec(ctx, "INSERT INTO "+table+" VALUES ($1, $2)", n, "né")))
				assert.Equal(t, "né", scan[string](t, c.QueryRow(ctx, "SELECT s FROM "+table+" WHERE n = $1", n)))
			}
			assert.Equal(t, repeats, count())
		})
	})
	t.Run("question marks", func(t *testing.T) { eachDriver(t, dsn, []string{"libpq", "pq"}, withArguments("?", "?")) })

	t.Run("prepared statements", func(t *testing.T) {
		const square = "SELECT CAST(power(CAST($1 AS int), 2) AS int)"
		eachDriver(t, dsn, allDrivers, func(t *testing.T, ctx context.Context, db *sql.DB) {
			stmt, err := db.PrepareContext(ctx, square)
			require.NoError(t, err)
			for n := range repeats {
				assert.Equal(t, n*n, scan[int](t, stmt.QueryRowContext(ctx, n)))
			}
			require.NoError(t, stmt.Close())
			assert.Equal(t, 1, scan[int](t, db.QueryRowContext(ctx, "SELECT 1")))
		})
		t.Run("native", func(t *testing.T) {
			c, ctx := connect(t, dsn), bounded(t)
			stmt, err := c.Prepare(ctx, square)
			require.NoError(t, err)
			for n := range repeats {
				assert.Equal(t, n*n, scan[int](t, stmt.QueryRow(ctx, n)))
			}
			require.NoError(t, stmt.Close())
			assert.Equal(t, 1, scan[int](t, c.QueryRow(ctx, "SELECT 1")))
		})
	})

	t.Run("a commit stores once and a rollback nothing", func(t *testing.T) {
		// H2 refuses lib/pq's BEGIN READ WRITE.
		eachDriver(t, dsn, []string{"pq", "pqwire"}, func(t *testing.T, ctx context.Context, db *sql.DB) {
			table, count := newTable(t, dsn, columns)
			for n := range repeats {
				for _, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
					tx, err := db.BeginTx(ctx, nil)
					require.NoError(t, err)
					require.NoError(t, second(tx.ExecContext(ctx, "INSERT INTO "+table+" VALUES ($1, 'a')", n)))
					require.NoError(t, end(tx))
					require.Equal(t, n+1, count())
				}
			}
		})
		t.Run("native", func(t *testing.T) {
			table, count := newTable(t, dsn, columns)
			c, ctx := connect(t, dsn), bounded(t)
			for n := range repeats {
				for _, end := range []func(*conn.Tx, context.Context) error{(*conn.Tx).Commit, (*conn.Tx).Rollback} {
					tx, err := c.Begin(ctx)
					require.NoError(t, err)
					require.NoError(t, second(tx.Exec(ctx, "INSERT INTO "+table+" VALUES ($1, 'a')", n)))
					require.NoError(t, end(tx, ctx))
					require.Equal(t, n+1, count())
				}
			}
		})
	})

	// H2 does not skip to Sync after an error, and a failed Parse leaves the
	// unnamed statement as it was.
	t.Run("a statement that does not parse runs no other", func(t *testing.T) {
		eachDriver(t, dsn, allDrivers, func(t *testing.T, ctx context.Context, db *sql.DB) {
			table, count := newTable(t, dsn, columns)
			require.NoError(t, second(db.ExecContext(ctx, "INSERT INTO "+table+" VALUES ($1, 'a')", 1)))
			require.Error(t, second(db.ExecContext(ctx, "SELECT nosuch($1)", 2)))
			assert.Equal(t, 1, scan[int](t, db.QueryRowContext(ctx, "SELECT 1")))
			assert.Equal(t, 1, count())
		})
	})

	t.Run("an error keeps the connection", func(t *testing.T) {
		c, ctx := connect(t, dsn), bounded(t)
		assert.Equal(t, "22012", sqlState(second(c.Exec(ctx, "SELECT 1 / 0"))))
		assert.Equal(t, 1, scan[int](t, c.QueryRow(ctx, "SELECT 1")))
	})
}
