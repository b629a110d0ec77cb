package servers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	libpq "github.com/lib/pq"
	"github.com/stretchr/testify/require"

	_ "github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// repeats takes a statement past the run at which it is prepared.
const repeats = 4

// bounded returns a context that only a hang outlasts.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func connect(t *testing.T, dsn string) *conn.Conn {
	t.Helper()
	c, err := conn.Connect(bounded(t), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

var allDrivers = []string{"libpq", "pq", "pqwire"}

// eachDriver runs test on a new connection of each driver. "libpq" is lib/pq.
func eachDriver(t *testing.T, dsn string, drivers []string, test func(*testing.T, context.Context, *sql.DB)) {
	for _, name := range drivers {
		t.Run(name, func(t *testing.T) {
			db := open(t, name, dsn)
			defer db.Close()
			db.SetMaxOpenConns(1)
			test(t, bounded(t), db)
		})
	}
}

func open(t *testing.T, driver, dsn string) *sql.DB {
	switch driver {
	case "libpq":
		connector, err := libpq.NewConnector(dsn)
		require.NoError(t, err)
		return sql.OpenDB(connector)
	case "pq":
		connector, err := pq.NewConnector(dsn)
		require.NoError(t, err)
		return sql.OpenDB(connector)
	}
	db, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	return db
}

// sqlState returns the code of any driver's server error, or else a description.
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return fmt.Sprint("not the server's error: ", err)
}

func scan[T any](t *testing.T, row interface{ Scan(...any) error }) (value T) {
	t.Helper()
	require.NoError(t, row.Scan(&value))
	return value
}

func second[T any](_ T, err error) error { return err }

var lastTable atomic.Int64

// newTable creates a table with a new name, on a connection of lib/pq's, so that
// the connection under test has done nothing yet.
func newTable(t *testing.T, dsn, columns string) (name string, count func() int) {
	t.Helper()
	db := open(t, "libpq", dsn)
	t.Cleanup(func() { db.Close() })
	name = fmt.Sprint("t", lastTable.Add(1))
	require.NoError(t, second(db.ExecContext(bounded(t), "CREATE TABLE "+name+" ("+columns+")")))
	return name, func() int { return scan[int](t, db.QueryRowContext(bounded(t), "SELECT count(*) FROM "+name)) }
}
