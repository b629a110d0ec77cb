package conn_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// open connects for the length of the test.
func open(t testing.TB, dsn string) *conn.Conn {
	t.Helper()
	c, err := conn.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// openWatched connects through a proxy that counts and records.
func openWatched(t testing.TB, dsn string) (*conn.Conn, *netfault.Proxy) {
	t.Helper()
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	return open(t, proxy.DSN(dsn)), proxy
}

// inEachMode runs test on a connection with a schema of its own, in each statement mode.
func inEachMode(t *testing.T, test func(t *testing.T, c *conn.Conn)) {
	t.Helper()
	for _, mode := range []string{"auto", "oneshot", "named"} {
		t.Run(mode, func(t *testing.T) { test(t, open(t, pgtest.Schema(t)+" statement_mode="+mode)) })
	}
}

func run(t testing.TB, q conn.Querier, sql string, args ...any) conn.CommandTag {
	t.Helper()
	tag, err := q.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
	return tag
}

func value[T any](t testing.TB, q conn.Querier, sql string, args ...any) T {
	t.Helper()
	var v T
	require.NoError(t, q.QueryRow(t.Context(), sql, args...).Scan(&v))
	return v
}

// column reads the rest of the current result set, which has one column.
func column[T any](t testing.TB, rows *conn.Rows) []T {
	t.Helper()
	var all []T
	for rows.Next() {
		var v T
		require.NoError(t, rows.Scan(&v))
		all = append(all, v)
	}
	require.NoError(t, rows.Err())
	return all
}

func serverError(t testing.TB, err error) *conn.Error {
	t.Helper()
	var e *conn.Error
	require.ErrorAs(t, err, &e)
	return e
}

func requireState(t testing.TB, err error, sqlState string) {
	t.Helper()
	require.Equal(t, sqlState, serverError(t, err).SQLState(), "%v", err)
}

// requireUsable checks that the next reply belongs to the next request.
func requireUsable(t testing.TB, c *conn.Conn) {
	t.Helper()
	require.Equal(t, "in step", value[string](t, c, "SELECT $1::text", "in step"))
}

// sent returns the type bytes of the messages that do sends, and its round trips.
func sent(proxy *netfault.Proxy, do func()) (messages string, roundTrips int) {
	proxy.Record()
	proxy.ResetStats()
	do()
	frames, _ := proxy.Recorded()
	var kinds bytes.Buffer
	for len(frames) > 0 {
		kinds.WriteByte(frames[0])
		frames = frames[1+binary.BigEndian.Uint32(frames[1:]):]
	}
	return kinds.String(), proxy.Stats().RoundTrips
}
