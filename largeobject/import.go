package largeobject

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/fncall"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

const importSavepoint query.Savepoint = "pqwire_import"

// Import stores all of r as a new object and returns its OID.
//
// It runs in a transaction of its own, or under a savepoint if one is open. If it
// fails, is cancelled or panics, it leaves no object, and the caller's
// transaction goes on. Only if the connection is lost during its own commit may the
// object exist: its OID is then returned with [conn.ErrOutcomeUnknown].
func Import(ctx context.Context, c *conn.Conn, r io.Reader, options ...Option) (_ types.OID, err error) {
	config, e := collect(options), (*query.Conn)(c)
	span := e.Trace(ctx, tracing.Fastpath, "", nil)
	defer func() { _ = span.End("", err) }()
	defer e.Session().LimitCleanup(ctx)()
	// Nothing is taken from r for a connection that cannot store it.
	if err := e.Check(ctx); err != nil {
		return 0, fmt.Errorf("importing a large object: %w", err)
	}
	oid, err := importReader(ctx, c, r, config)
	return oid, session.MayHaveRun(err) // a retry would read r from where this attempt left it
}

func importReader(ctx context.Context, c *conn.Conn, r io.Reader, config *settings) (types.OID, error) {
	e := (*query.Conn)(c)
	guarded := newGuard(ctx, e).reader(r)
	head, whole, err := readHead(guarded, newBuffer(chunkSize))
	if err != nil {
		return 0, err
	}
	if whole && (!config.holes || !hasHole(head)) {
		defer freeBuffer(head)
		config.meter.addBytes(int64(len(head)))
		return importSmall(ctx, e, config.oid, head)
	}
	tx, err := e.BeginOrNest(ctx)
	if err != nil {
		return 0, fmt.Errorf("importing a large object: %w", err)
	}
	defer tx.Rollback(ctx) // fails only if the session is closed, which rolls back too
	p := pump{from: behind(head, whole, guarded), skipHole: fileHoles(r), progress: config.meter.addBytes}
	oid, _, err := importStream(ctx, c, config.oid, p, config.holes)
	if err != nil {
		return 0, err
	}
	freeBuffer(head)
	return commitImport(ctx, tx, oid)
}

// behind returns a reader of head and then, unless that is the whole, of rest.
func behind(head []byte, whole bool, rest io.Reader) io.Reader {
	if whole {
		return bytes.NewReader(head)
	}
	return io.MultiReader(bytes.NewReader(head), rest)
}

func commitImport(ctx context.Context, tx *query.Tx, oid types.OID) (types.OID, error) {
	err := tx.Commit(ctx)
	if err == nil {
		return oid, nil
	}
	if err = fmt.Errorf("importing large object %d: %w", oid, err); errors.Is(err, session.ErrOutcomeUnknown) {
		return oid, err
	}
	return 0, err
}

// importStream makes an object, inside a transaction, and points p at it.
func importStream(ctx context.Context, c *conn.Conn, oid types.OID, p pump, holes bool) (_ types.OID, size int64, err error) {
	if oid, err = create(ctx, c, oid); err != nil {
		return 0, 0, err
	}
	o, err := openUntraced(ctx, c, oid, ReadWrite)
	if err != nil {
		return 0, 0, err
	}
	if p.to = o; holes {
		p.holes = o
	}
	if size, err = p.run(); err != nil {
		return 0, 0, err
	}
	return oid, size, o.Close()
}

// importSmall stores data with one call. In a transaction, the savepoint around it
// goes in the same write. Outside one BEGIN does, and COMMIT follows once the OID is known.
func importSmall(ctx context.Context, c *query.Conn, oid types.OID, data []byte) (types.OID, error) {
	x, err := c.Exchange(ctx)
	if err != nil {
		return 0, fmt.Errorf("importing a large object: %w", err)
	}
	x.CannotCommit()
	args := [][]byte{be32(oid), data}
	if c.Status() == session.StatusIdle {
		return importInOwnTx(ctx, c, x, args)
	}
	oid, began, err := storeBetween(c, x, importSavepoint.SetSQL(), importSavepoint.ReleaseSQL(), func() error {
		return loFromBytea.Append(c, x, allBinary, args, types.Binary)
	})
	if err = x.Close(err); err == nil {
		return oid, nil
	}
	if began && c.Status() == session.StatusFailed {
		_, _ = c.Exec(context.WithoutCancel(ctx), internalSQL(importSavepoint.UndoSQL()), nil) // fails only if the session is closed
	}
	return 0, fmt.Errorf("importing a large object: %w", classify(err))
}

func importInOwnTx(ctx context.Context, c *query.Conn, x *session.Exchange, args [][]byte) (types.OID, error) {
	oid, _, err := storeBetween(c, x, "BEGIN", "", func() error {
		// Should a cancel hit BEGIN, the call would commit by itself. A savepoint fails
		// outside a transaction, and the server then skips the rest of its sync group.
		for _, sql := range []string{importSavepoint.SetSQL(), importSavepoint.ReleaseSQL()} {
			if err := query.AppendCommand(x, sql); err != nil {
				return err
			}
		}
		return loFromBytea.AppendSQL(x, allBinary, args, types.Binary)
	})
	tx := c.AdoptTx()
	defer tx.Rollback(ctx)
	if err = x.Close(err); err != nil {
		return 0, fmt.Errorf("importing a large object: %w", classify(err))
	}
	return commitImport(ctx, tx, oid)
}

// storeBetween sends a call of lo_from_bytea between two commands, of which the second may be
// empty, all in one write. began says that the first succeeded.
func storeBetween(c *query.Conn, x *session.Exchange, before, after string, appendCall func() error) (_ types.OID, began bool, err error) {
	x.Append(&protocol.Query{SQL: before})
	if err := appendCall(); err != nil {
		return 0, false, err
	}
	if after != "" {
		x.Append(&protocol.Query{SQL: after})
	}
	if err := x.Flush(); err != nil {
		return 0, false, err
	}
	err = c.ReceiveInternal(x, before, nil)
	if began = err == nil; c.Closed() {
		return 0, began, err
	}
	var reply fncall.Reply
	if err := reply.Receive(x); err != nil {
		return 0, began, err
	}
	var created int64
	if reply.Err == nil {
		if created, reply.Err = integer(x, reply.Value); reply.Err != nil {
			return 0, began, reply.Err
		}
	}
	if err = cmp.Or(err, reply.Err); after != "" {
		err = cmp.Or(err, c.ReceiveInternal(x, after, nil))
	}
	return types.OID(created), began, err
}
