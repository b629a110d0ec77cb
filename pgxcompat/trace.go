package pgxcompat

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/tracelog"
)

// tracers are the user's tracer, or those in a multitracer.
type tracers []tracer

type tracer struct {
	pgx.QueryTracer
	conn *pgx.Conn
}

func newTracers(t pgx.QueryTracer) (all tracers) {
	switch t := t.(type) {
	case nil:
		return nil
	case *multitracer.Tracer:
		for _, inner := range t.QueryTracers {
			all = append(all, newTracers(inner)...)
		}
		return all
	case *tracelog.TraceLog: // it cannot take a nil connection, and others cannot take an empty one
		return tracers{{t, new(pgx.Conn)}}
	}
	return tracers{{t, nil}}
}

// each calls f for the tracers that are a T.
func each[T any](all tracers, f func(T, *pgx.Conn)) {
	for _, t := range all {
		if special, ok := t.QueryTracer.(T); ok {
			f(special, t.conn)
		}
	}
}

func (all tracers) startQuery(ctx context.Context, sql string, args []any) context.Context {
	for _, t := range all {
		ctx = t.TraceQueryStart(ctx, t.conn, pgx.TraceQueryStartData{SQL: sql, Args: args})
	}
	return ctx
}

func (all tracers) endQuery(ctx context.Context, tag pgconn.CommandTag, err error) {
	for _, t := range all {
		t.TraceQueryEnd(ctx, t.conn, pgx.TraceQueryEndData{CommandTag: tag, Err: err})
	}
}

// endCommand is endQuery for a transaction command, which has this tag unless it failed.
func (all tracers) endCommand(ctx context.Context, tag string, err error) {
	if err != nil {
		tag = ""
	}
	all.endQuery(ctx, pgconn.NewCommandTag(tag), err)
}

func (all tracers) startBatch(ctx context.Context, batch *pgx.Batch) context.Context {
	each(all, func(t pgx.BatchTracer, c *pgx.Conn) {
		ctx = t.TraceBatchStart(ctx, c, pgx.TraceBatchStartData{Batch: batch})
	})
	return ctx
}

func (all tracers) batchQuery(ctx context.Context, data pgx.TraceBatchQueryData) {
	each(all, func(t pgx.BatchTracer, c *pgx.Conn) { t.TraceBatchQuery(ctx, c, data) })
}

func (all tracers) endBatch(ctx context.Context, err error) {
	each(all, func(t pgx.BatchTracer, c *pgx.Conn) { t.TraceBatchEnd(ctx, c, pgx.TraceBatchEndData{Err: err}) })
}

func (all tracers) startCopy(ctx context.Context, table pgx.Identifier, columns []string) context.Context {
	each(all, func(t pgx.CopyFromTracer, c *pgx.Conn) {
		ctx = t.TraceCopyFromStart(ctx, c, pgx.TraceCopyFromStartData{TableName: table, ColumnNames: columns})
	})
	return ctx
}

func (all tracers) endCopy(ctx context.Context, tag pgconn.CommandTag, err error) {
	each(all, func(t pgx.CopyFromTracer, c *pgx.Conn) {
		t.TraceCopyFromEnd(ctx, c, pgx.TraceCopyFromEndData{CommandTag: tag, Err: err})
	})
}

func (all tracers) startPrepare(ctx context.Context, name, sql string) context.Context {
	each(all, func(t pgx.PrepareTracer, c *pgx.Conn) {
		ctx = t.TracePrepareStart(ctx, c, pgx.TracePrepareStartData{Name: name, SQL: sql})
	})
	return ctx
}

func (all tracers) endPrepare(ctx context.Context, err error) {
	each(all, func(t pgx.PrepareTracer, c *pgx.Conn) { t.TracePrepareEnd(ctx, c, pgx.TracePrepareEndData{Err: err}) })
}
