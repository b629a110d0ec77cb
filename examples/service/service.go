package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"iter"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/notify"
	"github.com/pqwire/pqwire/pool"
)

//go:embed schema.sql
var schema string

// A Service runs each request in a transaction of its tenant.
type Service struct {
	db       *pool.Pool
	listener *notify.Listener
}

// Open connects, and creates the schema if it is not there.
func Open(ctx context.Context, dsn string) (*Service, error) {
	db, err := pool.New(ctx, dsn, pool.Config{})
	if err != nil {
		return nil, err
	}
	s := &Service{db: db}
	if err = conn.InTx(ctx, db, conn.TxOptions{}, func(tx *conn.Tx) error { return migrate(ctx, tx) }); err == nil {
		s.listener, err = notify.Listen(ctx, db.ConnConfig(), notify.Options{}, "accounts")
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func migrate(ctx context.Context, db conn.Querier) error {
	var exists, guarded bool
	if err := db.QueryRow(ctx, "SELECT to_regclass('accounts') IS NOT NULL").Scan(&exists); err != nil {
		return err
	}
	if !exists {
		if _, err := db.Exec(ctx, schema); err != nil {
			return err
		}
	}
	if err := db.QueryRow(ctx, "SELECT row_security_active('accounts')").Scan(&guarded); err != nil {
		return err
	}
	if !guarded {
		return errors.New("this role would see every tenant's rows: connect as one that is no superuser and has no BYPASSRLS")
	}
	return nil
}

// Close gives up the connections.
func (s *Service) Close() error { return errors.Join(s.listener.Close(), s.db.Close()) }

// As calls work in a transaction that sees only the tenant's rows, and again after a conflict.
func (s *Service) As(ctx context.Context, tenant string, work func(Repository) error) error {
	return conn.InTx(ctx, s.db, conn.TxOptions{Isolation: sql.LevelSerializable}, func(tx *conn.Tx) error {
		// The setting ends with the transaction, so it cannot reach the connection's next user.
		if _, err := tx.Exec(ctx, "SELECT set_config('app.tenant', $1, true)", tenant); err != nil {
			return err
		}
		return work(Repository{tx})
	})
}

// anyTenant is what Changes yields when it may have missed some.
const anyTenant = ""

// Changes yields each tenant whose accounts have changed, in this process or another.
func (s *Service) Changes(ctx context.Context) iter.Seq[string] {
	return func(yield func(string) bool) {
		for event := range s.listener.Events(ctx) {
			tenant := anyTenant
			if n, ok := event.(notify.Notification); ok {
				tenant = n.Payload
			}
			if !yield(tenant) {
				return
			}
		}
	}
}
