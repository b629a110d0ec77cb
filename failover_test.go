package pqwire_test

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// warmPool returns a pool with several idle connections.
func warmPool(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	const size = 4
	db, err := sql.Open("pqwire", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	db.SetMaxIdleConns(size)
	for range size {
		c, err := db.Conn(t.Context())
		require.NoError(t, err)
		defer c.Close()
	}
	return db
}

func servingPort(t *testing.T, db *sql.DB) (port int) {
	t.Helper()
	require.NoError(t, db.QueryRowContext(t.Context(), "select current_setting('port')::int").Scan(&port))
	return port
}

func TestPoolFollowsAFailover(t *testing.T) {
	primary := pgtest.Start(t, cluster.Options{SQL: "create table orders (id int)"})
	standby := pgtest.Standby(t, primary)
	both := fmt.Sprintf("%s host=%[2]s,%[2]s port=%d,%d target_session_attrs=", primary.DSN(), cluster.Host, primary.Port, standby.Port)
	writers, readers := warmPool(t, both+"read-write"), warmPool(t, both+"prefer-standby")
	strict := warmPool(t, both+"standby")
	insert := func(id int) error {
		_, err := writers.ExecContext(t.Context(), "insert into orders values ($1)", id)
		return err
	}
	require.NoError(t, insert(1))
	assert.Equal(t, primary.Port, servingPort(t, writers))
	assert.Equal(t, standby.Port, servingPort(t, readers))
	require.NoError(t, standby.CatchUp(primary))

	require.NoError(t, primary.Stop(cluster.Immediate))
	var failure *conn.ConnectError
	require.ErrorAs(t, insert(2), &failure, "with no primary, the write is refused before it is sent")
	require.Len(t, failure.Attempts, 2)
	assert.ErrorContains(t, failure.Attempts[1].Err, "the session is read-only")

	require.NoError(t, standby.Promote())
	require.NoError(t, insert(3))
	assert.Equal(t, standby.Port, servingPort(t, writers))
	var ids string
	require.NoError(t, readers.QueryRowContext(t.Context(), "select string_agg(id::text, ',' order by id) from orders").Scan(&ids))
	assert.Equal(t, "1,3", ids)

	if standby.Version >= 14 {
		// A promoted server reports in_hot_standby with a session's next reply, so
		// each pooled connection may serve once more. 13 never reports it.
		var err error
		for range strict.Stats().OpenConnections + 1 {
			if _, err = strict.ExecContext(t.Context(), "select 1"); err != nil {
				break
			}
		}
		assert.ErrorContains(t, err, "the server is not a standby")
	}
}

func TestPooledSessionThatTurnsReadOnlyIsReplaced(t *testing.T) {
	db, err := sql.Open("pqwire", pgtest.Schema(t)+" target_session_attrs=read-write")
	require.NoError(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	exec := func(sql string) error {
		_, err := db.ExecContext(t.Context(), sql)
		return err
	}
	require.NoError(t, exec("create table orders (id int)"))
	require.NoError(t, exec("set default_transaction_read_only = on"))
	if err := exec("insert into orders values (1)"); err != nil {
		// 13 does not report the setting, so only a refused write reveals it.
		require.Equal(t, 13, pgtest.Server(t).Version, "%v", err)
		require.ErrorContains(t, err, "25006")
		require.NoError(t, exec("insert into orders values (1)"))
	}
	var rows int
	require.NoError(t, db.QueryRowContext(t.Context(), "select count(*) from orders").Scan(&rows))
	assert.Equal(t, 1, rows)
}
