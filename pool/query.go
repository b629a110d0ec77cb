package pool

import (
	"context"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
)

var _ conn.Querier = (*Pool)(nil)

// Exec is [conn.Conn.Exec] on some connection.
func (p *Pool) Exec(ctx context.Context, sql string, args ...any) (tag conn.CommandTag, err error) {
	var shared answer
	pc, args, answered := p.tryShared(ctx, sql, args, wantTag, &shared)
	if answered {
		return conn.CommandTag(shared.tag), shared.err
	}
	pc, err = p.attempt(ctx, pc, sql, func(pc *pooledConn) (err error) {
		tag, err = pc.conn.Exec(ctx, sql, args...)
		return err
	})
	if err == nil {
		pc.release()
	}
	return tag, err
}

// Query is [conn.Conn.Query] on some connection, which it keeps until the rows
// are read to their end or closed, even if ctx ends first.
func (p *Pool) Query(ctx context.Context, sql string, args ...any) (rows *conn.Rows, err error) {
	var shared answer
	pc, args, answered := p.tryShared(ctx, sql, args, wantRows, &shared)
	if answered && shared.err != nil {
		return (*conn.Rows)(result.FailedRows(shared.err)), shared.err
	} else if answered {
		return (*conn.Rows)(shared.rows), nil
	}
	pc, err = p.attempt(ctx, pc, sql, func(pc *pooledConn) (err error) {
		rows, err = pc.conn.Query(ctx, sql, args...)
		return err
	})
	if err != nil {
		return (*conn.Rows)(result.FailedRows(err)), err
	}
	(*result.Rows)(rows).OnClose(pc.release)
	return rows, nil
}

// QueryRow is [conn.Conn.QueryRow] on some connection, which is free again
// before it returns.
func (p *Pool) QueryRow(ctx context.Context, sql string, args ...any) *conn.Row {
	var row conn.Row // small enough to inline, so that row stays on the caller's stack
	p.queryRow(ctx, &row, sql, args)
	return &row
}

func (p *Pool) queryRow(ctx context.Context, into *conn.Row, sql string, args []any) {
	row := (*result.Row)(into)
	var shared answer
	pc, args, answered := p.tryShared(ctx, sql, args, wantRow, &shared)
	if answered {
		*row = shared.row
		row.Fail(shared.err)
		return
	}
	pc, err := p.attempt(ctx, pc, sql, func(pc *pooledConn) error {
		pc.inner().QueryRow(ctx, row, query.Request{SQL: sql}, args)
		return row.Err()
	})
	if row.Fail(err); err == nil {
		pc.release()
	}
}

// Ping checks that the server answers.
func (p *Pool) Ping(ctx context.Context) error {
	pc, err := p.attempt(ctx, nil, "", func(pc *pooledConn) error { return pc.conn.Ping(ctx) })
	if err == nil {
		pc.release()
	}
	return err
}

// Begin is [conn.Conn.Begin] on a connection that it keeps until Commit or Rollback.
func (p *Pool) Begin(ctx context.Context) (*conn.Tx, error) { return p.BeginTx(ctx, conn.TxOptions{}) }

// BeginTx is Begin with options.
func (p *Pool) BeginTx(ctx context.Context, options conn.TxOptions) (tx *conn.Tx, err error) {
	pc, err := p.attempt(ctx, nil, "", func(pc *pooledConn) (err error) {
		tx, err = pc.conn.BeginTx(ctx, options)
		return err
	})
	if err == nil {
		(*query.Tx)(tx).OnEnd(pc.release)
	}
	return tx, err
}
