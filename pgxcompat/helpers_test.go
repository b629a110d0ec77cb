package pgxcompat_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pgxcompat"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// A db is a pool or a connection, of either library.
type db interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	Query(context.Context, string, ...any) (pgx.Rows, error)
	QueryRow(context.Context, string, ...any) pgx.Row
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
	CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
	Begin(context.Context) (pgx.Tx, error)
	BeginTx(context.Context, pgx.TxOptions) (pgx.Tx, error)
}

func newPool(t *testing.T, dsn string) *pgxcompat.Pool {
	t.Helper()
	p, err := pgxcompat.New(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func connect(t *testing.T, dsn string) *pgxcompat.Conn {
	t.Helper()
	c, err := pgxcompat.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close(context.Background()) })
	return c
}

func connectPgx(t *testing.T, dsn string) *pgx.Conn {
	t.Helper()
	c, err := pgx.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close(context.Background()) })
	return c
}

func exec(t *testing.T, d interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
}, sql string, args ...any) {
	t.Helper()
	_, err := d.Exec(t.Context(), sql, args...)
	require.NoError(t, err, sql)
}

func value[T any](t *testing.T, d interface {
	QueryRow(context.Context, string, ...any) pgx.Row
}, sql string, args ...any) (v T) {
	t.Helper()
	require.NoError(t, d.QueryRow(t.Context(), sql, args...).Scan(&v), sql)
	return v
}

func errOf[T any](_ T, err error) error { return err }

// kindOf is what an application can tell of an error, short of reading its text.
func kindOf(err error) string {
	for _, sentinel := range []error{pgx.ErrNoRows, pgx.ErrTooManyRows, pgx.ErrTxClosed, pgx.ErrTxCommitRollback, errOwn} {
		if err == sentinel { //nolint:errorlint // applications compare these with ==
			return sentinel.Error()
		}
	}
	var scan pgx.ScanArgError
	var server *pgconn.PgError
	switch {
	case errors.As(err, &server):
		return fmt.Sprint(server.Severity, server.Code, server.Message, server.Detail, server.TableName, server.ColumnName, server.ConstraintName)
	case errors.As(err, &scan):
		return fmt.Sprint("scan of ", scan.ColumnIndex, scan.FieldName)
	}
	return "another error"
}

var errOwn = errors.New("the application's own error")

// A transcript is what a scenario has seen.
type transcript []string

func (tr *transcript) note(seen ...any) {
	for i, v := range seen {
		if err, ok := v.(error); ok {
			seen[i] = kindOf(err)
		}
	}
	*tr = append(*tr, fmt.Sprintf("%d: %+v", len(*tr), seen))
}

// likePgx runs a scenario on pgxpool, and on a pool and a connection of the adapter's, each
// in a new schema with a table t. All must see the same.
func likePgx(t *testing.T, scenario func(ctx context.Context, d db, note func(...any))) {
	t.Helper()
	t.Parallel()
	run := func(open func(dsn string) db) (tr transcript) {
		d := open(pgtest.Schema(t) + " synchronous_commit=off")
		exec(t, d, "CREATE TABLE t (id int PRIMARY KEY, name text, late int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
		scenario(t.Context(), d, tr.note)
		tr.note(value[[]int](t, d, "SELECT array_agg(id ORDER BY id) FROM t"))
		return tr
	}
	want := run(func(dsn string) db {
		p, err := pgxpool.New(t.Context(), dsn)
		require.NoError(t, err)
		t.Cleanup(p.Close)
		return p
	})
	var p *pgxcompat.Pool
	assert.Equal(t, want, run(func(dsn string) db { p = newPool(t, dsn); return p }), "pool")
	assert.Zero(t, p.Stat().AcquiredConns())
	assert.Equal(t, want, run(func(dsn string) db { return connect(t, dsn) }), "connection")
}
