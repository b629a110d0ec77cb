package pgxcompat_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func openSQL(t *testing.T, driver, dsn string) *sql.DB {
	t.Helper()
	d, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

func describeColumn(t *testing.T, d *sql.DB, query string) string {
	rows, err := d.QueryContext(t.Context(), query)
	require.NoError(t, err, query)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	require.NoError(t, err)
	var v any
	require.True(t, rows.Next())
	require.NoError(t, rows.Scan(&v))
	c := columns[0]
	return fmt.Sprintf("%#v %s %s %s %s %s %s", v, c.Name(), c.DatabaseTypeName(), c.ScanType(), fmt.Sprint(c.Length()), fmt.Sprint(c.DecimalSize()), fmt.Sprint(c.Nullable()))
}

func TestDatabaseSQLGivesWhatPgxGives(t *testing.T) {
	t.Parallel()
	dsn, names := typesDatabase(t)
	peer, own := openSQL(t, "pgx", dsn), openSQL(t, "pgxcompat", dsn)
	for _, name := range names {
		for _, text := range textsOf(name) {
			query := "SELECT " + literal(name, text)
			want := describeColumn(t, peer, query)
			for range 3 {
				assert.Equal(t, want, describeColumn(t, own, query), query)
			}
		}
	}
}

// sixteen is a Valuer that gives a uuid as its bytes.
type sixteen struct{ sql.Null[[]byte] }

func TestDatabaseSQLBehavesAsPgx(t *testing.T) {
	t.Parallel()
	scenario := func(driver string) (tr transcript) {
		d, ctx := openSQL(t, driver, pgtest.Schema(t)+" default_query_exec_mode=cache_statement"), t.Context()
		affected := func(result sql.Result, err error) {
			if tr.note(err); err == nil {
				tr.note(result.RowsAffected())
			}
		}
		affected(d.ExecContext(ctx, "CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1), (2)"))
		stmt, err := d.PrepareContext(ctx, insert)
		require.NoError(t, err)
		defer stmt.Close()
		for run := range 3 {
			affected(stmt.ExecContext(ctx, pgtype.Int4{Int32: int32(10 + run), Valid: true}, pgtype.Text{}))
			affected(stmt.ExecContext(ctx, 1, "twice"))
			affected(d.ExecContext(ctx, insert, sql.Named("b", 20+run), sql.Named("a", "by position")))
			affected(d.ExecContext(ctx, "UPDATE t SET name = @name", pgx.NamedArgs{"name": "n"}))

			var id pgtype.UUID
			var number pgtype.Numeric
			var interval pgtype.Interval
			var list []int
			tr.note(d.QueryRowContext(ctx, "SELECT $1::uuid, $2::numeric, $3::interval, $4::int[]",
				sixteen{sql.Null[[]byte]{V: []byte("0123456789abcdef"), Valid: true}}, 1.5, time.Hour, []int{1, 2},
			).Scan(&id, &number, &interval, pgtype.NewMap().SQLScanner(&list)), id, number, interval, list)
			tr.note(d.QueryRowContext(ctx, "SELECT '{3}'::int[]", pgx.QueryExecModeSimpleProtocol).Scan(&list) == nil, list) // from Go 1.27
			tr.note(d.QueryRowContext(ctx, "SELECT 1 WHERE false").Scan(new(int)) == sql.ErrNoRows)
			tr.note(d.QueryRowContext(ctx, "SELECT 1 / $1", 0).Scan(new(int)))
		}
		tr.note(errOf(d.PrepareContext(ctx, "SELECT nonsense")) != nil)
		for _, level := range []sql.IsolationLevel{sql.LevelDefault, sql.LevelSnapshot, sql.LevelSerializable} {
			tx, err := d.BeginTx(ctx, &sql.TxOptions{Isolation: level})
			require.NoError(t, err)
			var shown string
			tr.note(tx.QueryRowContext(ctx, "SHOW transaction_isolation").Scan(&shown), shown)
			tr.note(errOf(tx.ExecContext(ctx, "SELECT 1/0")), tx.Commit())
		}
		return tr
	}
	assert.Equal(t, scenario("pgx"), scenario("pgxcompat"))
}

func TestDatabaseSQLKeepsWhatPqwireAdds(t *testing.T) {
	t.Parallel()
	d := openSQL(t, "pgxcompat", pgtest.DSN(t))
	d.SetMaxOpenConns(1)
	var pid, after uint32
	require.NoError(t, pqwire.WithConn(t.Context(), d, func(c *conn.Conn) error { pid = c.PID(); return nil }))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, errOf(d.ExecContext(ctx, "SELECT pg_sleep(60)")), context.DeadlineExceeded)
	require.NoError(t, d.QueryRowContext(t.Context(), "SELECT pg_backend_pid()").Scan(&after))
	assert.Equal(t, pid, after)

	var number any
	require.NoError(t, openSQL(t, "pqwire", pgtest.DSN(t)).QueryRowContext(t.Context(), "SELECT 1.5").Scan(&number))
	assert.Equal(t, []byte("1.5"), number)
}
