package pqwire_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func openForCopy(t *testing.T) *sql.DB {
	t.Helper()
	db := open(t, pgtest.Schema(t)+" cancel_grace_period=20s") // a busy machine must not cost the session
	db.SetMaxOpenConns(1)
	run(t, db, "create table items (id int primary key, name text)")
	return db
}

func prepareCopy(t *testing.T, db *sql.DB, query string) (*sql.Tx, *sql.Stmt) {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { tx.Rollback() })
	stmt, err := tx.PrepareContext(t.Context(), query)
	require.NoError(t, err)
	return tx, stmt
}

func copyRow(t *testing.T, stmt *sql.Stmt, values ...any) int64 {
	t.Helper()
	result, err := stmt.ExecContext(t.Context(), values...)
	require.NoError(t, err)
	count, err := result.RowsAffected()
	require.NoError(t, err)
	return count
}

const listItems = "select coalesce(string_agg(id || '=' || coalesce(name, 'NULL'), ' ' order by id), '') from items"

func TestPreparedCopyStoresRowsExactly(t *testing.T) {
	inEachMode(t, func(t *testing.T, db *sql.DB) {
		run(t, db, "create table items (id int, name text)")
		for _, query := range []string{
			`COPY "items" ("id", "name") FROM STDIN`,
			"/* all */ copy Items from stdin; -- columns",
			"copy items from stdin with (format text, delimiter '|', null 'none')",
			`copy items from stdin with delimiter as E'\t' null as 'it''s null' where id > 0`,
			"copy items from stdin csv",
			`copy items from stdin (format csv, delimiter E'\t', quote '|', escape '\', null 'hi')`,
			`copy items from stdin with csv force not null id quote 'N' null as 'x'`,
		} {
			tx, stmt := prepareCopy(t, db, query)
			assert.Zero(t, copyRow(t, stmt, 1, []byte("hi")))
			copyRow(t, stmt, "2", []byte(nil))
			copyRow(t, stmt, []byte("3"), "a|b\t\\N\n")
			copyRow(t, stmt, 4, "")
			assert.EqualValues(t, 4, copyRow(t, stmt), query)
			_, err := stmt.Exec(5, "late")
			require.ErrorContains(t, err, "has been completed")
			require.NoError(t, stmt.Close())
			assert.Equal(t, "1=hi 2=NULL 3=a|b\t\\N\n 4=", value[string](t, tx, listItems), query)
			require.NoError(t, tx.Rollback())
		}
	})
}

func TestPreparedCopyInCSVTakesValuesOrWholeRecords(t *testing.T) {
	db := openForCopy(t)
	tx, stmt := prepareCopy(t, db, "copy items from stdin (format csv)")
	copyRow(t, stmt, "1,plain")
	copyRow(t, stmt, []byte("2,\"a,\"\"b\"\"\nc\\\"\r\n"))
	copyRow(t, stmt, "3,")
	copyRow(t, stmt, 4, "\"\n\\.\n")
	assert.Equal(t, "1=plain 2=a,\"b\"\nc\\ 3=NULL 4=\"\n\\.\n", value[string](t, tx, listItems))
	copyRow(t, stmt, "five,x")
	require.ErrorContains(t, stmt.Close(), `line 8, column "id"`)
	require.NoError(t, tx.Rollback())

	for _, record := range []any{"1,a\n2,b", "1,a\r2,b", `1,"open`, `1,"open\"`, `\.`, nil} {
		tx, stmt = prepareCopy(t, db, `copy items from stdin csv escape '\'`)
		_, err := stmt.Exec(record)
		require.ErrorContains(t, err, "exactly one CSV record", "%q", record)
		require.Error(t, tx.Commit())
	}

	run(t, db, "create table odd (header text, quote text)")
	for _, options := range []string{"(format csv, force_null (header, quote))", "csv force null header, quote"} {
		tx, stmt = prepareCopy(t, db, "copy odd from stdin "+options)
		copyRow(t, stmt, "", "q")
		assert.Equal(t, "(,q)", value[string](t, tx, "select odd::text from odd"))
		require.NoError(t, tx.Rollback())
	}
}

func TestPreparedCopyIsCompletedByCloseOrCommit(t *testing.T) {
	db := openForCopy(t)
	tx, stmt := prepareCopy(t, db, "copy items from stdin")
	copyRow(t, stmt, 1, "closed")
	require.NoError(t, stmt.Close())
	require.NoError(t, tx.Commit())

	tx, stmt = prepareCopy(t, db, "copy items from stdin")
	copyRow(t, stmt, 2, "committed")
	require.NoError(t, tx.Commit())

	tx, stmt = prepareCopy(t, db, "copy items from stdin")
	copyRow(t, stmt, 3, "rolled back")
	require.NoError(t, tx.Rollback())
	assert.Equal(t, "1=closed 2=committed", value[string](t, db, listItems))
}

func TestPreparedCopyNeverCommitsWithoutItsRows(t *testing.T) {
	db := openForCopy(t)
	pid := value[int](t, db, "select pg_backend_pid()")
	for name, fail := range map[string]func(*sql.Stmt){
		"unnoticed":         func(stmt *sql.Stmt) { copyRow(t, stmt, 1, "again") },
		"noticed by Close":  func(stmt *sql.Stmt) { copyRow(t, stmt, 1, "again"); require.ErrorContains(t, stmt.Close(), "23505") },
		"refused by client": func(stmt *sql.Stmt) { _, err := stmt.Exec(2); require.ErrorContains(t, err, "line 2") },
	} {
		tx, stmt := prepareCopy(t, db, "copy items from stdin")
		copyRow(t, stmt, 1, "first")
		fail(stmt)
		require.Error(t, tx.Commit(), name)
		assert.Empty(t, value[string](t, db, listItems), name)
	}
	assert.Equal(t, pid, value[int](t, db, "select pg_backend_pid()"))
}

func TestPreparedCopyMakesWayForOtherStatements(t *testing.T) {
	tx, stmt := prepareCopy(t, openForCopy(t), "copy items from stdin")
	copyRow(t, stmt, 1, "a")
	assert.Equal(t, "1=a", value[string](t, tx, listItems))
	copyRow(t, stmt, 2, "b")
	copyRow(t, stmt, "three", "c")
	_, err := stmt.Exec()
	var e *conn.Error
	require.ErrorAs(t, err, &e)
	assert.Contains(t, e.Where, "COPY items, line 3, column id")
}

func TestPreparedCopyRefusesWhatCannotWork(t *testing.T) {
	db := openForCopy(t)
	_, err := db.Prepare("copy items from stdin")
	require.ErrorContains(t, err, "only allowed inside a transaction")

	tx, stmt := prepareCopy(t, db, "copy items from stdin")
	_, err = stmt.Query(1, "a")
	require.ErrorContains(t, err, "call Exec")
	for query, want := range map[string]string{
		"copy items to stdout":                      "pgcopy.To",
		"copy items from stdin csv header":          "option header",
		"copy binary items from stdin":              "option binary",
		"copy items from stdin (format 'binary')":   "option format binary",
		"copy items from stdin (header)":            "option header",
		`copy items from stdin (delimiter E'\001')`: "option delimiter",
	} {
		_, err = tx.Prepare(query)
		require.ErrorContains(t, err, want)
	}
	copyRow(t, stmt, 1, "unharmed")
	assert.EqualValues(t, 1, copyRow(t, stmt))
	_, err = tx.Prepare("copy missing from stdin")
	require.ErrorContains(t, err, "42P01")
}

func TestPreparedCopyFollowsTheContextOfEachCall(t *testing.T) {
	db := openForCopy(t)
	run(t, db, `create function stall() returns trigger language plpgsql as $$ begin perform pg_sleep(60); return new; end $$;
		create trigger stall before insert on items for each row execute function stall()`)
	tx, err := db.Begin()
	require.NoError(t, err)
	defer tx.Rollback()
	ctx, cancel := context.WithCancel(t.Context())
	stmt, err := tx.PrepareContext(ctx, "copy items from stdin")
	require.NoError(t, err)
	cancel()
	run(t, tx, "savepoint before")
	copyRow(t, stmt, 1, "a")

	ctx, cancel = context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = stmt.ExecContext(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NotErrorIs(t, err, context.Canceled)
	run(t, tx, "rollback to before")
	assert.Empty(t, value[string](t, tx, listItems))
}

func TestCopyThroughWithConn(t *testing.T) {
	db := openForCopy(t)
	tx, err := db.Begin()
	require.NoError(t, err)
	defer tx.Rollback()
	var dump strings.Builder
	require.NoError(t, pqwire.WithConn(t.Context(), tx, func(c *conn.Conn) error {
		if _, err := pgcopy.From(t.Context(), c, "copy items from stdin csv", strings.NewReader("1,a\n")); err != nil {
			return err
		}
		_, err := pgcopy.To(t.Context(), c, "copy items to stdout", &dump)
		return err
	}))
	assert.Equal(t, "1\ta\n", dump.String())
	require.NoError(t, tx.Rollback())
	assert.Empty(t, value[string](t, db, listItems))
}

func TestPrepareEndsWithItsTransactionsContext(t *testing.T) {
	dsn := pgtest.Schema(t)
	db := open(t, dsn)
	run(t, db, "create table items (id int)")
	locker, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	defer locker.Rollback()
	run(t, locker, "lock items")
	for _, query := range []string{"copy items from stdin", "table items"} {
		ctx, cancel := context.WithCancel(t.Context())
		tx, err := db.BeginTx(ctx, nil)
		require.NoError(t, err)
		ended := make(chan error)
		go func() {
			_, err := tx.Prepare(query)
			ended <- err
		}()
		for waiting := false; !waiting; {
			waiting = value[bool](t, locker, "select exists (select from pg_locks where relation = 'items'::regclass and not granted)")
		}
		cancel()
		require.ErrorIs(t, <-ended, context.Canceled, query)
	}
}
