package pgcopy_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

type valuerFunc func() (driver.Value, error)

func (f valuerFunc) Value() (driver.Value, error) { return f() }

func TestWriterKeepsOneCopyOpenAcrossBatches(t *testing.T) {
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	c := open(t, proxy.DSN(pgtest.Schema(t)))
	run(t, c, createItems)
	var progress pgcopy.Progress
	w := newWriter(t, c, items, pgcopy.WithProgress(func(p pgcopy.Progress) { progress = p }))
	proxy.ResetStats()
	for id := 1; id <= 5000; id++ {
		if write(t, w, id, "name"); id%100 == 0 {
			require.NoError(t, w.Flush())
			require.EqualValues(t, id, progress.Rows)
		}
	}
	requireClose(t, w, 5000)
	requireClose(t, w, 5000)
	assert.LessOrEqual(t, proxy.Stats().RoundTrips, 3)
	assert.Equal(t, 1, value[int](t, c, "select count(distinct cmin::text) from items"))
	require.ErrorContains(t, w.Write(0, ""), "has been completed")
}

func TestWriterMakesWayAndStaysAtomic(t *testing.T) {
	dsn := pgtest.Schema(t)
	c, other := open(t, dsn), open(t, dsn)
	run(t, c, createItems)
	w := newWriter(t, c, items)
	for id := 1; id <= 3; id++ {
		write(t, w, id, valuerFunc(func() (driver.Value, error) { return value[int64](t, c, countItems), nil }))
		assert.Equal(t, id, value[int](t, c, countItems))
		assert.Zero(t, value[int](t, other, countItems))
	}
	requireClose(t, w, 3)
	assert.Equal(t, "012", value[string](t, other, "select string_agg(name, '' order by id) from items"))
	assert.Equal(t, conn.TxIdle, c.TxStatus())
}

func TestErrorsCountLinesOverTheWholeLoad(t *testing.T) {
	c := openItems(t)
	run(t, c, `create function picky() returns trigger language plpgsql as $$ begin assert new.name <> 'no'; return new; end $$;
		create trigger picky before insert on items for each row execute function picky()`)
	for _, bad := range []struct {
		row    []any
		column string
	}{
		{[]any{1, "duplicate"}, ""},
		{[]any{"COPY items, line 9", "only the server can tell"}, "id"},
		{[]any{int64(1) << 40, "too large"}, "id"},
		{[]any{7, "zero\x00byte"}, "name"},
		{[]any{7, "no"}, ""},
		{[]any{7}, ""},
	} {
		w := newWriter(t, c, items)
		for id := 1; id <= 5; id++ {
			if write(t, w, id, "fine"); id%2 == 0 {
				run(t, c, "select 1")
			}
		}
		_ = w.Write(bad.row...)
		requireLine(t, closeError(w), 6, bad.column)
		requireLine(t, w.Write(8, "after"), 6, bad.column)
		requireNothingStored(t, c)
	}
}

func TestWriterNoticesAnErrorWhileWriting(t *testing.T) {
	c := openItems(t)
	w := newWriter(t, c, items)
	var err error
	for err == nil {
		err = w.Write(1, "the same key for ever")
	}
	requireState(t, err, "23505")
	requireNothingStored(t, c)
}

func TestErrorInBufferedRowsReachesBothCallers(t *testing.T) {
	c := openItems(t)
	w := newWriter(t, c, items)
	write(t, w, 1, "a")
	write(t, w, 1, "b")
	_, err := c.Exec(t.Context(), "select 1")
	requireLine(t, err, 2, "")
	requireLine(t, closeError(w), 2, "")
	requireNothingStored(t, c)
}

func TestTwoWritersShareOneTransaction(t *testing.T) {
	c := openItems(t)
	run(t, c, "create table parts (item int references items)")
	load := func() (first, second *pgcopy.Writer) {
		first, second = newWriter(t, c, items), newWriter(t, c, pgcopy.Table{Name: "parts"})
		for id := range 10 {
			write(t, first, id, nil)
			write(t, second, id)
			write(t, second, id)
		}
		return first, second
	}
	first, second := load()
	requireClose(t, first, 10)
	write(t, second, 99)
	requireState(t, closeError(second), "23503")
	requireNothingStored(t, c)

	first, second = load()
	first.Abort()
	require.ErrorContains(t, closeError(second), "aborted")
	requireNothingStored(t, c)

	first, second = load()
	requireClose(t, first, 10)
	requireClose(t, second, 20)
	assert.Equal(t, conn.TxIdle, c.TxStatus())
	assert.Equal(t, 20, value[int](t, c, "select count(*) from parts"))
}

func TestInterleavedStatementsCannotCommitHalfALoad(t *testing.T) {
	c := openItems(t)
	for _, sql := range []string{"commit", "select 1; end", "commit and chain", "rollback", "select 1/0", "alter table items alter id type float4"} {
		w := newWriter(t, c, items)
		write(t, w, 1, "a")
		_, _ = c.Exec(t.Context(), sql)
		_ = w.Write(2, "b")
		require.Error(t, closeError(w), sql)
		requireNothingStored(t, c)
	}
	w := newWriter(t, c, items)
	write(t, w, 1, "a")
	_, err := c.Exec(t.Context(), "commit")
	require.ErrorContains(t, err, "cannot commit half of a load")

	run(t, c, "begin")
	require.ErrorIs(t, closeError(w), conn.ErrTxDone)
	assert.Equal(t, conn.TxOpen, c.TxStatus(), "a later transaction is left alone")
}

func TestWriterInsideATransaction(t *testing.T) {
	c := openItems(t)
	begin := func() (*conn.Tx, *pgcopy.Writer) {
		tx, err := c.Begin(t.Context())
		require.NoError(t, err)
		w := newWriter(t, c, items)
		write(t, w, 1, "a")
		return tx, w
	}
	tx, w := begin()
	requireClose(t, w, 1)
	require.NoError(t, tx.Rollback(t.Context()))
	requireNothingStored(t, c)

	for _, suspend := range []bool{false, true} {
		if tx, w = begin(); suspend {
			run(t, tx, "select 1")
		}
		w.Abort()
		require.ErrorIs(t, tx.Commit(t.Context()), conn.ErrTxRolledBack)
		requireNothingStored(t, c)
	}

	tx, w = begin()
	run(t, tx, "savepoint s")
	write(t, w, 2, "undone")
	run(t, tx, "rollback to s")
	require.ErrorIs(t, closeError(w), conn.ErrTxDone)
	require.ErrorIs(t, tx.Commit(t.Context()), conn.ErrTxRolledBack)
	requireNothingStored(t, c)

	tx, w = begin()
	run(t, tx, "savepoint s; rollback to s")
	write(t, w, 2, "kept")
	require.NoError(t, tx.Commit(t.Context()))
	assert.Equal(t, 2, value[int](t, c, countItems), "Commit takes the buffered rows with it")
	require.ErrorIs(t, w.Write(3, "late"), conn.ErrTxDone)
}

func TestEndedContextOrPanicStoresNothing(t *testing.T) {
	c := openItems(t)
	for _, before := range []func(*pgcopy.Writer){
		func(*pgcopy.Writer) {},
		func(w *pgcopy.Writer) { require.NoError(t, w.Flush()) },
		func(*pgcopy.Writer) { run(t, c, "select 1") },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		w, err := pgcopy.NewWriter(ctx, c, items)
		require.NoError(t, err)
		write(t, w, 1, "a")
		before(w)
		cancel()
		require.ErrorIs(t, closeError(w), context.Canceled)
		requireNothingStored(t, c)

		w = newWriter(t, c, items)
		write(t, w, 1, "a")
		before(w)
		require.PanicsWithValue(t, errBroken, func() { _ = w.Write(2, valuerFunc(func() (driver.Value, error) { panic(errBroken) })) })
		requireNothingStored(t, c)
		require.Error(t, closeError(w))
	}
}

func TestWriterFindsItsColumns(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	schema := value[string](t, c, "select current_schema()")
	run(t, c, fmt.Sprintf(`create domain positive as int check (value > 0); create domain small as positive;
		create table "Odd ""t" (gone text, n small, twice int generated always as (n * 2) stored, "from" bytea);
		alter table "Odd ""t" drop gone;
		begin; create role %[1]s; grant usage on schema %[1]s to %[1]s; grant insert on "Odd ""t" to %[1]s; set role %[1]s`, schema))
	w := newWriter(t, c, pgcopy.Table{Name: `Odd "t`})
	write(t, w, 21, `a\b`)
	requireClose(t, w, 1)
	w = newWriter(t, c, pgcopy.Table{Schema: schema, Name: `Odd "t`, Columns: []string{"from", "n"}})
	write(t, w, nil, 1)
	requireClose(t, w, 1)
	run(t, c, "reset role")
	assert.Equal(t, `(1,2,) (21,42,"\\x615c62")`, value[string](t, c, `select string_agg(t::text, ' ' order by n) from "Odd ""t" t`))
	run(t, c, "rollback; "+createItems)

	requireClose(t, newWriter(t, c, items), 0)
	for code, table := range map[string]pgcopy.Table{"42P01": {Name: "missing"}, "42703": {Name: "items", Columns: []string{"missing"}}} {
		_, err := pgcopy.NewWriter(t.Context(), c, table)
		requireState(t, err, code)
		requireNothingStored(t, c)
	}
	_, err := pgcopy.NewWriter(t.Context(), c, pgcopy.Table{})
	require.ErrorContains(t, err, "no name")
}

func TestChangeOfFormatDoesNotSplitALoadThatCouldTell(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, "create table tree (id int primary key, parent int references tree, day date)")
	w := newWriter(t, c, pgcopy.Table{Name: "tree"})
	write(t, w, 1, 2, nil)
	write(t, w, 2, nil, "tomorrow")
	requireClose(t, w, 2)
}

func TestDeferredConstraintFailsClose(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, "create table items (id int unique deferrable initially deferred)")
	w := newWriter(t, c, items)
	write(t, w, 1)
	write(t, w, 1)
	requireState(t, closeError(w), "23505")
	requireNothingStored(t, c)
}

func TestSavepointCannotRescueHalfALoad(t *testing.T) {
	c := openItems(t)
	for name, fail := range map[string]func(*pgcopy.Writer){
		"Abort":           (*pgcopy.Writer).Abort,
		"a bad row":       func(w *pgcopy.Writer) { write(t, w, 1, "again"); requireState(t, closeError(w), "23505") },
		"another failure": func(w *pgcopy.Writer) { _, _ = c.Exec(t.Context(), "select 1/0"); require.Error(t, closeError(w)) },
	} {
		run(t, c, "begin; insert into items values (0); savepoint before; savepoint released")
		w := newWriter(t, c, items)
		write(t, w, 1, "a")
		run(t, c, `release released; savepoint "A b"; savepoint s; savepoint s`)
		write(t, w, 2, "b")
		fail(w)
		for _, savepoint := range []string{"s", `"A b"`} {
			require.Equal(t, conn.TxFailed, c.TxStatus(), name)
			_, err := c.Exec(t.Context(), "rollback to "+savepoint)
			requireState(t, err, "3B001")
		}
		run(t, c, "rollback to before")
		assert.Equal(t, 1, value[int](t, c, countItems), name)
		run(t, c, "rollback")
	}
}

func TestLoadIsUndoneThoughTheConnectionCannotBeHad(t *testing.T) {
	for _, inTx := range []bool{true, false} {
		dsn := pgtest.Schema(t)
		c, other := open(t, dsn+" spool_memory=1 spool_limit=1"), open(t, dsn)
		run(t, c, createItems)
		begin := func() *pgcopy.Writer {
			if inTx {
				run(t, c, "begin")
			}
			w := newWriter(t, c, items)
			write(t, w, 1, "a")
			return w
		}
		w := begin()
		rows, err := c.Query(t.Context(), "select generate_series(1, 1000)")
		require.NoError(t, err)
		require.ErrorContains(t, w.Write(2, "b"), "still open")
		_ = rows.Close()
		run(t, c, "commit")
		requireNothingStored(t, c)

		w = begin()
		p, err := pipeline.Start(t.Context(), c)
		require.NoError(t, err)
		require.NoError(t, p.Query("select 1"))
		w.Abort()
		require.Error(t, p.Close())
		run(t, c, "commit")
		requireNothingStored(t, c)

		w = begin()
		// Inside an sql.Null, a Valuer is called while the connection is in use.
		abort := valuerFunc(func() (driver.Value, error) { w.Abort(); return int64(1), nil })
		_, err = c.Exec(t.Context(), "select $1::int", sql.Null[valuerFunc]{V: abort, Valid: true})
		require.ErrorIs(t, err, conn.ErrClosed)
		requireNothingStored(t, other)
	}
}

func TestChangeOfFormatDoesNotCallAValuerAgain(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, "create table items (name text, day date)")
	drained := func(text string) valuerFunc {
		return func() (v driver.Value, _ error) { v, text = text, ""; return v, nil }
	}
	w := newWriter(t, c, items)
	write(t, w, drained("first"), nil)
	write(t, w, drained("second"), drained("January 8, 1999"))
	requireClose(t, w, 2)
	assert.Equal(t, "(first,) (second,1999-01-08)", value[string](t, c, "select string_agg(items::text, ' ' order by name) from items"))
}
