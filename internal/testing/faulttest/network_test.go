package faulttest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/tracing"
)

// txEnds is a tracer that counts the commits and rollbacks that have reached the driver.
type txEnds struct{ atomic.Int32 }

func (n *txEnds) Start(_ context.Context, op tracing.Operation) func(tracing.Outcome) {
	if op.SQL == "COMMIT" || op.SQL == "ROLLBACK" {
		n.Add(1)
	}
	return nil
}

func TestNoCallOutlastsABlackHole(t *testing.T) {
	t.Parallel()                      // the last cancels take a second to give up
	big := strings.Repeat("x", 1<<20) // more than the small send buffer and the proxy hold
	eachWayAtOnce(t, func(t *testing.T, w way) {
		p, config := w.proxied(t)
		config.CancelGracePeriod = 50 * time.Millisecond
		ending := new(txEnds)
		config.Tracer = ending
		var open atomic.Int32
		config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := new(net.Dialer).DialContext(ctx, network, address)
			if err == nil {
				assert.NoError(t, socket.(*net.TCPConn).SetWriteBuffer(16<<10))
				open.Add(1)
				go func() { awaitClose(socket); open.Add(-1) }()
			}
			return socket, err
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var c [9]*client
		for i := range c {
			c[i] = w.open(t, config)
		}
		read, err := c[0].query(ctx, endless)
		require.NoError(t, err)
		unread, err := c[1].query(ctx, endless)
		require.NoError(t, err)
		commit, rollback := c[2].begin(ctx, "SELECT 1").commit, c[3].begin(ctx, "SELECT 1").rollback
		p.BlackHole(netfault.Both)
		waits := map[string]func(time.Duration) error{}
		for name, call := range map[string]func() error{
			"Next": func() error {
				for read.Next() {
				}
				return read.Err()
			},
			"Rows.Close": func() error { return errors.Join(unread.Close(), unread.Err()) },
			"Commit":     commit,
			"Rollback":   rollback,
			"Exec":       func() error { return c[4].exec(ctx, "SELECT 1") },
			"big write":  func() error { return c[5].exec(ctx, "SELECT $1::text", big) },
			"Prepare":    func() error { return c[6].prepare(ctx, "SELECT 1") },
			"Ping":       func() error { return c[7].ping(ctx) },
			"Connect":    func() error { return second(conn.ConnectConfig(ctx, config)) },
		} {
			waits[name] = start(t, call)
		}
		require.NoError(t, start(t, c[8].native.Close)(slack))
		// Were the context to end first, database/sql would roll back by itself.
		require.Eventually(t, func() bool { return ending.Load() == 2 }, patience, time.Millisecond)
		<-within(t, 5*brief).Done()
		cancel()
		unsent := map[string]*client{"Exec": c[4], "big write": c[5], "Prepare": c[6], "Ping": c[7]}
		for name, wait := range waits {
			err := wait(slack)
			assert.ErrorIs(t, err, context.Canceled, name)
			// On a loaded machine the context can end before the call has sent anything.
			if kept := unsent[name]; kept != nil && !errors.Is(err, conn.ErrClosed) {
				t.Logf("%s kept its session: %v", name, err)
				kept.native.Close()
			}
		}
		require.Eventually(t, func() bool { return open.Load() == 0 }, patience, brief, "a socket is left")
	})
}

// awaitClose watches a socket without wrapping it, which would change how the driver treats it.
func awaitClose(socket net.Conn) {
	for socket.SetWriteDeadline(time.Time{}) == nil {
		time.Sleep(brief)
	}
}

func TestASlowResolverEndsWithTheContext(t *testing.T) {
	config := way{}.config(t, "host=db.invalid user=u")
	config.Resolver = func(ctx context.Context, _ string) ([]string, error) { <-ctx.Done(); return nil, ctx.Err() }
	wait := start(t, func() error { return second(conn.ConnectConfig(within(t, brief), config)) })
	require.ErrorIs(t, wait(slack), context.DeadlineExceeded)
}

// A wrapper is what a user's dialer may return. Like many, it cannot be compared.
type wrapper struct {
	net.Conn
	deadline func() error // replaces the deadline methods, unless nil
}

func (w wrapper) SetReadDeadline(t time.Time) error {
	if w.deadline != nil {
		return w.deadline()
	}
	return w.Conn.SetReadDeadline(t)
}

func eachDialer(t *testing.T, test func(*testing.T, *conn.Config)) {
	var all sync.WaitGroup
	defer all.Wait()
	for name, deadline := range map[string]func() error{
		"plain": nil, "wrapper": nil,
		"no deadlines":      func() error { return errors.ErrUnsupported },
		"ignored deadlines": func() error { return nil },
	} {
		run := func(t *testing.T, w way) {
			config := w.config(t, pgtest.DSN(t))
			if name != "plain" {
				config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
					socket, err := new(net.Dialer).DialContext(ctx, network, address)
					return wrapper{socket, deadline}, err
				}
			}
			test(t, config)
		}
		for _, w := range []way{{}, {tls: true}} {
			all.Go(func() { t.Run(fmt.Sprint(name, " tls=", w.tls), func(t *testing.T) { run(t, w) }) })
		}
	}
}

func TestAKilledIdleSessionIsReplaced(t *testing.T) {
	eachDialer(t, func(t *testing.T, config *conn.Config) {
		watch, db := observer(t), openDB(t, config)
		require.ErrorIs(t, second(db.ExecContext(within(t, 3*brief), "SELECT pg_sleep(60)")), context.DeadlineExceeded)
		var pid, next int
		require.NoError(t, db.QueryRow("SELECT pg_backend_pid()").Scan(&pid))
		watch.await(t, fmt.Sprintf("SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE pid = %d", pid), 0)
		require.NoError(t, db.QueryRow("SELECT pg_backend_pid()").Scan(&next))
		require.NotEqual(t, pid, next)

		// Nothing is retried on a sql.Conn, so the pool must not hand out a dead one.
		watch.await(t, fmt.Sprintf("SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE pid = %d", next), 0)
		<-within(t, 2*brief).Done() // a dialer's wrapper is looked at only after 50 ms
		held, err := db.Conn(t.Context())
		require.NoError(t, err)
		require.NoError(t, held.QueryRowContext(t.Context(), "SELECT pg_backend_pid()").Scan(&next))
		require.NoError(t, held.Close())

		// A moment ago: the signal is sent, but the server may not have answered it.
		require.NoError(t, watch.exec(t.Context(), "SELECT pg_terminate_backend($1)", next))
		require.NoError(t, db.QueryRow("SELECT pg_backend_pid()").Scan(&pid))
		require.NotEqual(t, pid, next)

		require.NoError(t, second(db.Exec("BEGIN")))
		require.NoError(t, db.QueryRow("SELECT pg_backend_pid()").Scan(&next))
		require.NotEqual(t, pid, next, "an open transaction went back to the pool")
	})
}

func TestALostCommitSaysItsOutcomeIsUnknown(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		p, config := w.proxied(t)
		tx := w.open(t, config).begin(t.Context(), "SELECT 1")
		p.CutAfter(netfault.ToClient, 0, netfault.FIN)
		err := tx.commit()
		require.ErrorIs(t, err, conn.ErrOutcomeUnknown)
		require.ErrorContains(t, err, "COMMIT")
		require.False(t, conn.SafeToRetry(err))
	})
}

// A server that logs durations looks for a cancel once more after it has committed.
func TestACommitThatWasConfirmedHasSucceeded(t *testing.T) {
	for _, severity := range []string{"ERROR", "FATAL"} {
		s := fakeserver.Start(t, fakeserver.Options{}, func(c *fakeserver.Conn) {
			fakeserver.Expect[pgproto3.Query](c)
			c.Send(fakeserver.Complete("BEGIN"), &pgproto3.ReadyForQuery{TxStatus: 'T'})
			for synced := false; !synced; {
				_, synced = c.Receive().(*pgproto3.Sync)
			}
			c.Send(&pgproto3.ParseComplete{}, &pgproto3.BindComplete{}, &pgproto3.NoData{},
				fakeserver.Complete("COMMIT"), fakeserver.Error(severity, "57014", "too late"), fakeserver.Idle())
			c.Drain()
		})
		c := way{}.open(t, way{}.config(t, s.DSN()+" statement_mode=oneshot")).native
		tx, err := c.Begin(t.Context())
		require.NoError(t, err)
		require.NoError(t, tx.Commit(t.Context()), severity)
		require.Equal(t, severity == "FATAL", c.IsClosed())
	}
}

func TestACutAtAnyByteRunsAWriteAtMostOnce(t *testing.T) {
	server := pgtest.Start(t, cluster.Options{HBA: []string{"host all all 127.0.0.1/32 trust"}, SQL: "CREATE TABLE t (n int)"})
	var sweeps sync.WaitGroup
	for i := range 4 {
		w, direction := way{tls: i&1 != 0}, []netfault.Direction{netfault.ToServer, netfault.ToClient}[i/2]
		stride := 1
		if w.tls && testing.Short() { // a handshake for each offset
			stride = 11
		}
		p := netfault.Start(t, server.Addr)
		db := openDB(t, w.config(t, p.DSN(server.DSN())+" statement_mode=oneshot"))
		direct := openDB(t, way{}.config(t, server.DSN()))
		sweeps.Go(func() {
			for offset, cut := 0, true; cut; offset += stride {
				key := i*10000 + offset
				// A ping may have to replace a connection that was cut after its last byte.
				if !assert.NoError(t, db.PingContext(t.Context())) {
					return
				}
				p.CutAfter(direction, offset, []netfault.CutMode{netfault.FIN, netfault.RST}[offset/stride%2])
				ctx := within(t, patience)
				_, err := db.ExecContext(ctx, "INSERT INTO t VALUES ($1)", key)
				p.Heal()
				assert.NoError(t, ctx.Err(), "a hang at %d", key)
				var n int
				assert.NoError(t, direct.QueryRow("SELECT count(*) FROM t WHERE n = $1", key).Scan(&n))
				if cut = err != nil; cut {
					assert.ErrorIs(t, err, conn.ErrOutcomeUnknown, key)
					assert.False(t, conn.SafeToRetry(err), key)
				} else {
					assert.Equal(t, 1, n, key)
					assert.Greater(t, offset, 30, "the sweep ended before the exchange did")
				}
			}
		})
	}
	sweeps.Wait()
	require.Zero(t, way{}.open(t, way{}.config(t, server.DSN())).number(t, "SELECT count(*) - count(DISTINCT n) FROM t"))
}

func TestOneByteAtATime(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		p, config := w.proxied(t)
		c := w.open(t, config)
		p.Trickle(netfault.Both, true)
		c.requireAlive(t)
	})
}
