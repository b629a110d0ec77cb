package faulttest

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	patience = 20 * time.Second // only a hang takes this long
	brief    = 30 * time.Millisecond
	slack    = 3 * time.Second // what a loaded machine may add to a bound
)

// A way is one of the four ways to use the driver.
type way struct{ viaSQL, tls bool }

var ways = map[string]way{"native": {}, "native TLS": {tls: true}, "sql": {viaSQL: true}, "sql TLS": {true, true}}

func eachWay(t *testing.T, test func(*testing.T, way)) {
	for name, w := range ways {
		t.Run(name, func(t *testing.T) { test(t, w) })
	}
}

// eachWayAtOnce is for tests that mostly wait; t.Parallel would run only one a core.
func eachWayAtOnce(t *testing.T, test func(*testing.T, way)) {
	var all sync.WaitGroup
	for name, w := range ways {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, w) }) })
	}
	all.Wait()
}

// config has a grace period that only a hang uses up.
func (w way) config(t *testing.T, dsn string) *conn.Config {
	if w.tls {
		dsn += " sslmode=require"
	}
	config, err := conn.ParseConfig(dsn)
	require.NoError(t, err)
	config.CancelGracePeriod = patience
	return config
}

func (w way) proxied(t *testing.T) (*netfault.Proxy, *conn.Config) {
	p := netfault.Start(t, pgtest.Server(t).Addr)
	return p, w.config(t, p.DSN(pgtest.DSN(t)))
}

type rows interface {
	Next() bool
	Err() error
	Close() error
}

type transaction struct{ commit, rollback func() error }

// A client is one session, through either API.
type client struct {
	native  *conn.Conn
	exec    func(ctx context.Context, text string, args ...any) error
	scan    func(ctx context.Context, text string, dest any) error
	query   func(ctx context.Context, text string) (rows, error)
	prepare func(ctx context.Context, text string) error
	ping    func(ctx context.Context) error
	begin   func(ctx context.Context, first string) transaction
}

func second[T any](_ T, err error) error { return err }

func openDB(t *testing.T, config *conn.Config) *sql.DB {
	db := sql.OpenDB(pqwire.NewConnector(config))
	t.Cleanup(func() { db.Close() })
	return db
}

func (w way) open(t *testing.T, config *conn.Config) *client {
	if w.viaSQL {
		return openSQL(t, config)
	}
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return &client{
		native:  c,
		exec:    func(ctx context.Context, s string, args ...any) error { return second(c.Exec(ctx, s, args...)) },
		scan:    func(ctx context.Context, s string, dest any) error { return c.QueryRow(ctx, s).Scan(dest) },
		query:   func(ctx context.Context, s string) (rows, error) { return c.Query(ctx, s) },
		prepare: func(ctx context.Context, s string) error { return second(c.Prepare(ctx, s)) },
		ping:    c.Ping,
		begin: func(ctx context.Context, first string) transaction {
			tx, err := c.Begin(ctx)
			require.NoError(t, err)
			require.NoError(t, second(tx.Exec(ctx, first)))
			return transaction{func() error { return tx.Commit(ctx) }, func() error { return tx.Rollback(ctx) }}
		},
	}
}

func openSQL(t *testing.T, config *conn.Config) *client {
	c, err := openDB(t, config).Conn(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	var native *conn.Conn
	require.NoError(t, pqwire.WithConn(t.Context(), c, func(n *conn.Conn) error { native = n; return nil }))
	return &client{
		native:  native,
		exec:    func(ctx context.Context, s string, args ...any) error { return second(c.ExecContext(ctx, s, args...)) },
		scan:    func(ctx context.Context, s string, dest any) error { return c.QueryRowContext(ctx, s).Scan(dest) },
		query:   func(ctx context.Context, s string) (rows, error) { return c.QueryContext(ctx, s) },
		prepare: func(ctx context.Context, s string) error { return second(c.PrepareContext(ctx, s)) },
		ping:    c.PingContext,
		begin: func(ctx context.Context, first string) transaction {
			tx, err := c.BeginTx(ctx, nil)
			require.NoError(t, err)
			require.NoError(t, second(tx.ExecContext(ctx, first)))
			return transaction{tx.Commit, tx.Rollback}
		},
	}
}

func (c *client) number(t *testing.T, text string) (n int) {
	t.Helper()
	require.NoError(t, c.scan(within(t, patience), text, &n))
	return n
}

func (c *client) requireAlive(t *testing.T) {
	t.Helper()
	require.EqualValues(t, c.native.PID(), c.number(t, "SELECT pg_backend_pid()"))
}

// observer is a session that no fault touches.
func observer(t *testing.T) *client { return way{}.open(t, way{}.config(t, pgtest.DSN(t))) }

// await polls the server, which has no event to offer, until text counts want.
func (c *client) await(t *testing.T, text string, want int) {
	t.Helper()
	for deadline := time.Now().Add(patience); c.number(t, text) != want; time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "%s never gave %d", text, want)
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// start runs call beside the test. wait fails the test if the call outlasts limit.
func start(t *testing.T, call func() error) (wait func(limit time.Duration) error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return func(limit time.Duration) error {
		t.Helper()
		select {
		case err := <-done:
			return err
		case <-time.After(limit):
			require.FailNow(t, "the call hangs")
			return nil
		}
	}
}

func requireCode(t *testing.T, err error, code string) {
	t.Helper()
	var e *conn.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, code, e.Code)
}

const (
	staged       = "SELECT staged"
	stagedBinary = staged + "::int4" // described as a binary int4
)

// stage starts a server that answers message by message, with one text column,
// and leaves the Execute of the statement staged to play.
func (w way) stage(t *testing.T, onCancel func(context.Context, fakeserver.Cancel), play func(*fakeserver.Conn)) (*fakeserver.Server, *conn.Config) {
	s := fakeserver.Start(t, fakeserver.Options{TLS: w.tls, OnCancel: onCancel}, func(c *fakeserver.Conn) {
		var text string
		for {
			switch m := c.Receive().(type) {
			case *pgproto3.Parse:
				text = m.Query
				c.Send(&pgproto3.ParseComplete{})
			case *pgproto3.Bind:
				c.Send(&pgproto3.BindComplete{})
			case *pgproto3.Describe:
				columns := fakeserver.Columns("a")
				if text == stagedBinary {
					columns.Fields[0].DataTypeOID, columns.Fields[0].Format = 23, 1
				}
				c.Send(columns)
			case *pgproto3.Execute:
				if strings.HasPrefix(text, staged) {
					play(c)
				} else {
					c.Send(fakeserver.Row("-1"), fakeserver.Complete("SELECT 1"))
				}
			case *pgproto3.Sync:
				c.Send(fakeserver.Idle())
			}
		}
	})
	return s, w.config(t, s.DSN())
}
