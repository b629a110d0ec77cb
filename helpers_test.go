package pqwire_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// A querier is a *sql.DB, *sql.Conn or *sql.Tx.
type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func open(t testing.TB, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("pqwire", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// inEachMode runs test on a pool of one connection with a schema of its own.
func inEachMode(t *testing.T, test func(t *testing.T, db *sql.DB)) {
	t.Helper()
	for _, mode := range []string{"auto", "oneshot", "named"} {
		t.Run(mode, func(t *testing.T) {
			db := open(t, pgtest.Schema(t)+" statement_mode="+mode)
			db.SetMaxOpenConns(1)
			test(t, db)
		})
	}
}

func run(t testing.TB, q querier, query string, args ...any) (rowsAffected int64) {
	t.Helper()
	result, err := q.ExecContext(t.Context(), query, args...)
	require.NoError(t, err)
	rowsAffected, err = result.RowsAffected()
	require.NoError(t, err)
	return rowsAffected
}

func value[T any](t testing.TB, q querier, query string, args ...any) T {
	t.Helper()
	var v T
	require.NoError(t, q.QueryRowContext(t.Context(), query, args...).Scan(&v))
	return v
}
