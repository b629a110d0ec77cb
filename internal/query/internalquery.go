package query

import (
	"cmp"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
)

// The driver's own statements never share a sync group with the caller's. They go
// as simple queries, which every server and pooler speaks.

// InternalQuery runs sql in a round trip of its own, and passes each row to onRow,
// which may be nil. Repeating it must do no harm. Nothing may be in flight or appended.
func (c *Conn) InternalQuery(x *session.Exchange, sql string, onRow func(*result.Record) error) error {
	x.Append(&protocol.Query{SQL: sql})
	if err := x.FlushInternal(); err != nil {
		return err
	}
	return c.ReceiveInternal(x, sql, onRow)
}

// ReceiveInternal reads the whole reply to a simple query of the driver's own.
func (c *Conn) ReceiveInternal(x *session.Exchange, sql string, onRow func(*result.Record) error) error {
	settings := c.state.Starting(0, sqltext.Analyze(sql, c.state.BackslashEscapes()).TxCommands)
	cursor := result.Cursor{Result: result.Result{Settings: settings}}
	r := &cursor.Result
	r.Attach(c, x, nil)
	var rowErr error
	for more := r.FirstSet(); more; more = r.NextSet() {
		for cursor.Start(); cursor.Next(); {
			if row, _ := cursor.Record(); onRow != nil && rowErr == nil {
				rowErr = onRow(row)
			}
		}
	}
	switch {
	case r.Err == nil:
		return rowErr
	case c.session.Err() != nil:
		return r.Err
	case session.ServerError(r.Err) == nil: // it started a COPY
		return x.Malformed(r.Err)
	}
	if err := receiveReady(x); c.session.Err() != nil {
		return err
	}
	return r.Err
}

// receiveReady reads up to a ReadyForQuery, and returns the first error before it.
func receiveReady(x *session.Exchange) (first error) {
	for {
		switch typ, _, err := x.Receive(); typ {
		case 0:
			return err
		case protocol.TypeReadyForQuery:
			return first
		default:
			first = cmp.Or(first, err)
		}
	}
}

// Refused reports whether err is the server's refusal of a statement of the driver's
// own, after which the exchange can go on, rather than an interruption or a loss.
func (c *Conn) Refused(x *session.Exchange, err error) bool {
	return session.ServerError(err) != nil && x.Err() == nil && c.session.Err() == nil
}

const catalogSavepoint Savepoint = "pqwire_catalog"

// A CatalogQuery is a query of the driver's own that the server may refuse, as it
// does to a role that cannot read the catalogs. A transaction survives that.
type CatalogQuery struct {
	sql     string
	guarded bool // by a savepoint
}

// AppendCatalogQuery appends sql. inTx says that it will run in a transaction block.
func AppendCatalogQuery(x *session.Exchange, sql string, inTx bool) CatalogQuery {
	if inTx {
		sql = catalogSavepoint.SetSQL() + "; " + sql + "; " + catalogSavepoint.ReleaseSQL()
	}
	x.Append(&protocol.Query{SQL: sql})
	return CatalogQuery{sql: sql, guarded: inTx}
}

// Receive reads the reply, which must be the last that is owed, and undoes a refusal.
func (q CatalogQuery) Receive(c *Conn, x *session.Exchange, onRow func(*result.Record) error) error {
	sound := c.session.Status() == session.StatusInTx
	err := c.ReceiveInternal(x, q.sql, onRow)
	if q.guarded && sound && c.Refused(x, err) {
		return cmp.Or(c.InternalQuery(x, catalogSavepoint.UndoSQL(), nil), err)
	}
	return err
}
