package pool_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func open(t testing.TB, dsn string, config pool.Config) *pool.Pool {
	t.Helper()
	return openConfig(t, parse(t, dsn), config)
}

func parse(t testing.TB, dsn string) *conn.Config {
	t.Helper()
	config, err := conn.ParseConfig(dsn)
	require.NoError(t, err)
	return config
}

func openConfig(t testing.TB, connConfig *conn.Config, config pool.Config) *pool.Pool {
	t.Helper()
	p, err := pool.ConnectConfig(t.Context(), connConfig, config)
	require.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	p.SetLeastSlow(time.Hour) // or a stall of the machine would decide what is shared
	return p
}

func connect(t testing.TB, dsn string) *conn.Conn {
	t.Helper()
	c, err := conn.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func run(t testing.TB, q conn.Querier, sql string, args ...any) {
	t.Helper()
	_, err := q.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}

func value[T any](t testing.TB, q conn.Querier, sql string, args ...any) T {
	t.Helper()
	var v T
	require.NoError(t, q.QueryRow(t.Context(), sql, args...).Scan(&v))
	return v
}

// until polls for a state that has no event to wait on.
func until(t testing.TB, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for !condition() {
		require.NoError(t, ctx.Err())
		time.Sleep(time.Millisecond)
	}
}
