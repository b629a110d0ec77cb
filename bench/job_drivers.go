package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	peerpq "github.com/lib/pq"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/pool"
	"github.com/pqwire/pqwire/pq"
)

// A driverUse is how the users of one driver would do a job.
type driverUse struct {
	name      string
	family    family
	connect   func(e *Env, conns int) (client, error) // a pool, unless conns is 0
	arg, dest func(any) any                           // wrap what the driver does not take as it is
}

// A client has a way to send each grouping of calls.
type client struct {
	singly, transaction, batch func(context.Context, []call) error
}

var (
	ownArray   = forArrays(func(v any) any { return pq.Array(v) })
	libPqArray = forArrays(func(v any) any { return peerpq.Array(v) })

	ownNative = driverUse{"pqwire", ownFamily, connectOwn, asIs, asIs}
	pgxNative = driverUse{"pgx", pgxFamily, connectPgx, asIs, asIs}
	ownSQL    = driverUse{"pqwire", sqlFamily, connectSQL((*Env).DB), asIs, ownArray}
	pgxSQL    = driverUse{"pgx", sqlFamily, connectSQL((*Env).PgxDB), asIs, ownArray} // a slower scanner would be no measure of the driver
	ownPq     = driverUse{"pqwire", sqlFamily, connectSQL((*Env).PqDB), ownArray, ownArray}
	libPq     = driverUse{"lib/pq", sqlFamily, connectSQL((*Env).LibPqDB), libPqArray, libPqArray}
)

func asIs(v any) any { return v }

func forArrays(wrap func(any) any) func(any) any {
	return func(v any) any {
		switch v := v.(type) {
		case []int64, []float32, *[]int64, *[]float32, *[]string:
			return wrap(v)
		case [][16]byte: // lib/pq has no type for UUIDs
			texts := make([]string, len(v))
			for i, id := range v {
				texts[i] = string(appendText(nil, id))
			}
			return wrap(texts)
		}
		return v
	}
}

func connectOwn(e *Env, conns int) (client, error) {
	if conns > 0 {
		p, err := pool.New(e.Ctx, e.ownDSN(), pool.Config{MaxConns: conns})
		if err == nil {
			e.Defer(func() { _ = p.Close() })
		}
		return client{singly: func(ctx context.Context, calls []call) error { return runOwn(ctx, p, calls) }}, err
	}
	c, err := e.Native()
	return client{
		singly: func(ctx context.Context, calls []call) error { return runOwn(ctx, c, calls) },
		transaction: func(ctx context.Context, calls []call) error {
			tx, err := c.Begin(ctx)
			if err != nil {
				return err
			}
			defer tx.Rollback(ctx)
			if err := runOwn(ctx, tx, calls); err != nil {
				return err
			}
			return tx.Commit(ctx)
		},
		batch: func(ctx context.Context, calls []call) error {
			var batch pipeline.Batch
			for _, call := range calls {
				batch.Add(call.sql, call.args...)
			}
			return batch.Query(ctx, c, func(i int, result *pipeline.Result) error {
				if calls[i].sink == nil {
					return nil
				}
				return calls[i].sink.read(result)
			})
		},
	}, err
}

func runOwn(ctx context.Context, q conn.Querier, calls []call) (err error) {
	for _, c := range calls {
		switch {
		case c.sink == nil:
			_, err = q.Exec(ctx, c.sql, c.args...)
		case c.sink.collectOwn != nil:
			err = c.sink.collectOwn(q.Query(ctx, c.sql, c.args...))
		case c.one:
			err = c.sink.kept(q.QueryRow(ctx, c.sql, c.args...).Scan(c.sink.dest...))
		default:
			var rows *conn.Rows
			if rows, err = q.Query(ctx, c.sql, c.args...); err == nil {
				err = cmp.Or(c.sink.read(rows), rows.Close())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func connectPgx(e *Env, conns int) (client, error) {
	if conns > 0 {
		p, err := pgxpool.New(e.Ctx, fmt.Sprintf("%s pool_max_conns=%d", e.DSN, conns))
		if err == nil {
			e.Defer(p.Close)
		}
		return client{singly: func(ctx context.Context, calls []call) error { return runPgx(ctx, p, calls) }}, err
	}
	c, err := e.Pgx()
	return client{
		singly: func(ctx context.Context, calls []call) error { return runPgx(ctx, c, calls) },
		transaction: func(ctx context.Context, calls []call) error {
			tx, err := c.Begin(ctx)
			if err != nil {
				return err
			}
			defer tx.Rollback(ctx)
			if err := runPgx(ctx, tx, calls); err != nil {
				return err
			}
			return tx.Commit(ctx)
		},
		batch: func(ctx context.Context, calls []call) error {
			var batch pgx.Batch
			for _, call := range calls {
				if queued := batch.Queue(call.sql, call.args...); call.sink != nil {
					queued.Query(func(rows pgx.Rows) error { return call.sink.read(rows) })
				}
			}
			return c.SendBatch(ctx, &batch).Close()
		},
	}, err
}

type pgxQuerier interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	Query(context.Context, string, ...any) (pgx.Rows, error)
	QueryRow(context.Context, string, ...any) pgx.Row
}

func runPgx(ctx context.Context, q pgxQuerier, calls []call) (err error) {
	for _, c := range calls {
		switch {
		case c.sink == nil:
			_, err = q.Exec(ctx, c.sql, c.args...)
		case c.sink.collectPgx != nil:
			rows, _ := q.Query(ctx, c.sql, c.args...) // the rows report the error
			err = c.sink.collectPgx(rows)
		case c.one:
			err = c.sink.kept(q.QueryRow(ctx, c.sql, c.args...).Scan(c.sink.dest...))
		default:
			rows, _ := q.Query(ctx, c.sql, c.args...)
			err = c.sink.read(rows)
			rows.Close()
			err = cmp.Or(err, rows.Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func connectSQL(open func(*Env) (*sql.DB, error)) func(*Env, int) (client, error) {
	return func(e *Env, conns int) (client, error) {
		db, err := open(e)
		if err == nil && conns > 0 {
			db.SetMaxOpenConns(conns)
			db.SetMaxIdleConns(conns)
		}
		return client{
			singly: func(ctx context.Context, calls []call) error { return runSQL(ctx, db, calls) },
			transaction: func(ctx context.Context, calls []call) error {
				tx, err := db.BeginTx(ctx, nil)
				if err != nil {
					return err
				}
				defer tx.Rollback()
				if err := runSQL(ctx, tx, calls); err != nil {
					return err
				}
				return tx.Commit()
			},
		}, err
	}
}

type sqlQuerier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func runSQL(ctx context.Context, q sqlQuerier, calls []call) (err error) {
	for _, c := range calls {
		switch {
		case c.sink == nil:
			_, err = q.ExecContext(ctx, c.sql, c.args...)
		case c.one:
			err = c.sink.kept(q.QueryRowContext(ctx, c.sql, c.args...).Scan(c.sink.dest...))
		default:
			var rows *sql.Rows
			if rows, err = q.QueryContext(ctx, c.sql, c.args...); err == nil {
				err = cmp.Or(c.sink.read(rows), rows.Err(), rows.Close())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
