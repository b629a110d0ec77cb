package conn

import (
	"context"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/types"
)

// A Description is what the server says about a statement without running it.
type Description struct {
	Params  []types.OID
	Columns []Column // nil if the statement returns no rows
}

// Describe asks the server about sql, and leaves no prepared statement behind.
func (c *Conn) Describe(ctx context.Context, sql string) (Description, error) {
	description, err := c.inner().Describe(ctx, sql)
	return Description(description), err
}

// A Stmt is a prepared statement. It prepares itself again when a schema change,
// DEALLOCATE or DISCARD has made that necessary.
type Stmt query.Stmt

// Prepare makes a named statement on the server of a query or a data change. For
// any other command, and behind a pooler unless the statement mode is named, it
// checks sql and the Stmt runs one-shot.
//
// A Stmt takes [NamedArgs] too. If sql is also valid with @ as the absolute value
// operator, the Description is of that reading.
func (c *Conn) Prepare(ctx context.Context, sql string) (*Stmt, error) {
	return c.PrepareWith(ctx, sql, PrepareOptions{})
}

// PrepareOptions are the choices that Prepare leaves to the driver and the server.
type PrepareOptions struct {
	// Name is the statement's name on the server, for EXECUTE, pg_prepared_statements
	// and the server's log. It is given even behind a pooler, which has to support that.
	// A name that is in use is an error.
	Name string
	// ParamTypes are the types of $1, $2 and so on. The server infers those that are 0
	// or left out.
	ParamTypes []types.OID
}

// PrepareWith is Prepare with options.
func (c *Conn) PrepareWith(ctx context.Context, sql string, options PrepareOptions) (*Stmt, error) {
	stmt, err := c.inner().PrepareWith(ctx, sql, options.Name, options.ParamTypes)
	return (*Stmt)(stmt), err
}

func (s *Stmt) inner() *query.Stmt { return (*query.Stmt)(s) }

// Description is what the server said when the statement was first prepared.
func (s *Stmt) Description() Description { return Description(s.inner().Description()) }

// Exec is [Conn.Exec] for the statement.
func (s *Stmt) Exec(ctx context.Context, args ...any) (CommandTag, error) {
	return (*Conn)(s.inner().Conn()).exec(ctx, query.Request{Prepared: s.inner()}, args)
}

// Query is [Conn.Query] for the statement.
func (s *Stmt) Query(ctx context.Context, args ...any) (*Rows, error) {
	return (*Conn)(s.inner().Conn()).query(ctx, query.Request{Prepared: s.inner()}, args)
}

// QueryRow is [Conn.QueryRow] for the statement.
func (s *Stmt) QueryRow(ctx context.Context, args ...any) *Row {
	var row result.Row
	s.inner().Conn().QueryRow(ctx, &row, query.Request{Prepared: s.inner()}, args)
	return (*Row)(&row)
}

// Close drops the statement. It does not block: the message travels with the
// connection's next statement.
func (s *Stmt) Close() error {
	s.inner().Close()
	return nil
}
