package conn_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// The result is long enough for internal/socket/pace to gather it, and so may leave the
// socket's low-water mark raised. Whether it does is up to the scheduler.
const (
	longRows   = 300_000
	longResult = "SELECT generate_series(1, $1::int), repeat('x', 60)"
)

// overEachSocket runs test under a deadline that turns a hang into a failure.
func overEachSocket(t *testing.T, test func(ctx context.Context, t *testing.T, c *conn.Conn)) {
	t.Helper()
	for name, settings := range map[string]string{
		"TCP": "", "TLS": " sslmode=require", "Unix": " host=" + pgtest.Server(t).SocketDir, "locked buffer": "",
	} {
		t.Run(name, func(t *testing.T) {
			config, err := conn.ParseConfig(pgtest.DSN(t) + " cancel_grace_period=30" + settings)
			require.NoError(t, err)
			if name == "locked buffer" {
				config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
					socket, err := new(net.Dialer).DialContext(ctx, network, address)
					if err != nil {
						return nil, err
					}
					return socket, socket.(*net.TCPConn).SetReadBuffer(64 << 10)
				}
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			c, err := conn.ConnectConfig(ctx, config)
			require.NoError(t, err)
			defer c.Close()
			test(ctx, t, c)
		})
	}
}

// readLong checks the order of the rows, and calls halfway, if set, among them.
func readLong(ctx context.Context, c *conn.Conn, size int, halfway func()) error {
	rows, err := c.Query(ctx, longResult, size)
	if err != nil {
		return err
	}
	defer rows.Close()
	var count, got int
	for rows.Next() {
		count++
		if err := rows.Scan(&got, nil); err != nil {
			return err
		}
		if got != count {
			return fmt.Errorf("row %d holds %d", count, got)
		}
		if count == longRows/2 && halfway != nil {
			halfway()
		}
	}
	if rows.Err() == nil && count != size {
		return errors.New("rows are missing")
	}
	return rows.Err()
}

func TestANotificationArrivesAfterALongResult(t *testing.T) {
	overEachSocket(t, func(ctx context.Context, t *testing.T, c *conn.Conn) {
		run(t, c, "LISTEN after_long")
		require.NoError(t, readLong(ctx, c, longRows, nil))
		sent := make(chan error, 1)
		sender := open(t, pgtest.DSN(t))
		go func() {
			_, err := sender.Exec(ctx, "NOTIFY after_long, 'small'")
			sent <- err
		}()
		n, err := c.WaitForNotification(ctx)
		require.NoError(t, <-sent)
		require.NoError(t, err)
		assert.Equal(t, "small", n.Payload)
	})
}

func TestADeathAfterALongResultIsSeenBeforeSending(t *testing.T) {
	overEachSocket(t, func(ctx context.Context, t *testing.T, c *conn.Conn) {
		require.NoError(t, readLong(ctx, c, longRows, nil))
		admin := open(t, pgtest.DSN(t))
		run(t, admin, "SELECT pg_terminate_backend($1)", c.PID())
		for value[bool](t, admin, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1)", c.PID()) {
			require.NoError(t, ctx.Err())
		}
		_, err := c.Exec(ctx, "SELECT 1")
		requireState(t, err, "57P01")
		assert.True(t, conn.SafeToRetry(err))
		assert.True(t, c.IsClosed())
	})
}

func TestACancelInALongResultKeepsTheSession(t *testing.T) {
	overEachSocket(t, func(ctx context.Context, t *testing.T, c *conn.Conn) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		require.ErrorIs(t, readLong(ctx, c, 1<<30, cancel), context.Canceled)
		requireUsable(t, c)
	})
}
