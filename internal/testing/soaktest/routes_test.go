package soaktest

import (
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
	_ "github.com/pqwire/pqwire/pq"
)

var routeNames = []string{"pqwire", "postgres", "pool", "shared"}

// A route is one way to the server, through a relay of its own. Either db or
// pool is set. Its name is also its sessions' application_name.
type route struct {
	querier
	name     string
	relay    *netfault.Proxy
	db       *sql.DB
	pool     *pool.Pool
	finished [workers]atomic.Int64 // calls, by worker
}

// A querier hides the difference between database/sql and the native API.
type querier struct {
	exec     func(ctx context.Context, sql string, args ...any) error
	query    func(ctx context.Context, sql string, args ...any) (rows, error)
	withConn func(ctx context.Context, f func(*conn.Conn) error) error
}

type rows interface {
	Next() bool
	Scan(...any) error
	Err() error
	Close() error
}

type transaction struct {
	querier
	sql              *sql.Tx // nil in a native one
	commit, rollback func() error
}

func openRoute(t *testing.T, name, dsn string) *route {
	r := &route{name: name, relay: netfault.Start(t, pgtest.Server(t).Addr)}
	dsn = fmt.Sprintf("%s application_name=%s cancel_grace_period=%v statement_cache_size=%d spool_memory=4096",
		r.relay.DSN(dsn), name, grace, cacheSize)
	var err error
	if name == "pool" || name == "shared" {
		r.pool, err = pool.New(t.Context(), dsn, pool.Config{MaxConns: maxConns, Share: name == "shared"})
		require.NoError(t, err)
		r.querier = nativeQuerier(r.pool, r.pool.WithConn)
	} else {
		r.db, err = sql.Open(name, dsn)
		require.NoError(t, err)
		r.db.SetMaxOpenConns(maxConns)
		r.querier = sqlQuerier(r.db)
	}
	t.Cleanup(r.close)
	return r
}

func nativeQuerier(q conn.Querier, withConn func(context.Context, func(*conn.Conn) error) error) querier {
	return querier{
		exec:     func(ctx context.Context, sql string, args ...any) error { return second(q.Exec(ctx, sql, args...)) },
		query:    func(ctx context.Context, sql string, args ...any) (rows, error) { return q.Query(ctx, sql, args...) },
		withConn: withConn,
	}
}

func sqlQuerier(q interface {
	pqwire.Execer
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}) querier {
	return querier{
		exec: func(ctx context.Context, sql string, args ...any) error {
			return second(q.ExecContext(ctx, sql, args...))
		},
		query: func(ctx context.Context, sql string, args ...any) (rows, error) {
			return q.QueryContext(ctx, sql, args...)
		},
		withConn: func(ctx context.Context, f func(*conn.Conn) error) error { return pqwire.WithConn(ctx, q, f) },
	}
}

func (r *route) begin(ctx context.Context) (*transaction, error) {
	if r.db != nil {
		tx, err := r.db.BeginTx(ctx, nil)
		if err != nil {
			return nil, err
		}
		return &transaction{sqlQuerier(tx), tx, tx.Commit, tx.Rollback}, nil
	}
	tx, err := r.pool.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return &transaction{
		querier:  nativeQuerier(tx, func(_ context.Context, f func(*conn.Conn) error) error { return f(tx.Conn()) }),
		commit:   func() error { return tx.Commit(ctx) },
		rollback: func() error { return tx.Rollback(ctx) },
	}, nil
}

// slots returns the number of connections that are idle, and of those in use,
// being opened or waited for.
func (r *route) slots() (idle, busy int) {
	if r.db != nil {
		s := r.db.Stats()
		return s.Idle, s.OpenConnections - s.Idle
	}
	s := r.pool.Stats()
	return s.Idle, s.InUse + s.Connecting + s.Waiting
}

func (r *route) close() {
	if r.db != nil {
		r.db.Close()
	} else {
		r.pool.Close()
	}
}

func second[T any](_ T, err error) error { return err }
