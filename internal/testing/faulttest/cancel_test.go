package faulttest

import (
	"context"
	"database/sql/driver"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

var races = flag.Int("races", 200, "queries in each deadline race")

const endless = "SELECT generate_series(1, 2000000000), repeat('x', 200)"

func sleeping(c *client) string {
	return fmt.Sprintf("SELECT count(*) FROM pg_stat_activity WHERE pid = %d AND wait_event IN ('PgSleep', 'advisory')", c.native.PID())
}

func TestAnEndedContextKeepsTheSession(t *testing.T) {
	watch := observer(t)
	require.NoError(t, watch.exec(t.Context(), "SELECT pg_advisory_lock(4)"))
	eachWay(t, func(t *testing.T, w way) {
		c := w.open(t, w.config(t, pgtest.DSN(t)))
		interrupt := func(text string) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			wait := start(t, func() error { return c.exec(ctx, text) })
			watch.await(t, sleeping(c), 1)
			cancel()
			err := wait(patience)
			require.ErrorIs(t, err, context.Canceled)
			requireCode(t, err, "57014")
			require.False(t, conn.SafeToRetry(err))
		}
		for _, text := range []string{"SELECT pg_sleep(60)", "SELECT pg_advisory_lock(4)", "SELECT 1; SELECT pg_sleep(60)"} {
			interrupt(text)
			require.ErrorIs(t, c.exec(within(t, brief), text), context.DeadlineExceeded)
			c.requireAlive(t)
		}
		require.ErrorIs(t, c.exec(within(t, brief), endless), context.DeadlineExceeded)
		c.requireAlive(t)

		// Nobody calls Next, so the driver has to read for the cancel to be seen.
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r, err := c.query(ctx, endless)
		require.NoError(t, err)
		activity := fmt.Sprintf("SELECT count(*) FROM pg_stat_activity WHERE pid = %d AND ", c.native.PID())
		watch.await(t, activity+"wait_event = 'ClientWrite'", 1)
		cancel()
		watch.await(t, activity+"state = 'idle'", 1)
		for r.Next() {
		}
		require.ErrorIs(t, r.Err(), context.Canceled)
		r.Close()
		c.requireAlive(t)

		require.NoError(t, c.exec(t.Context(), "BEGIN; CREATE TEMP TABLE kept AS SELECT 7 AS n; SAVEPOINT s"))
		interrupt("SELECT pg_sleep(60)")
		require.NoError(t, c.exec(t.Context(), "ROLLBACK TO s; COMMIT"))
		require.Equal(t, 7, c.number(t, "SELECT n FROM kept"))

		require.NoError(t, c.native.Cancel(t.Context()), "an idle session")
		wait := start(t, func() error { return c.exec(context.Background(), "SELECT pg_sleep(60)") })
		watch.await(t, sleeping(c), 1)
		require.NoError(t, c.native.Cancel(t.Context()))
		requireCode(t, wait(patience), "57014")

		require.ErrorContains(t, c.exec(t.Context(), "COPY kept FROM STDIN"), "source of data")
		c.requireAlive(t)
	})
}

func TestCancelEndsAWaitForNotifications(t *testing.T) {
	c := observer(t)
	ended := make(chan struct{})
	wait := start(t, func() error {
		defer close(ended)
		return second(c.native.WaitForNotification(within(t, patience)))
	})
	for waiting := true; waiting; {
		require.NoError(t, c.native.Cancel(t.Context()))
		select {
		case <-ended:
			waiting = false
		case <-time.After(time.Millisecond):
		}
	}
	require.ErrorIs(t, wait(patience), context.Canceled)
	c.requireAlive(t)
}

func TestDeadlinesNeverHitTheNextQuery(t *testing.T) {
	total := *races
	if testing.Short() {
		total /= 4
	}
	for _, name := range []string{"direct", "delayed", "pgbouncer"} {
		t.Run(name, func(t *testing.T) {
			dsn := pgtest.DSN(t)
			if name == "pgbouncer" {
				dsn = pgtest.PgBouncer(t, cluster.PgBouncerOptions{})
			}
			var cancelled, innocent, lost atomic.Int64
			var workers sync.WaitGroup
			for i := range 8 {
				w := way{viaSQL: i&1 != 0, tls: i&2 != 0}
				p, config := w.proxied(t)
				if name != "delayed" {
					config = w.config(t, dsn)
				}
				c := w.open(t, config)
				p.DelayNew(50 * time.Millisecond)
				workers.Go(func() {
					for n := range total / 8 {
						// Most statements end about when their cancel arrives.
						deadline, sleep := time.Duration((n*5+i)%12+1)*time.Millisecond, 0.01
						switch {
						case n == 0:
							deadline, sleep = brief, 60
						case name == "delayed" && n%2 == 0:
							sleep = 0.06
						}
						ctx, cancel := context.WithTimeout(t.Context(), deadline)
						err := c.exec(ctx, "SELECT pg_sleep($1)", sleep)
						cancel()
						if err != nil && assert.ErrorIs(t, err, context.DeadlineExceeded) && errors.As(err, new(*conn.Error)) {
							cancelled.Add(1)
						}
						if c.native.IsClosed() {
							lost.Add(1)
							return
						}
						// It has to be running still when a stray cancel would arrive.
						if sleep = 0.002; name == "delayed" {
							sleep = 0.05
						}
						if !assert.NoError(t, c.exec(t.Context(), "SELECT pg_sleep($1)", sleep)) {
							innocent.Add(1)
						}
					}
				})
			}
			workers.Wait()
			t.Logf("%d queries: %d cancelled, %d innocent failures, %d sessions lost", total/8*8, cancelled.Load(), innocent.Load(), lost.Load())
			require.Zero(t, lost.Load())
			require.NotZero(t, cancelled.Load())
		})
	}
}

// winning starts a server whose staged statement ends ctx, and then succeeds
// with two rows once a second cancel request has arrived.
func (w way) winning(t *testing.T) (context.Context, *fakeserver.Server, *conn.Config) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	var seen atomic.Int32
	repeated := make(chan struct{})
	s, config := w.stage(t, func(context.Context, fakeserver.Cancel) {
		if seen.Add(1) == 2 {
			close(repeated)
		}
	}, func(c *fakeserver.Conn) {
		cancel()
		select {
		case <-repeated:
		case <-c.Context().Done():
		}
		c.Send(fakeserver.Row("1"), fakeserver.Row("2"), fakeserver.Complete("SELECT 2"))
	})
	return ctx, s, config
}

func TestAStatementThatWinsTheRaceReturnsItsResult(t *testing.T) {
	calls := map[string]func(context.Context, *client) (int, error){
		"Exec":     func(ctx context.Context, c *client) (int, error) { return 1, c.exec(ctx, staged) },
		"QueryRow": func(ctx context.Context, c *client) (n int, err error) { err = c.scan(ctx, staged, &n); return n, err },
		"Query": func(ctx context.Context, c *client) (int, error) {
			r, err := c.query(ctx, staged)
			if err != nil {
				return 0, err
			}
			n := 0
			for r.Next() {
				n++
			}
			return n - 1, errors.Join(r.Err(), r.Close())
		},
	}
	eachWayAtOnce(t, func(t *testing.T, w way) {
		for name, call := range calls {
			ctx, s, config := w.winning(t)
			c := w.open(t, config)
			if one, err := call(ctx, c); err != nil && w.viaSQL && name != "Exec" {
				// database/sql closes rows whose context has ended, sooner or later.
				require.ErrorIs(t, err, context.Canceled, name)
				require.NotErrorAs(t, err, new(*conn.Error), name)
				require.False(t, conn.SafeToRetry(err), name)
			} else {
				require.NoError(t, err, name)
				require.Equal(t, 1, one, name)
			}
			require.Equal(t, w.tls, s.Cancels()[0].TLS)
			require.Equal(t, -1, c.number(t, "SELECT 1"))
		}
	})
}

func TestDatabaseSQLIsGivenTheRowsThatWonTheRace(t *testing.T) {
	ctx, _, config := way{}.winning(t)
	c, err := pqwire.NewConnector(config).Connect(t.Context())
	require.NoError(t, err)
	defer c.Close()
	r, err := c.(driver.QueryerContext).QueryContext(ctx, staged, nil)
	require.NoError(t, err)
	row := make([]driver.Value, 1)
	for _, want := range []string{"1", "2"} {
		require.NoError(t, r.Next(row))
		require.Equal(t, want, row[0])
	}
	require.ErrorIs(t, r.Next(row), io.EOF)
	require.NoError(t, r.Close())
}

func TestACancelThatIsNotAcknowledgedClosesTheSession(t *testing.T) {
	t.Parallel() // it waits out the grace period
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	arrived := make(chan struct{})
	announce := sync.OnceFunc(func() { close(arrived) })
	_, config := way{}.stage(t, func(ctx context.Context, _ fakeserver.Cancel) { announce(); <-ctx.Done() }, func(c *fakeserver.Conn) {
		cancel()
		select {
		case <-arrived:
		case <-c.Context().Done():
		}
		c.Send(fakeserver.Complete("SELECT 0"))
	})
	config.CancelGracePeriod = time.Second
	c := way{}.open(t, config)
	require.NoError(t, c.exec(ctx, staged))
	require.True(t, c.native.IsClosed())
}

func TestALastCancelStopsTheServer(t *testing.T) {
	watch := observer(t)
	eachWay(t, func(t *testing.T, w way) {
		// The first cancel dial ignores its context and never gets anywhere.
		var dials atomic.Int32
		config := w.config(t, pgtest.DSN(t))
		config.CancelGracePeriod = 100 * time.Millisecond
		config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
			if dials.Add(1) == 2 {
				<-t.Context().Done()
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		c := w.open(t, config)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		wait := start(t, func() error { return c.exec(ctx, "SELECT pg_sleep(60)") })
		watch.await(t, sleeping(c), 1)
		cancel()
		require.ErrorIs(t, wait(slack), conn.ErrOutcomeUnknown)
		watch.await(t, sleeping(c), 0)

		c = w.open(t, config)
		wait = start(t, func() error { return c.exec(t.Context(), "SELECT pg_sleep(60)") })
		watch.await(t, sleeping(c), 1)
		c.native.Close()
		require.ErrorIs(t, wait(slack), conn.ErrClosed)
		watch.await(t, sleeping(c), 0)
	})
}

func TestAContextsCauseSaysNothingAboutThisStatement(t *testing.T) {
	watch, dead, c := observer(t), observer(t), observer(t)
	dead.native.Close()
	cause := dead.ping(t.Context())
	require.True(t, conn.SafeToRetry(cause))

	ctx, cancel := context.WithCancelCause(t.Context())
	wait := start(t, func() error { return c.exec(ctx, "SELECT pg_sleep(60)") })
	watch.await(t, sleeping(c), 1)
	cancel(cause)
	err := wait(patience)
	require.ErrorIs(t, err, cause)
	require.NotErrorIs(t, err, conn.ErrClosed)
	require.False(t, conn.SafeToRetry(err))
}
