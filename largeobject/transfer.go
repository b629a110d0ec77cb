package largeobject

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

// Import stores all of r as a new object and returns its OID.
//
// It runs in a transaction of its own, or under a savepoint if one is open. If it
// fails, is cancelled or panics, it leaves no object, and the caller's
// transaction goes on. Only if the connection is lost during its own commit may the
// object exist: its OID is then returned with [conn.ErrOutcomeUnknown].
func Import(ctx context.Context, c *conn.Conn, r io.Reader, options ...Option) (_ types.OID, err error) {
	config := collect(options)
	span := (*query.Conn)(c).Trace(ctx, tracing.Fastpath, "", nil)
	defer func() { _ = span.End("", err) }()
	defer (*query.Conn)(c).Session().LimitCleanup(ctx)()
	tx, err := (*query.Conn)(c).BeginOrNest(ctx)
	if err != nil {
		return 0, fmt.Errorf("importing a large object: %w", err)
	}
	defer tx.Rollback(ctx) // fails only if the session is closed, which rolls back too
	oid, err := importInto(ctx, c, r, config)
	if err != nil {
		// A retry would read r from where this attempt left it.
		return 0, session.MayHaveRun(err)
	}
	if err = tx.Commit(ctx); err == nil {
		return oid, nil
	}
	err = session.MayHaveRun(fmt.Errorf("importing large object %d: %w", oid, err))
	if errors.Is(err, session.ErrOutcomeUnknown) {
		return oid, err
	}
	return 0, err
}

func importInto(ctx context.Context, c *conn.Conn, r io.Reader, config settings) (types.OID, error) {
	oid, err := create(ctx, c, config.oid)
	if err != nil {
		return 0, err
	}
	o, err := openUntraced(ctx, c, oid, ReadWrite)
	if err != nil {
		return 0, err
	}
	if _, err := o.readFrom(r, config.progress); err != nil {
		return 0, err
	}
	return oid, o.Close()
}

// Export writes an object to w, as it was when the call began, and returns the
// number of bytes written. It opens a transaction if none is open.
func Export(ctx context.Context, c *conn.Conn, oid types.OID, w io.Writer, options ...Option) (_ int64, err error) {
	config := collect(options)
	e := (*query.Conn)(c)
	span := e.Trace(ctx, tracing.Fastpath, "", nil)
	defer func() { _ = span.End("", err) }()
	defer e.Session().LimitCleanup(ctx)()
	tx, err := e.BeginIfIdle(ctx)
	if err != nil {
		return 0, fmt.Errorf("exporting large object %d: %w", oid, err)
	}
	if tx != nil {
		defer tx.Rollback(ctx)
	}
	o, err := openUntraced(ctx, c, oid, Snapshot)
	if err != nil {
		return 0, err
	}
	defer o.Close()
	n, err := o.writeTo(w, config.progress)
	switch {
	case err != nil:
	case tx != nil:
		err = tx.Commit(ctx) // w may have run statements on the connection
	default:
		err = o.Close() // its failure can fail the caller's transaction
	}
	return n, session.MayHaveRun(err)
}
