package pipeline_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

const mixedTables = "CREATE SEQUENCE runs; CREATE TABLE log (n int); CREATE TABLE t AS SELECT text '7' AS v; CREATE TABLE u (v text)"

// runMixed runs a batch of three texts, in a transaction with earlier work if inTx is set.
func runMixed(t *testing.T, c *conn.Conn, inTx bool) {
	t.Helper()
	var b pipeline.Batch
	b.Add("INSERT INTO log VALUES (nextval('runs'))")
	b.Add("SELECT v FROM t WHERE v = $1", "7")
	b.Add("INSERT INTO u VALUES ($1)", "8")
	if inTx {
		run(t, c, "BEGIN")
		defer run(t, c, "COMMIT")
	}
	var got string
	require.NoError(t, b.Query(t.Context(), c, func(_ int, r *pipeline.Result) error {
		if !r.Next() {
			return nil
		}
		return r.Scan(&got)
	}))
	require.Equal(t, "7", got)
}

func TestARepeatedBatchIsNotParsedAgain(t *testing.T) {
	t.Parallel()
	for inTx, guard := range map[bool]int{false: 0, true: 4} { // BEGIN, SAVEPOINT, RELEASE and COMMIT
		c, proxy := openWatched(t, pgtest.Schema(t))
		run(t, c, mixedTables)
		for range 4 {
			runMixed(t, c, inTx)
		}
		parses, trips := watch(proxy, func() { runMixed(t, c, inTx) })
		require.Equal(t, guard, parses)
		require.Equal(t, 1+guard/2, trips)
	}
}

func TestABatchSurvivesAnotherSessionsChangeAndRunsOnce(t *testing.T) {
	t.Parallel()
	for _, inTx := range []bool{false, true} {
		dsn := pgtest.Schema(t)
		c, other := open(t, dsn), open(t, dsn)
		run(t, c, mixedTables)
		runs := 0
		for _, change := range []string{
			"SELECT", "ALTER TABLE t ALTER v TYPE int USING v::int", "ALTER TABLE u ALTER v TYPE int USING v::int", "ALTER TABLE log ALTER n TYPE int8",
		} {
			run(t, other, change)
			for range 4 {
				runMixed(t, c, inTx)
				runs++
			}
			require.Equal(t, fmt.Sprint(runs, runs), value[string](t, other, "SELECT count(*) || ' ' || max(n) FROM log"), change)
		}

		run(t, other, "DROP TABLE u")
		var b pipeline.Batch
		b.Add("INSERT INTO log VALUES (nextval('runs'))")
		b.Add("INSERT INTO u VALUES ($1)", "8")
		_, err := b.Exec(t.Context(), c)
		requireFailedAt(t, err, 1)
		require.Equal(t, runs+1, value[int](t, other, "SELECT last_value FROM runs"))
	}
}
