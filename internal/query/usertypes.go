package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/internal/usertype"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// The server is asked two things about a type that is not built in: its shape, when a
// value's conversion depends on that, and its OID, when a codec is registered by its name.

const codeQueryCanceled = "57014"

// LearnShapes asks for the present shape of oid, and of the types inside it.
func (q *Queue) LearnShapes(oid types.OID) error {
	for len(q.c.cache.StaleShapes(nil, oid)) > 0 { // an answer can name further types
		if err := q.lookUp(nil, stmt.Need{Shape: oid}); err != nil {
			return err
		}
	}
	return nil
}

// setShape records the description of usertype.ShapeSQL. No columns mean that the server refused it.
func (c *Conn) setShape(oid types.OID, columns []protocol.Column) {
	fields := make([]usertype.Field, len(columns))
	for i, column := range columns {
		fields[i] = usertype.Field{Name: strings.Clone(column.Name), Type: column.TypeOID}
	}
	c.state.Types().SetShape(oid, fields, c.cache.Version())
}

// Types implements result.Conn.
func (c *Conn) Types() *usertype.Catalog { return c.state.Types() }

// DescribeTypes implements result.Conn.
func (c *Conn) DescribeTypes(ctx context.Context, permit session.Permit, oids []types.OID) (described bool, err error) {
	x, err := c.session.Begin(ctx, permit)
	if err != nil {
		return false, err
	}
	// A refusal must not fail the caller's transaction. A type that was described before is not refused.
	isUnknown := func(oid types.OID) bool { return c.Types().Shape(oid).Kind == usertype.Unknown }
	guarded := c.session.Status() == session.StatusInTx && slices.ContainsFunc(oids, isUnknown)
	if guarded {
		err = c.InternalQuery(x, catalogSavepoint.SetSQL(), nil)
		guarded = err == nil
	}
	q := c.Queue(x)
	for i := 0; i < len(oids) && err == nil; i++ {
		err = q.LearnShapes(oids[i])
	}
	described = err == nil && !slices.ContainsFunc(oids, isUnknown)
	switch {
	case guarded && err == nil:
		err = c.InternalQuery(x, catalogSavepoint.ReleaseSQL(), nil)
	case guarded && c.Refused(x, err):
		err = cmp.Or(c.InternalQuery(x, catalogSavepoint.UndoSQL(), nil), x.Err())
	}
	return described, x.Close(err)
}

// RefreshShape asks for the present fields of a type that a struct is about to be written as.
func (c *Conn) RefreshShape(ctx context.Context, oid types.OID) error {
	_, err := c.DescribeTypes(ctx, c.permit, []types.OID{oid})
	return err
}

// permitFor returns the permit that a request runs under.
func (c *Conn) permitFor(req Request) session.Permit {
	if req.Tx != nil {
		return req.Tx
	}
	return c.permit
}

// FindNamedTypes finds the types whose codecs are registered by name, for a new connection.
func (c *Conn) FindNamedTypes(ctx context.Context) error {
	if !c.state.Types().HasNames() {
		return nil
	}
	x, err := c.Borrow(ctx)
	if err != nil {
		return err
	}
	return x.Close(c.askNames(x, nil))
}

// RefreshNamedTypes finds them again if these columns may have one that is new. Nothing
// may be in flight.
func (c *Conn) RefreshNamedTypes(x *session.Exchange, columns []protocol.Column) error {
	if !c.state.Types().HasNames() {
		return nil
	}
	uses := userTypes(&stmt.Description{Columns: columns})
	if len(uses) == 0 || !c.state.Types().NamesStale(c.cache.Version(), true, uses) {
		return nil
	}
	return c.askNamesAhead(x, uses)
}

// refreshNamedTypes is RefreshNamedTypes before a run of st. The question takes a
// transaction's snapshot, so it is not asked ahead of a command such as LOCK.
func (q *Queue) refreshNamedTypes(st *stmt.Statement) error {
	c := q.c
	if !c.state.Types().HasNames() || st.Info.Params == 0 && !st.Info.ReturnsRows {
		return nil
	}
	last := st.LastDescription()
	uses := userTypes(last)
	for i, oid := range uses { // a domain uses the codec of the type under it, so that type is the one to check
		if base, known := c.cache.BaseType(oid); known && base != oid {
			uses[i] = base
		}
	}
	switch {
	case !c.state.Types().NamesStale(c.cache.Version(), last != nil, uses):
		return nil
	case q.noLookups:
		return ErrNeedsLookup
	case q.Unsynced() > 0: // a part of the caller's group is sent, so the question cannot go before it
		return nil
	}
	if err := q.awaitSynced(); err != nil {
		return err
	}
	return c.askNamesAhead(q.x, uses)
}

func userTypes(d *stmt.Description) (oids []types.OID) {
	if d == nil {
		return nil
	}
	for _, oid := range d.Params {
		if types.Name(oid) == "" {
			oids = append(oids, oid)
		}
	}
	for _, column := range d.Columns {
		if types.Name(column.TypeOID) == "" {
			oids = append(oids, column.TypeOID)
		}
	}
	return oids
}

// askNamesAhead asks before the messages that are appended but not sent. In a failed
// transaction, or in the middle of a sync group, it does not ask, and the last answer stays.
func (c *Conn) askNamesAhead(x *session.Exchange, uses []types.OID) (err error) {
	if status := c.session.Status(); status == session.StatusIdle || status == session.StatusInTx {
		x.Ahead(func() { err = c.askNames(x, uses) })
	}
	return err
}

// askNames has the server read each name as it would in a cast. That takes no privilege on
// the catalogs, but a schema that is closed to the role would be an error.
func (c *Conn) askNames(x *session.Exchange, uses []types.OID) error {
	lookup := c.state.Types().LookUpNames()
	var rows []string
	for i, name := range lookup.Names() {
		quoted, visible := sqltext.QuoteIdentifier(name.Type), "true"
		if name.Schema != "" {
			quoted = sqltext.QuoteIdentifier(name.Schema, name.Type)
			visible = fmt.Sprintf("pg_catalog.has_schema_privilege(pg_catalog.to_regnamespace(%s), 'USAGE')", sqltext.QuoteLiteral(sqltext.QuoteIdentifier(name.Schema)))
		}
		rows = append(rows, fmt.Sprintf("SELECT %d, pg_catalog.to_regtype(%s)::pg_catalog.oid, pg_catalog.to_regtype(%s)::pg_catalog.oid WHERE %s",
			i, sqltext.QuoteLiteral(quoted), sqltext.QuoteLiteral(quoted+"[]"), visible))
	}
	c.cache.UnnamedReplaced()
	asked := AppendCatalogQuery(x, strings.Join(rows, " UNION ALL "), c.session.Status() != session.StatusIdle)
	if err := x.FlushInternal(); err != nil {
		return err
	}
	err := asked.Receive(c, x, func(row *result.Record) error {
		var i int
		var oid, array *types.OID
		if row.Scan([]any{&i, &oid, &array}) == nil && oid != nil {
			if array == nil {
				array = new(types.OID)
			}
			lookup.Answer(i, *oid, *array)
		}
		return nil
	})
	if err != nil && !c.Refused(x, err) {
		return err
	}
	if e := session.ServerError(err); e != nil && e.Code == codeQueryCanceled {
		return nil // a timeout is not recorded as a refusal, so the next statement asks again
	}
	lookup.Close(c.cache.Version(), err != nil, uses)
	return nil
}
