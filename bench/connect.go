package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
)

const encryptedSQL = "SELECT ssl FROM pg_stat_get_activity(pg_backend_pid())"

func init() {
	connect := func(name, about string, own func(*Env) (Round, error), peer string, open func(*Env) (Round, error)) {
		overTLS := func(open func(*Env) (Round, error)) func(*Env) (Round, error) {
			return func(e *Env) (Round, error) {
				e.DSN = e.tlsDSN
				return open(e)
			}
		}
		register(Workload{
			Name: name, About: "Connect with TLS and SCRAM on any network, run one query and close, " + about, Unit: "connection", N: 8, RelayN: 5,
			Contenders: []Contender{{Name: "pqwire", Open: overTLS(own)}, {Name: peer, Open: overTLS(open)}},
			Targets:    ties(peer),
		})
	}
	connect("connect/native", "natively.", reconnectNative, "pgx", reconnectPgx)
	connect("connect/sql", "through database/sql.", reconnectDB((*Env).DB), "pgx", reconnectDB((*Env).PgxDB))
	connect("connect/pq", "under package pq.", reconnectDB((*Env).PqDB), "lib/pq", reconnectDB((*Env).LibPqDB))
}

// reconnect repeats a visit, which scans the result of encryptedSQL. The settings
// are parsed only once, as in a pool.
func reconnect(e *Env, visit func(ctx context.Context, encrypted *bool) error) Round {
	return func(ctx context.Context) error {
		for range e.N {
			var encrypted bool
			if err := visit(ctx, &encrypted); err != nil {
				return err
			}
			if !encrypted {
				return errors.New("wrong result: the connection has no TLS")
			}
		}
		return nil
	}
}

func reconnectNative(e *Env) (Round, error) {
	config, err := conn.ParseConfig(e.ownDSN())
	return reconnect(e, func(ctx context.Context, encrypted *bool) error {
		c, err := conn.ConnectConfig(ctx, config)
		if err != nil {
			return err
		}
		return errors.Join(c.QueryRow(ctx, encryptedSQL).Scan(encrypted), c.Close())
	}), err
}

func reconnectPgx(e *Env) (Round, error) {
	config, err := pgx.ParseConfig(e.DSN)
	return reconnect(e, func(ctx context.Context, encrypted *bool) error {
		c, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return err
		}
		return errors.Join(c.QueryRow(ctx, encryptedSQL).Scan(encrypted), c.Close(ctx))
	}), err
}

func reconnectDB(open func(*Env) (*sql.DB, error)) func(*Env) (Round, error) {
	return func(e *Env) (Round, error) {
		db, err := open(e)
		if err != nil {
			return nil, err
		}
		db.SetMaxIdleConns(0)
		return reconnect(e, func(ctx context.Context, encrypted *bool) error {
			return db.QueryRowContext(ctx, encryptedSQL).Scan(encrypted)
		}), nil
	}
}
