package largeobject

import (
	"context"
	"fmt"
	"io"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

// smallExport is the most that Export gets with one call. A longer object is read
// again from its start, as it may have changed by the time that it is open.
const smallExport = 128 << 10

// Export writes an object to w, as it was when the call began, and returns the
// number of bytes written. It opens a transaction if it needs one and none is open.
func Export(ctx context.Context, c *conn.Conn, oid types.OID, w io.Writer, options ...Option) (_ int64, err error) {
	config, e := collect(options), (*query.Conn)(c)
	span := e.Trace(ctx, tracing.Fastpath, "", nil)
	defer func() { _ = span.End("", err) }()
	defer e.Session().LimitCleanup(ctx)()
	head, err := fetchHead(ctx, e, oid)
	if err != nil {
		return 0, fmt.Errorf("exporting large object %d: %w", oid, classify(err))
	}
	small := len(head) <= smallExport
	content := newContent(ctx, c, config, &pageMap{c: c, live: small}, oid)
	if small {
		content.hold(head)
		n, err := content.WriteTo(w)
		return n, session.MayHaveRun(err)
	}

	var tx *query.Tx
	if e.Status() == session.StatusIdle {
		begin := "BEGIN"
		if config.holes {
			begin = "BEGIN ISOLATION LEVEL REPEATABLE READ" // for the pageMap
		}
		if tx, err = e.Begin(ctx, begin); err != nil {
			return 0, fmt.Errorf("exporting large object %d: %w", oid, err)
		}
		defer tx.Rollback(ctx)
	}
	if err := content.open(); err != nil {
		return 0, err
	}
	defer content.object.Close()
	if config.holes {
		if content.Size, err = content.object.Size(); err != nil {
			return 0, err
		}
	}
	n, err := content.WriteTo(w)
	switch {
	case err != nil:
	case tx != nil:
		err = tx.Commit(ctx) // w may have run statements on the connection
	default:
		err = content.object.Close() // its failure can fail the caller's transaction
	}
	return n, session.MayHaveRun(err)
}

// fetchHead returns the start of an object: a byte more than smallExport, if it has that.
func fetchHead(ctx context.Context, c *query.Conn, oid types.OID) ([]byte, error) {
	x, err := c.Exchange(ctx)
	if err != nil {
		return nil, err
	}
	x.CannotCommit()
	head, err := callForBytes(c, x, loGet, be32(oid), be64(0), be32(smallExport+1))
	return head, x.Close(err)
}
