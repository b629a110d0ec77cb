package conn_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/types"
)

func TestPrepareMakesANamedStatementUntilClose(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		stmt, err := c.Prepare(t.Context(), "SELECT /* mine */ $1::int8 AS n")
		require.NoError(t, err)
		assert.Equal(t, []types.OID{types.Int8OID}, stmt.Description().Params)
		assert.Equal(t, "n", stmt.Description().Columns[0].Name)
		assert.Equal(t, 1, preparedCount(t, c, "%mine%"))

		rows, err := stmt.Query(t.Context(), 5)
		require.NoError(t, err)
		assert.Equal(t, []int{5}, column[int](t, rows))

		require.NoError(t, stmt.Close())
		assert.Zero(t, preparedCount(t, c, "%mine%"))
		_, err = stmt.Exec(t.Context(), 5)
		require.ErrorContains(t, err, "closed")
	})
}

func TestDescribeRunsNothingAndLeavesNothing(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, "CREATE TABLE t (s text)")
	description, err := c.Describe(t.Context(), "INSERT INTO t VALUES ($1)")
	require.NoError(t, err)
	assert.Equal(t, conn.Description{Params: []types.OID{types.TextOID}}, description)
	assert.Zero(t, value[int](t, c, "SELECT count(*) FROM t"))
	assert.Zero(t, preparedCount(t, c, "INSERT%"))

	_, err = c.Prepare(t.Context(), "SELECT FROM missing")
	assert.Equal(t, "SELECT FROM missing", serverError(t, err).SQL)
	requireUsable(t, c)
}

func TestPortalComputesOnlyWhatIsFetched(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, "CREATE SEQUENCE s")
	const sql = "SELECT nextval('s') FROM generate_series(1, $1::int)"
	_, err := c.OpenPortal(t.Context(), sql, 5)
	require.ErrorContains(t, err, "begin one first")

	tx, err := c.Begin(t.Context())
	require.NoError(t, err)
	portal, err := c.OpenPortal(t.Context(), sql, 5)
	require.NoError(t, err)
	for _, want := range [][]int{{1, 2}, {3, 4}, {5}} {
		assert.False(t, portal.Done())
		rows, err := portal.Fetch(t.Context(), 2)
		require.NoError(t, err)
		assert.Equal(t, want, column[int](t, rows))
		assert.Equal(t, want[len(want)-1], value[int](t, c, "SELECT currval('s')"))
	}
	assert.True(t, portal.Done())
	_, err = portal.Fetch(t.Context(), 0)
	require.ErrorContains(t, err, "limit")
	require.NoError(t, portal.Close(t.Context()))
	assert.Zero(t, value[int](t, c, "SELECT count(*) FROM pg_cursors WHERE name <> ''"))
	require.NoError(t, tx.Commit(t.Context()))
}

func TestPortalEndsWithItsSavepoint(t *testing.T) {
	for script, alive := range map[string]bool{
		`RELEASE b`:                          true,
		`SAVEPOINT c; ROLLBACK TO c`:         true,
		`SAVEPOINT b; ROLLBACK TO "b"`:       true,
		`ROLLBACK WORK TO SAVEPOINT B`:       false,
		`RELEASE SAVEPOINT b; ROLLBACK TO a`: false,
		`COMMIT AND CHAIN`:                   false,
		`ROLLBACK AND CHAIN`:                 false,
	} {
		c := open(t, pgtest.DSN(t))
		run(t, c, "BEGIN; SAVEPOINT a; SAVEPOINT b")
		portal, err := c.OpenPortal(t.Context(), "SELECT 1")
		require.NoError(t, err)
		run(t, c, script)
		if rows, err := portal.Fetch(t.Context(), 9); alive {
			require.NoError(t, err, script)
			assert.Equal(t, []int{1}, column[int](t, rows))
		} else {
			require.ErrorContains(t, err, "has ended", script)
		}
		assert.Equal(t, conn.TxOpen, c.TxStatus())
	}
}

func TestFetchThatWasKilledWhileRunningIsNotSafeToRetry(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	run(t, c, "BEGIN")
	portal, err := c.OpenPortal(t.Context(), "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)")
	require.NoError(t, err)
	_, err = portal.Fetch(t.Context(), 1)
	requireState(t, err, "57P01")
	assert.False(t, conn.SafeToRetry(err))
}
