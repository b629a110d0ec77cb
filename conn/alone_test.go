package conn_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestFirstStatementTravelsAlone(t *testing.T) {
	c, proxy := openWatched(t, pgtest.DSN(t)+" extra_float_digits=0")
	messages, _ := sent(proxy, func() { assert.EqualValues(t, 1.5, value[float64](t, c, "SELECT 1.5::float8")) })
	assert.Equal(t, "PBDES", messages)

	proxy.Record()
	for range 3 {
		assert.EqualValues(t, 1.5, value[float64](t, c, "SELECT 1.5::float8"))
		tx := nest(t, c.Begin)
		assert.EqualValues(t, 2.5, value[float32](t, tx, "SELECT 2.5::real"))
		require.NoError(t, tx.Commit(t.Context()))
	}
	wire, _ := proxy.Recorded()
	assert.NotContains(t, string(wire), "extra_float_digits")
	assert.Equal(t, 1, bytes.Count(wire, []byte("pg_backend_pid")))
	assert.Contains(t, string(wire), "Q\x00\x00\x00\x27SELECT pg_catalog.pg_backend_pid()", "a simple query is a group of its own")
}

func TestBeginTravelsAloneUnlessTheRouteIsDirect(t *testing.T) {
	for _, mode := range []string{"oneshot", "named"} {
		c, proxy := openWatched(t, pgtest.DSN(t)+" statement_mode="+mode)
		messages, roundTrips := sent(proxy, func() { run(t, nest(t, c.Begin), "SELECT 1") })
		assert.Equal(t, "QPBDES", messages, mode)
		assert.Equal(t, 2, roundTrips, mode)
	}
}

func TestSetConfigWithAParameterKeepsTheCache(t *testing.T) {
	c, proxy := openWatched(t, pgtest.Schema(t))
	run(t, c, "CREATE TABLE t (n int)")
	const update = "UPDATE t SET n = $1"
	proxy.Record()
	for i := range 20 {
		tx := nest(t, c.Begin)
		run(t, tx, "SELECT set_config($1, $2, true)", "app.tenant", fmt.Sprint(i))
		run(t, tx, update, i)
		require.NoError(t, tx.Commit(t.Context()))
	}
	wire, _ := proxy.Recorded()
	assert.Equal(t, 2, strings.Count(string(wire), update))
}

func TestScriptMaySetTheEncodingThatItHas(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	for _, set := range []string{"SET client_encoding = 'UTF8'", "SET NAMES 'utf8'", "RESET client_encoding", "RESET ALL"} {
		assert.Equal(t, "né", value[string](t, c, set+"; SELECT 'né'"), set)
	}
}

// The server has refused the stale statement, and the context ends before the driver hears of it.
func TestDeadlineThatMeetsAStaleStatementIsADeadline(t *testing.T) {
	dsn := pgtest.Schema(t) + " cancel_grace_period=20s"
	c, proxy := openWatched(t, dsn)
	other := open(t, dsn)
	run(t, c, "CREATE TABLE t (v int)")
	for range 3 {
		run(t, c, "SELECT * FROM t")
	}
	run(t, other, "ALTER TABLE t ADD w int")
	proxy.Delay(netfault.ToClient, 300*time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := c.Exec(ctx, "SELECT * FROM t")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.NotErrorIs(t, err, conn.ErrOutcomeUnknown)
	proxy.Heal()
	run(t, c, "SELECT * FROM t")
}
