package pgxcompat

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pool"
)

// A target is a native pool, connection or transaction.
type target interface {
	Exec(ctx context.Context, sql string, args ...any) (conn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (*conn.Rows, error)
	Acquire(context.Context) (*conn.Held, error)
}

// A querier has the methods that a pool, a connection and a transaction share.
type querier struct {
	*adapter
	target target
	names  *statementNames
}

// An adapter is what a pool has in common with its connections and transactions.
type adapter struct {
	maps    typeMaps
	tracers tracers
	tables  tableTypes
}

func newAdapter(options Options) *adapter {
	return &adapter{maps: typeMaps{extend: options.Types}, tracers: newTracers(options.Tracer)}
}

func newQuerier(t target, options Options) querier {
	return querier{adapter: newAdapter(options), target: t, names: new(statementNames)}
}

// on returns a querier for a connection or a transaction of q's.
func (q *querier) on(t target) querier {
	names := q.names
	if _, isPool := q.target.(*pool.Pool); isPool { // others may give the same names to other texts
		names = &statementNames{outer: names}
	}
	return querier{adapter: q.adapter, target: t, names: names}
}

// Exec runs sql and drops any rows. Without arguments, sql may hold several statements.
func (q *querier) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	ctx = q.tracers.startQuery(ctx, sql, args)
	m := q.maps.get()
	var tag conn.CommandTag
	s, err := q.statement(ctx, sql, args)
	if err == nil {
		tag, err = q.target.Exec(ctx, s.sql, m.bind(s.args, nil)...)
		err = translate(err)
	}
	q.maps.put(m)
	q.tracers.endQuery(ctx, commandTag(tag), err)
	return commandTag(tag), err
}

// Query runs sql and streams its rows. They are never nil, and report an error too.
func (q *querier) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	r := q.query(ctx, sql, args)
	return r, r.err
}

// QueryRow is Query for the first row. Any error is returned by its Scan.
func (q *querier) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	target, ok := q.target.(conn.Querier)
	if !ok || q.tracers != nil { // a tracer wants the tag, which only rows have
		return (*row)(q.query(ctx, sql, args))
	}
	s, err := q.statement(ctx, sql, args)
	if err != nil {
		return &row{err: err}
	}
	m := q.maps.get()
	return &heldRow{native: *target.QueryRow(ctx, s.sql, m.bind(s.args, s.formatsIn(m))...), rows: rows{adapter: q.adapter, m: m}, byMap: s.formats == nil}
}

func (q *querier) query(ctx context.Context, sql string, args []any) *rows {
	r := &rows{adapter: q.adapter, ctx: q.tracers.startQuery(ctx, sql, args), m: q.maps.get()}
	s, err := q.statement(r.ctx, sql, args)
	if err != nil {
		r.fail(err)
		return r
	}
	native, err := q.target.Query(r.ctx, s.sql, r.m.bind(s.args, s.formatsIn(r.m))...)
	if err != nil {
		r.fail(translate(err))
		return r
	}
	r.open(loneResult{native}, s.formats == nil)
	return r
}

func commandTag(tag conn.CommandTag) pgconn.CommandTag { return pgconn.NewCommandTag(string(tag)) }
