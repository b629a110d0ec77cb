package pqwire_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/pool"
	_ "github.com/pqwire/pqwire/pq"
)

// A route runs a statement on one session, and scans its first row unless dest is nil.
type route func(dest any, query string, args ...any) error

func connectNative(t testing.TB, dsn string) *conn.Conn {
	t.Helper()
	c, err := conn.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func poolOfOne(t testing.TB, dsn string, share bool) *pool.Pool {
	t.Helper()
	p, err := pool.New(t.Context(), dsn, pool.Config{MaxConns: 1, Share: share})
	require.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

func execNative(t testing.TB, q conn.Querier, query string, args ...any) {
	t.Helper()
	_, err := q.Exec(t.Context(), query, args...)
	require.NoError(t, err, query)
}

func textOf(t testing.TB, q conn.Querier, query string, args ...any) (text string) {
	t.Helper()
	require.NoError(t, q.QueryRow(t.Context(), query, args...).Scan(&text), query)
	return text
}

func errOf[T any](_ T, err error) error { return err }

func direct(ctx context.Context, q conn.Querier) route {
	return func(dest any, query string, args ...any) error {
		if dest == nil {
			return errOf(q.Exec(ctx, query, args...))
		}
		return q.QueryRow(ctx, query, args...).Scan(dest)
	}
}

func scanResult(r *pipeline.Result, dest any) (err error) {
	if dest != nil && r.Next() {
		err = r.Scan(dest)
	}
	return cmp.Or(errOf(r.Finish()), err)
}

func throughSQL(driver string, prepare bool) func(*testing.T, string) route {
	return func(t *testing.T, dsn string) route {
		db, err := sql.Open(driver, dsn)
		require.NoError(t, err)
		t.Cleanup(func() { db.Close() })
		db.SetMaxOpenConns(1)
		prepared := map[string]*sql.Stmt{}
		return func(dest any, query string, args ...any) (err error) {
			if prepare && prepared[query] == nil {
				if prepared[query], err = db.PrepareContext(t.Context(), query); err != nil {
					return err
				}
			}
			switch {
			case prepare && dest == nil:
				return errOf(prepared[query].ExecContext(t.Context(), args...))
			case prepare:
				return prepared[query].QueryRowContext(t.Context(), args...).Scan(dest)
			case dest == nil:
				return errOf(db.ExecContext(t.Context(), query, args...))
			}
			return db.QueryRowContext(t.Context(), query, args...).Scan(dest)
		}
	}
}

func throughPipeline(prepare bool) func(*testing.T, string) route {
	return func(t *testing.T, dsn string) route {
		p, err := pipeline.Start(t.Context(), connectNative(t, dsn))
		require.NoError(t, err)
		t.Cleanup(func() { p.Close() })
		prepared := map[string]*pipeline.Stmt{}
		return func(dest any, query string, args ...any) (err error) {
			if prepare && prepared[query] == nil {
				prepared[query], err = p.Prepare(query)
			}
			if prepare {
				err = errors.Join(err, p.QueryPrepared(prepared[query], args...), p.Sync())
			} else {
				err = errors.Join(p.Query(query, args...), p.Sync())
			}
			for p.Next() {
				if r := p.Result(); r.Kind() == pipeline.KindQuery {
					err = errors.Join(err, scanResult(r, dest))
				} else {
					err = errors.Join(err, scanResult(r, nil))
				}
			}
			return err
		}
	}
}

var routes = map[string]func(t *testing.T, dsn string) route{
	"conn": func(t *testing.T, dsn string) route { return direct(t.Context(), connectNative(t, dsn)) },
	"named": func(t *testing.T, dsn string) route {
		return direct(t.Context(), connectNative(t, dsn+" statement_mode=named"))
	},
	"pool": func(t *testing.T, dsn string) route { return direct(t.Context(), poolOfOne(t, dsn, true)) },
	"tx": func(t *testing.T, dsn string) route {
		c := connectNative(t, dsn)
		return func(dest any, query string, args ...any) error {
			tx, err := c.Begin(t.Context())
			if err != nil {
				return err
			}
			err = direct(t.Context(), tx)(dest, query, args...)
			return cmp.Or(err, tx.Commit(t.Context()))
		}
	},
	"prepared": func(t *testing.T, dsn string) route {
		c, prepared := connectNative(t, dsn), map[string]*conn.Stmt{}
		return func(dest any, query string, args ...any) (err error) {
			if prepared[query] == nil {
				if prepared[query], err = c.Prepare(t.Context(), query); err != nil {
					return err
				}
			}
			if dest == nil {
				return errOf(prepared[query].Exec(t.Context(), args...))
			}
			return prepared[query].QueryRow(t.Context(), args...).Scan(dest)
		}
	},
	"batch": func(t *testing.T, dsn string) route {
		c := connectNative(t, dsn)
		return func(dest any, query string, args ...any) error {
			var b pipeline.Batch
			b.Add(query, args...)
			return b.Query(t.Context(), c, func(_ int, r *pipeline.Result) error { return scanResult(r, dest) })
		}
	},
	"pipeline":          throughPipeline(false),
	"pipeline prepared": throughPipeline(true),
	"sql":               throughSQL("pqwire", false),
	"sql prepared":      throughSQL("pqwire", true),
	"pq":                throughSQL("postgres", false),
	"pq prepared":       throughSQL("postgres", true),
}

var lastSchema atomic.Int64

// quickSchema is pgtest.Schema without its two runs of psql, which would take most of
// these tests' time. The schema ends with the server.
func quickSchema(t *testing.T) (dsn string, c *conn.Conn) {
	t.Helper()
	name := fmt.Sprint("quick_", lastSchema.Add(1))
	dsn = pgtest.DSN(t) + " timezone=UTC synchronous_commit=off cancel_grace_period=20s search_path=" + name
	c = connectNative(t, dsn)
	execNative(t, c, "CREATE SCHEMA "+name)
	return dsn, c
}

// onEachRoute runs test in a schema of its own, to which other is a second session.
func onEachRoute(t *testing.T, test func(t *testing.T, do route, other *conn.Conn)) {
	for name, start := range routes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn, other := quickSchema(t)
			test(t, start(t, dsn), other)
		})
	}
}
