package conn_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/types"
)

const (
	readFirst  = "SELECT v FROM a WHERE id = $1"
	readSecond = "SELECT v FROM b WHERE id = $1 FOR UPDATE"
	logRun     = "INSERT INTO log VALUES (nextval('runs')) RETURNING *"
)

func createGuardTables(t *testing.T, c *conn.Conn) {
	run(t, c, `CREATE TABLE a AS SELECT 1 AS id, 7 AS v; CREATE TABLE b AS TABLE a;
		CREATE TABLE log (n int); CREATE SEQUENCE runs`)
}

// readBoth runs a transaction whose statements all return rows.
func readBoth(t *testing.T, c *conn.Conn) {
	t.Helper()
	tx := begin(t, c)
	assert.Equal(t, "7", value[string](t, tx, readFirst, 1))
	run(t, tx, logRun)
	nested := begin(t, tx)
	assert.Equal(t, "7", value[string](t, nested, readSecond, 1))
	require.NoError(t, nested.Commit(t.Context()))
	require.NoError(t, tx.Commit(t.Context()))
}

func TestTransactionsReuseTheirPlans(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"statement_mode=auto", "statement_mode=named", "stale_guard=off"} {
		c, proxy := openWatched(t, pgtest.Schema(t)+" "+settings)
		createGuardTables(t, c)
		for range 4 {
			readBoth(t, c)
		}
		proxy.Record()
		readBoth(t, c)
		frames, _ := proxy.Recorded()
		for _, sql := range []string{readFirst, readSecond, logRun} {
			assert.NotContains(t, string(frames), sql, settings)
		}
		assert.Equal(t, settings != "stale_guard=off", bytes.Contains(frames, []byte("pqwire_guard")), settings)
	}
}

func TestAStaleStatementNeitherFailsATransactionNorRunsTwice(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"auto", "named"} {
		dsn := pgtest.Schema(t)
		c, other := open(t, dsn+" statement_mode="+mode), open(t, dsn)
		createGuardTables(t, c)
		runs := 0
		for _, change := range []string{
			"SELECT", "ALTER TABLE a ALTER v TYPE text", "ALTER TABLE b ALTER v TYPE numeric", "ALTER TABLE log ADD extra int",
			"ALTER TABLE a ALTER id TYPE text; ALTER TABLE b ALTER id TYPE text",
		} {
			run(t, other, change)
			for range 4 {
				readBoth(t, c)
				runs++
			}
			assert.Equal(t, fmt.Sprint(runs, runs), value[string](t, other, "SELECT count(*) || ' ' || max(n) FROM log"), change)
		}
	}
}

func TestTheGuardTakesNoTransactionIDAndLeavesNoSavepoint(t *testing.T) {
	t.Parallel()
	c := open(t, pgtest.Schema(t))
	createGuardTables(t, c)
	for range 4 {
		readBoth(t, c)
	}
	run(t, c, "TRUNCATE log")
	tx := begin(t, c)
	for range 100 {
		run(t, tx, logRun)
		run(t, tx, readSecond, 1)
	}
	assert.Equal(t, 1, value[int](t, tx, "SELECT count(DISTINCT xmin::text) FROM log"))
	_, err := tx.Exec(t.Context(), "RELEASE pqwire_guard")
	requireState(t, err, "3B001")
}

func TestAStatementsOwnErrorStillFailsItsTransaction(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Schema(t)
	c := open(t, dsn)
	createGuardTables(t, c)
	for range 4 {
		readBoth(t, c)
	}
	run(t, open(t, dsn), "DROP TABLE b")
	for _, before := range []string{"", logRun} {
		tx := begin(t, c)
		if before != "" {
			run(t, tx, before)
		}
		_, err := tx.Exec(t.Context(), readSecond, 1)
		requireState(t, err, "42P01")
		require.ErrorIs(t, tx.Commit(t.Context()), conn.ErrTxRolledBack)
	}
	assert.Equal(t, 4, value[int](t, c, "SELECT count(*) FROM log"))
}

func TestAFunctionThatAltersATableDoesNotFailTheNextRead(t *testing.T) {
	t.Parallel()
	c := open(t, pgtest.Schema(t))
	createGuardTables(t, c)
	run(t, c, "CREATE FUNCTION retype() RETURNS void LANGUAGE plpgsql AS $$BEGIN ALTER TABLE a ALTER v TYPE text; END$$")
	for range 4 {
		readBoth(t, c)
	}
	tx := begin(t, c)
	for _, sql := range []string{"SELECT 1", "SELECT retype()"} {
		run(t, tx, sql)
		assert.Equal(t, "7", value[string](t, tx, readFirst, 1))
	}
	require.NoError(t, tx.Commit(t.Context()))
}

func TestALargeOneShotResultComesInBinaryOnceItsColumnsAreConfirmed(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Schema(t)
	c, other := open(t, dsn+" statement_mode=oneshot"), open(t, dsn)
	run(t, c, "CREATE TABLE t AS SELECT 1000000 + g AS v FROM generate_series(1, 30000) g")
	read := func() (types.Format, string) {
		rows, err := c.Query(t.Context(), "SELECT v FROM t ORDER BY v::text")
		require.NoError(t, err)
		return rows.Columns()[0].Format, column[string](t, rows)[0]
	}
	for _, want := range []types.Format{types.Text, types.Binary} {
		format, first := read()
		assert.Equal(t, want, format)
		assert.Equal(t, "1000001", first)
	}
	run(t, other, "ALTER TABLE t ALTER v TYPE xid USING v::text::xid") // which has no binary codec
	format, first := read()
	assert.Equal(t, types.Text, format)
	assert.Equal(t, "1000001", first)
}
