package conn_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func preparedCount(t *testing.T, c *conn.Conn, like string) int {
	t.Helper()
	return value[int](t, c, "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE $1", like)
}

func TestEachModeSendsItsMessagesInOneRoundTrip(t *testing.T) {
	for mode, want := range map[string][]string{
		"oneshot": {"PBDES", "PBDES", "PBDES"},
		"named":   {"PBDES", "PDBES", "BES"},
		"auto":    {"PBDES", "QPDBES", "BES"}, // the Query asks whether there is a pooler
	} {
		c, proxy := openWatched(t, pgtest.DSN(t)+" statement_mode="+mode)
		for i := range want {
			messages, roundTrips := sent(proxy, func() { assert.Equal(t, i, value[int](t, c, "SELECT $1::int", i)) })
			assert.Equal(t, want[i], messages, "%s, run %d", mode, i+1)
			assert.Equal(t, 1+strings.Count(want[i], "Q"), roundTrips)
		}
	}
}

func TestTypeDependentArgumentIsDescribedOnce(t *testing.T) {
	c, proxy := openWatched(t, pgtest.DSN(t)+" statement_mode=oneshot")
	requireUsable(t, c)
	query := func() { assert.Equal(t, "00:00:01", value[string](t, c, "SELECT $1::interval::text", time.Second)) }
	messages, roundTrips := sent(proxy, query)
	assert.Equal(t, "PDSPDBES", messages, "no Flush, which some poolers drop")
	assert.Equal(t, 2, roundTrips)
	_, roundTrips = sent(proxy, query)
	assert.Equal(t, 1, roundTrips)
}

func TestDomainTakesWhatItsBaseTypeTakes(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, "CREATE DOMAIN blob AS bytea; CREATE DOMAIN photo AS blob; CREATE TABLE t (p photo)")
		for range 3 {
			assert.Equal(t, []byte{0, '\\'}, value[[]byte](t, c, "INSERT INTO t VALUES ($1) RETURNING p", []byte{0, '\\'}))
		}
	})
}

func TestProcedureWithADomainArgumentMayCommit(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, `CREATE DOMAIN blob AS bytea;
			CREATE PROCEDURE p(b blob, INOUT n int) LANGUAGE plpgsql AS $$BEGIN COMMIT; n := length(b); END$$`)
		assert.Equal(t, 2, value[int](t, c, "CALL p($1, NULL)", []byte{0, '\\'}))
	})
}

func TestStatementCacheIsBounded(t *testing.T) {
	c := open(t, pgtest.DSN(t)+" statement_cache_size=4")
	for i := range 20 {
		for range 2 {
			run(t, c, fmt.Sprintf("SELECT /* many */ %d", i))
		}
	}
	assert.Equal(t, 3, preparedCount(t, c, "%many%"), "the counting statement takes the fourth place")
}

func TestLiteralNowIsNotFrozen(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	for range 4 {
		assert.True(t, value[bool](t, c, "SELECT 'now'::timestamptz = now()"))
	}
}

func TestSchemaChangeByAnotherSessionGoesUnseen(t *testing.T) {
	for _, mode := range []string{"auto", "oneshot", "named"} {
		for _, inTx := range []bool{false, true} {
			t.Run(fmt.Sprint(mode, " in transaction ", inTx), func(t *testing.T) {
				dsn := pgtest.Schema(t)
				c, other := open(t, dsn+" statement_mode="+mode), open(t, dsn)
				run(t, c, "CREATE TABLE t AS SELECT 7 AS v")
				stmt, err := c.Prepare(t.Context(), "SELECT v FROM t")
				require.NoError(t, err)
				for _, typ := range []string{"int8", "text", "numeric"} {
					run(t, other, "ALTER TABLE t ALTER v TYPE "+typ+" USING v::"+typ)
					if inTx {
						run(t, c, "BEGIN")
					}
					for range 3 {
						var s string
						require.NoError(t, stmt.QueryRow(t.Context()).Scan(&s))
						assert.Equal(t, "7", s)
						assert.Equal(t, "7", value[string](t, c, "SELECT v FROM t"))
					}
					if inTx {
						assert.Equal(t, conn.CommandTag("COMMIT"), run(t, c, "COMMIT"))
					}
				}
			})
		}
	}
}

func TestChangedParameterTypeIsLearntAgain(t *testing.T) {
	for _, mode := range []string{"auto", "oneshot", "named"} {
		dsn := pgtest.Schema(t)
		c, other := open(t, dsn+" statement_mode="+mode), open(t, dsn)
		run(t, c, "CREATE TABLE t (v int8)")
		for range 3 {
			run(t, c, "INSERT INTO t VALUES ($1)", time.Second)
		}
		run(t, other, "TRUNCATE t; ALTER TABLE t ALTER v TYPE interval USING NULL")
		run(t, c, "INSERT INTO t VALUES ($1)", time.Second)
		assert.Equal(t, "00:00:01", value[string](t, c, "SELECT string_agg(v::text, ',') FROM t"), mode)
	}
}

func TestDroppedStatementsArePreparedAgain(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, "CREATE FUNCTION wipe() RETURNS void LANGUAGE plpgsql AS $$BEGIN DEALLOCATE ALL; END$$")
		stmt, err := c.Prepare(t.Context(), "SELECT $1::int + 1")
		require.NoError(t, err)
		for _, wipe := range []string{"SELECT wipe()", "BEGIN; DEALLOCATE ALL", "COMMIT", "DISCARD ALL"} {
			run(t, c, wipe)
			for range 3 {
				var n int
				require.NoError(t, stmt.QueryRow(t.Context(), 1).Scan(&n), wipe)
				assert.Equal(t, 2, n)
				requireUsable(t, c)
			}
		}
	})
}

func TestFailureWhileRunningIsNeverRetried(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, `CREATE SEQUENCE runs; CREATE FUNCTION f(fail bool) RETURNS int LANGUAGE plpgsql AS $$
			BEGIN PERFORM nextval('runs'); IF fail THEN RAISE feature_not_supported; END IF; RETURN 1; END$$`)
		for range 3 {
			run(t, c, "SELECT f($1)", false)
		}
		_, err := c.Exec(t.Context(), "SELECT f($1)", true)
		requireState(t, err, "0A000")
		assert.Equal(t, 4, value[int](t, c, "SELECT currval('runs')"))
	})
}

func TestAnswersAreRightBehindATransactionPooler(t *testing.T) {
	dsn := pgtest.PgBouncer(t, cluster.PgBouncerOptions{Mode: "transaction", PoolSize: 2})
	var wg sync.WaitGroup
	for client := range 4 {
		c := open(t, dsn)
		wg.Go(func() {
			sql := fmt.Sprintf("SELECT $1::int * %d + length($2::bytea)", client)
			stmt, err := c.Prepare(t.Context(), sql)
			if !assert.NoError(t, err) {
				return
			}
			for i := range 100 {
				var plain, prepared int
				assert.NoError(t, c.QueryRow(t.Context(), sql, i, []byte{0}).Scan(&plain))
				assert.NoError(t, stmt.QueryRow(t.Context(), i, []byte{0}).Scan(&prepared))
				assert.Equal(t, []int{i*client + 1, i*client + 1}, []int{plain, prepared})
			}
		})
	}
	wg.Wait()
	assert.Zero(t, preparedCount(t, open(t, dsn), "%"))
}

func TestFloatsAreReadWhateverTheirDigits(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		for _, change := range []string{"SET extra_float_digits = 0", "BEGIN; SET LOCAL extra_float_digits = -3"} {
			run(t, c, change)
			for range 4 {
				assert.Equal(t, 1.5, value[float64](t, c, "SELECT 1.5::float8"))
			}
		}
	})
}
