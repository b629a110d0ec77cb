package conn_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// openNoting connects, and writes each notice to notes as a line.
func openNoting(t *testing.T, dsn string, notes *strings.Builder) *conn.Conn {
	t.Helper()
	config, err := conn.ParseConfig(dsn)
	require.NoError(t, err)
	config.OnNotice = func(n *conn.Notice) { notes.WriteString(n.Severity + ": " + n.Message + "\n") }
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func TestNoticesReachTheHandlerInOrder(t *testing.T) {
	var notes strings.Builder
	run(t, openNoting(t, pgtest.DSN(t), &notes), "DO $$BEGIN RAISE NOTICE 'one'; RAISE WARNING 'two'; END$$")
	assert.Equal(t, "NOTICE: one\nWARNING: two\n", notes.String())
}

func TestNotificationsAreKeptAndAwaited(t *testing.T) {
	for _, sslmode := range []string{"disable", "require"} {
		c, sender := open(t, pgtest.DSN(t)+" sslmode="+sslmode), open(t, pgtest.DSN(t))
		run(t, c, "LISTEN news; NOTIFY news, 'own'")
		n, err := c.WaitForNotification(t.Context())
		require.NoError(t, err)
		assert.Equal(t, &conn.Notification{PID: c.PID(), Channel: "news", Payload: "own"}, n)

		brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		_, err = c.WaitForNotification(brief)
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)

		run(t, sender, "NOTIFY news, 'other'")
		n, err = c.WaitForNotification(t.Context())
		require.NoError(t, err)
		assert.Equal(t, &conn.Notification{PID: sender.PID(), Channel: "news", Payload: "other"}, n)
		requireUsable(t, c)
		c.Close()
	}
}

func TestParametersFollowTheSession(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	assert.Equal(t, value[int](t, c, "SELECT current_setting('server_version_num')::int"), c.ServerVersion())
	run(t, c, "BEGIN; SET TimeZone = 'Asia/Tokyo'")
	assert.Equal(t, "Asia/Tokyo", c.Parameter("TimeZone"))
	run(t, c, "ROLLBACK")
	assert.Equal(t, "UTC", c.Parameter("TimeZone"))
}

func TestNotificationBehindOpenRowsIsNotMissed(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	run(t, c, "LISTEN behind_rows")
	rows, err := c.Query(t.Context(), "SELECT pg_notify('behind_rows', 'here')")
	require.NoError(t, err)
	patient, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	n, err := c.WaitForNotification(patient)
	require.NoError(t, err)
	assert.Equal(t, "here", n.Payload)
	require.NoError(t, rows.Close())
}
