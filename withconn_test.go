package pqwire_test

import (
	"database/sql/driver"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestWithConnReachesTheSameSession(t *testing.T) {
	db := open(t, pgtest.DSN(t))
	single, err := db.Conn(t.Context())
	require.NoError(t, err)
	defer single.Close()
	tx, err := db.Begin()
	require.NoError(t, err)
	defer tx.Rollback()
	for q, status := range map[querier]conn.TxStatus{db: conn.TxIdle, single: conn.TxIdle, tx: conn.TxOpen} {
		var pid uint32
		require.NoError(t, pqwire.WithConn(t.Context(), q, func(c *conn.Conn) error {
			assert.Equal(t, status, c.TxStatus())
			return c.QueryRow(t.Context(), "SELECT pg_backend_pid()").Scan(&pid)
		}))
		assert.Equal(t, pid, value[uint32](t, q, "SELECT pg_backend_pid()"))
	}
}

func TestWithConnCallsItsFunctionOnce(t *testing.T) {
	calls := 0
	err := pqwire.WithConn(t.Context(), open(t, pgtest.DSN(t)), func(*conn.Conn) error {
		calls++
		return driver.ErrBadConn
	})
	require.ErrorIs(t, err, driver.ErrBadConn)
	assert.Equal(t, 1, calls)
}

func TestWithConnLeavesNothingOpenInThePool(t *testing.T) {
	db := open(t, pgtest.DSN(t))
	for _, query := range []string{"BEGIN", "SELECT generate_series(1, 100000)"} {
		var used *conn.Conn
		require.NoError(t, pqwire.WithConn(t.Context(), db, func(c *conn.Conn) error {
			used = c
			_, err := c.Query(t.Context(), query)
			return err
		}))
		assert.True(t, used.IsClosed(), query)
	}
}
