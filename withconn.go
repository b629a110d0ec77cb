package pqwire

import (
	"context"
	"database/sql"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/sqldriver"
)

// An Execer is a [*sql.DB], [*sql.Conn] or [*sql.Tx], or a wrapper of one such as
// sqlx's types and GORM's ConnPool.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// WithConn calls f, at most once, with the native connection behind q, and
// returns f's error. The connection must come from this driver or package pq.
//
// f must not use q, which is locked meanwhile. If q is a *sql.DB, the connection
// goes back to the pool afterwards, or is closed if f left a transaction or a
// result open. With a *sql.Conn or *sql.Tx, what f opened may be used until q
// ends, though never at the same time as q.
func WithConn(ctx context.Context, q Execer, f func(*conn.Conn) error) error {
	return sqldriver.Visit(ctx, q, f)
}
