package pgxcompat

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/pool"
)

// A Pool has the methods of pgxpool's. It is safe for concurrent use.
type Pool struct {
	querier
	native *pool.Pool
}

// New returns a pool for dsn, which may have pgx's and pgxpool's keys. It connects
// when it is first used.
func New(ctx context.Context, dsn string) (*Pool, error) {
	config, err := ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	native, err := pool.ConnectConfig(ctx, config, pool.Config{Lazy: true})
	if err != nil {
		return nil, translate(err)
	}
	return Wrap(native, Options{}), nil
}

// Wrap gives a native pool pgxpool's methods. Both can be used side by side, and
// closing either closes both.
func Wrap(native *pool.Pool, options Options) *Pool {
	return &Pool{querier: newQuerier(native, options), native: native}
}

// Native returns the pool underneath.
func (p *Pool) Native() *pool.Pool { return p.native }

// Acquire lends a connection until its Release.
func (p *Pool) Acquire(ctx context.Context) (*Conn, error) {
	held, err := p.native.Acquire(ctx)
	if err != nil {
		return nil, translate(err)
	}
	return &Conn{querier: p.on(held.Conn), native: held.Conn, held: held}, nil
}

// AcquireFunc calls f with a connection, and releases that afterwards.
func (p *Pool) AcquireFunc(ctx context.Context, f func(*Conn) error) error {
	c, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	defer c.Release()
	return f(c)
}

// AcquireAllIdle acquires the connections that are idle now.
func (p *Pool) AcquireAllIdle(ctx context.Context) []*Conn {
	var conns []*Conn
	for _, held := range p.native.AcquireIdle(ctx) {
		conns = append(conns, &Conn{querier: p.on(held.Conn), native: held.Conn, held: held})
	}
	return conns
}

// Begin opens a transaction on a connection that it keeps until Commit or Rollback.
func (p *Pool) Begin(ctx context.Context) (pgx.Tx, error) { return p.BeginTx(ctx, pgx.TxOptions{}) }

// BeginTx is Begin with options.
func (p *Pool) BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	return p.begin(ctx, p.native, options)
}

// Ping checks that the server answers.
func (p *Pool) Ping(ctx context.Context) error { return translate(p.native.Ping(ctx)) }

// Config returns the settings in force.
func (p *Pool) Config() pool.Config { return p.native.Config() }

// Stat returns the pool's present state.
func (p *Pool) Stat() *Stat { return &Stat{p.native.Stats()} }

// Reset replaces every connection, each when its user is done with it.
func (p *Pool) Reset() { p.native.Reset() }

// Close closes the idle connections, and each of the others when its user is done
// with it. It does not wait for those.
func (p *Pool) Close() { _ = p.native.Close() }
