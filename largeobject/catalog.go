package largeobject

import (
	"context"
	"fmt"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/tracing"
	"github.com/pqwire/pqwire/types"
)

// Each of these is a single statement, so it is atomic even outside a transaction.
const (
	createManySQL = "SELECT pg_catalog.array_agg(pg_catalog.lo_create(0)) FROM pg_catalog.generate_series(1, $1::pg_catalog.int4)"
	unlinkSQL     = "SELECT pg_catalog.count(pg_catalog.lo_unlink(o)) FROM pg_catalog.unnest($1::pg_catalog.oid[]) AS o"
)

// Create makes an empty object with the given OID, or with one of the server's
// choice if oid is 0, and returns its OID.
func Create(ctx context.Context, c *conn.Conn, oid types.OID) (types.OID, error) {
	span := (*query.Conn)(c).Trace(ctx, tracing.Fastpath, "", nil)
	oid, err := create(ctx, c, oid)
	return oid, span.End("", err)
}

func create(ctx context.Context, c *conn.Conn, oid types.OID) (types.OID, error) {
	var created int64
	x, err := (*query.Conn)(c).Exchange(ctx)
	if err == nil {
		if x.Session().Status() != session.StatusIdle {
			x.CannotCommit()
		}
		created, err = call((*query.Conn)(c), x, loCreate, be32(oid))
		err = x.Close(err)
	}
	if err != nil {
		return 0, fmt.Errorf("creating a large object: %w", classify(err))
	}
	return types.OID(created), nil
}

// CreateMany makes n empty objects, all or none, and returns their OIDs.
func CreateMany(ctx context.Context, c *conn.Conn, n int) ([]types.OID, error) {
	if n < 0 {
		return nil, fmt.Errorf("cannot create %d large objects: the count is negative", n)
	}
	if n == 0 {
		return nil, nil
	}
	var row result.Row
	var oids []types.OID
	(*query.Conn)(c).QueryRow(ctx, &row, query.Request{SQL: createManySQL, Internal: true}, []any{n})
	if err := row.Scan([]any{&oids}); err != nil {
		return nil, fmt.Errorf("creating %d large objects: %w", n, err)
	}
	return oids, nil
}

// Unlink removes the objects, all or none. One that does not exist, or is named
// twice, is an error. The server locks each until the transaction ends, so
// max_locks_per_transaction limits how many one transaction can remove.
//
// Any [Object] that is open on one of them is closed, even if Unlink fails.
func Unlink(ctx context.Context, c *conn.Conn, oids ...types.OID) error {
	if len(oids) == 0 {
		return nil
	}
	e := (*query.Conn)(c)
	_, err := e.Exec(ctx, query.Request{SQL: unlinkSQL, Internal: true}, []any{oids})
	if !conn.SafeToRetry(err) {
		query.Attachment[descriptors](e).unlinked(oids)
	}
	if err != nil {
		return fmt.Errorf("removing large objects: %w", classify(err))
	}
	return nil
}
