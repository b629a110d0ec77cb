package pipeline_test

import (
	"context"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	createTable = "CREATE TABLE t (id int PRIMARY KEY)"
	insert      = "INSERT INTO t VALUES ($1)"
)

func open(t *testing.T, dsn string) *conn.Conn {
	t.Helper()
	c, err := conn.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// openTable connects to a new schema that has the table t.
func openTable(t *testing.T) (c *conn.Conn, dsn string) {
	t.Helper()
	dsn = pgtest.Schema(t) + " cancel_grace_period=20s"
	c = open(t, dsn)
	run(t, c, createTable)
	return c, dsn
}

func openWatched(t *testing.T, dsn string) (*conn.Conn, *netfault.Proxy) {
	t.Helper()
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	return open(t, proxy.DSN(dsn)), proxy
}

// inEachSetUp runs test in each statement mode, and behind a transaction pooler.
func inEachSetUp(t *testing.T, test func(t *testing.T, c *conn.Conn)) {
	t.Helper()
	for _, mode := range []string{"auto", "oneshot", "named"} {
		t.Run(mode, func(t *testing.T) { test(t, open(t, pgtest.Schema(t)+" statement_mode="+mode)) })
	}
	t.Run("pooler", func(t *testing.T) {
		c := open(t, pgtest.PgBouncer(t, cluster.PgBouncerOptions{}))
		test(t, c)
		run(t, c, "DROP TABLE IF EXISTS t; DROP DOMAIN IF EXISTS span")
	})
}

func run(t *testing.T, q conn.Querier, sql string, args ...any) {
	t.Helper()
	_, err := q.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}

func value[T any](t *testing.T, q conn.Querier, sql string, args ...any) T {
	t.Helper()
	var v T
	require.NoError(t, q.QueryRow(t.Context(), sql, args...).Scan(&v))
	return v
}

// stored lists the table t, which also shows that the connection is in step.
func stored(t *testing.T, q conn.Querier) string {
	t.Helper()
	return value[string](t, q, "SELECT coalesce(string_agg(id::text, ' ' ORDER BY id), '') FROM t")
}

func start(ctx context.Context, t *testing.T, c *conn.Conn) *pipeline.Pipeline {
	t.Helper()
	p, err := pipeline.Start(ctx, c)
	require.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

// queued checks the errors of calls that queue.
func queued(t *testing.T, errs ...error) {
	t.Helper()
	require.NoError(t, errors.Join(errs...))
}

// outcome names how a request ended: by its tag, its SQLSTATE or its kind of error.
func outcome(r *pipeline.Result) string {
	tag, err := r.Finish()
	var server *conn.Error
	switch {
	case errors.Is(err, conn.ErrOutcomeUnknown):
		return "unknown"
	case errors.As(err, &server):
		return server.Code
	case errors.Is(err, pipeline.ErrAborted):
		return "aborted"
	case errors.Is(err, context.Canceled):
		return "canceled"
	case err != nil:
		return "refused"
	case r.Kind() != pipeline.KindQuery:
		return r.Kind().String()
	}
	return string(tag)
}

func outcomes(r *pipeline.Receiver) (all []string) {
	for r.Next() {
		all = append(all, outcome(r.Result()))
	}
	return all
}

// scanNext scans the first row of the next result.
func scanNext(t *testing.T, p *pipeline.Pipeline, dest ...any) error {
	t.Helper()
	require.True(t, p.Next())
	p.Result().Next()
	return p.Result().Scan(dest...)
}

func requireState(t *testing.T, err error, sqlState string) {
	t.Helper()
	var e *conn.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, sqlState, e.Code, "%v", err)
}

// skip moves on by n results.
func skip(t *testing.T, p *pipeline.Pipeline, n int) {
	t.Helper()
	for range n {
		require.True(t, p.Next())
	}
}

// watch returns how many Parse messages do sends, and its round trips.
func watch(proxy *netfault.Proxy, do func()) (parses, roundTrips int) {
	proxy.Record()
	proxy.ResetStats()
	do()
	frames, _ := proxy.Recorded()
	for ; len(frames) > 0; frames = frames[1+binary.BigEndian.Uint32(frames[1:]):] {
		if frames[0] == 'P' {
			parses++
		}
	}
	return parses, proxy.Stats().RoundTrips
}

// awaitSleep returns once c's backend is inside pg_sleep.
func awaitSleep(t *testing.T, observer, c *conn.Conn) {
	t.Helper()
	for asleep := false; !asleep; {
		asleep = value[bool](t, observer, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event = 'PgSleep')", c.PID())
	}
}
