package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	peerpq "github.com/lib/pq"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/bench/internal/libpq"
	"github.com/pqwire/pqwire/bench/internal/raw"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pq"
)

// Env is what a hook or a contender works with. The connections that its methods
// open use default settings but for the busy wait, and are closed
// when the workload leaves the network.
type Env struct {
	Ctx   context.Context // for untimed work
	N     int             // units in a round, at least 1
	DSN   string          // keyword/value, for the network under test
	Admin *conn.Conn      // straight to the server, for untimed work

	directDSN, tlsDSN string       // for loopback, and for this distance with TLS
	verify            func() error // if set, checks what a round has kept, off the clock
	cleanups          []func()
	notes             map[string]float64
}

// Defer arranges a call of f when the workload leaves the network.
func (e *Env) Defer(f func()) { e.cleanups = append(e.cleanups, f) }

func (e *Env) close() {
	for _, f := range slices.Backward(e.cleanups) {
		f()
	}
}

// Note records a further figure of this round, from the round or from Check. Its
// median gets a column under the given name, which should include the unit.
func (e *Env) Note(name string, value float64) { e.notes[name] = value }

// Exec runs each statement on Admin, in a transaction of its own.
func (e *Env) Exec(statements ...string) error {
	for _, s := range statements {
		if _, err := e.Admin.Exec(e.Ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	return nil
}

// Expect fails unless the query, run on Admin, returns the integer want.
func (e *Env) Expect(want int64, query string, args ...any) error {
	var got int64
	if err := e.Admin.QueryRow(e.Ctx, query, args...).Scan(&got); err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	if got != want {
		return fmt.Errorf("%s: got %d, want %d", query, got, want)
	}
	return nil
}

// ownDSN turns off the busy wait, which helps only on the server's own machine.
// A contender's own setting comes later, and so wins.
func (e *Env) ownDSN() string { return "busy_wait=off " + e.DSN }

// Native connects with pqwire.
func (e *Env) Native() (*conn.Conn, error) {
	c, err := conn.Connect(e.Ctx, e.ownDSN())
	if err == nil {
		e.Defer(func() { _ = c.Close() })
	}
	return c, err
}

// with adds a setting to the connection string that open uses.
func with[C any](setting string, open func(*Env) (C, error)) func(*Env) (C, error) {
	return func(e *Env) (C, error) {
		e.DSN += " " + setting
		return open(e)
	}
}

// Pgx connects with pgx.
func (e *Env) Pgx() (*pgx.Conn, error) {
	c, err := pgx.Connect(e.Ctx, e.DSN)
	if err == nil {
		e.Defer(func() { _ = c.Close(e.Ctx) })
	}
	return c, err
}

// Libpq connects with the C library.
func (e *Env) Libpq() (*libpq.Conn, error) {
	c, err := libpq.Connect(e.DSN)
	if err == nil {
		e.Defer(c.Close)
	}
	return c, err
}

// Raw returns a bare socket that is logged in.
func (e *Env) Raw() (*raw.Conn, error) {
	c, err := raw.Connect(e.Ctx, e.DSN)
	if err == nil {
		e.Defer(func() { _ = c.Close() })
	}
	return c, err
}

// DB opens pqwire through database/sql.
func (e *Env) DB() (*sql.DB, error) {
	return e.openDB(pqwire.Driver{}.OpenConnector(e.ownDSN()))
}

// PqDB opens pqwire through package pq.
func (e *Env) PqDB() (*sql.DB, error) {
	return e.openDB(pq.NewConnector(e.ownDSN()))
}

// PgxDB opens pgx through database/sql.
func (e *Env) PgxDB() (*sql.DB, error) {
	config, err := pgx.ParseConfig(e.DSN)
	if err != nil {
		return nil, err
	}
	return e.openDB(stdlib.GetConnector(*config), nil)
}

// LibPqDB opens lib/pq.
func (e *Env) LibPqDB() (*sql.DB, error) {
	return e.openDB(peerpq.NewConnector(e.DSN))
}

func (e *Env) openDB(connector driver.Connector, err error) (*sql.DB, error) {
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	e.Defer(func() { _ = db.Close() })
	return db, db.PingContext(e.Ctx)
}
