package query

import (
	"context"
	"fmt"
	"strings"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/state"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// The server is asked two things about a type that is not built in: its shape, when a
// struct is to be written as it, and its OID, when a codec is registered by its name.

const codeQueryCanceled = "57014"

// LearnShapes asks afresh what it takes to write structs as oid.
func (q *Queue) LearnShapes(oid types.OID) error {
	for {
		missing := q.c.state.Types().MissingShape(oid, q.c.state.Moment(q.c.cache.Group()), true)
		if missing == 0 {
			return nil
		}
		if err := q.lookUp(nil, stmt.Need{Shape: missing}); err != nil {
			return err
		}
	}
}

// learnShape takes the answer to a question about a shape, or why there is none.
func (q *Queue) learnShape(oid types.OID, d *description, failure error) error {
	c := q.c
	switch {
	case d.complete, c.Refused(q.x, failure) && c.Status() == session.StatusIdle && !q.x.InGroup():
	case failure == nil: // the server skipped the question
		return result.ErrAborted
	default:
		return failure
	}
	columns := make([]state.Field, len(d.columns))
	for i, column := range d.columns {
		columns[i] = state.Field{Name: strings.Clone(column.Name), Type: column.TypeOID}
	}
	c.state.Types().LearnShape(oid, columns, c.state.Moment(c.cache.Group()))
	return nil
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
	if len(uses) == 0 || !c.state.Types().NamesInDoubt(c.state.Moment(c.cache.Group()), true, uses) {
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
	for i, oid := range uses { // a domain hides the type under it, which is met once that is known
		if base, known := c.cache.BaseType(oid); known && base != oid {
			uses[i] = base
		}
	}
	switch {
	case !c.state.Types().NamesInDoubt(c.state.Moment(c.cache.Group()), last != nil, uses):
		return nil
	case q.noLookups:
		return ErrNeedsLookup
	case q.Unsynced() > 0: // nothing can overtake the open group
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

// askNamesAhead asks in front of what is appended. Where that cannot be done without
// harm it does not ask, and what is known has to do.
func (c *Conn) askNamesAhead(x *session.Exchange, uses []types.OID) (err error) {
	if status := c.session.Status(); status == session.StatusIdle || status == session.StatusInTx {
		x.Ahead(func() { err = c.askNames(x, uses) })
	}
	return err
}

// askNames has the server read each name as it would in a cast. That takes no privilege on
// the catalogs, but a schema that is closed to the role would be an error.
func (c *Conn) askNames(x *session.Exchange, uses []types.OID) error {
	question := c.state.Types().AskNames()
	var rows []string
	for i, name := range question.Names() {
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
			question.Answer(i, *oid, *array)
		}
		return nil
	})
	if err != nil && !c.Refused(x, err) {
		return err
	}
	if e := session.ServerError(err); e != nil && e.Code == codeQueryCanceled {
		return nil // a statement_timeout says nothing of the next try
	}
	question.Close(c.state.Moment(c.cache.Group()), err != nil, uses)
	return nil
}
