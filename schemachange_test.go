package pqwire_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

func twoSessions(t *testing.T, extra string) (c, other *conn.Conn) {
	dsn := pgtest.Schema(t)
	c, err := conn.Connect(context.Background(), dsn+" "+extra)
	require.NoError(t, err)
	other, err = conn.Connect(context.Background(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close(); other.Close() })
	return c, other
}

func execOn(t *testing.T, c *conn.Conn, sql string, args ...any) {
	t.Helper()
	_, err := c.Exec(context.Background(), sql, args...)
	require.NoError(t, err)
}

func textOn(t *testing.T, c *conn.Conn, sql string) (s string) {
	t.Helper()
	require.NoError(t, c.QueryRow(context.Background(), sql).Scan(&s))
	return s
}

func TestABatchDoesNotPlanAheadOfEarlierStatements(t *testing.T) {
	c, _ := twoSessions(t, "")
	execOn(t, c, `create table t (tenant int, n int); insert into t values (1, 0);
		create function tenant() returns int stable language plpgsql as $$ begin
		if coalesce(current_setting('app.tenant', true), '') = '' then raise 'no tenant'; end if;
		return current_setting('app.tenant')::int; end $$`)
	for i := range 8 {
		var b pipeline.Batch
		b.Add("select set_config('app.tenant', $1, true)", "1")
		b.Add("update t set n = $1 where tenant = tenant()", i)
		_, err := b.Exec(context.Background(), c)
		assert.NoError(t, err, "run %d", i+1)
	}
}

func TestABatchTakesLocksInItsOwnOrder(t *testing.T) {
	c, other := twoSessions(t, "")
	execOn(t, c, "create table t (n int)")
	var b pipeline.Batch
	b.Add("select pg_advisory_xact_lock(4711)")
	b.Add("insert into t values ($1)", 1)
	for range 4 {
		_, err := b.Exec(context.Background(), c)
		require.NoError(t, err)
	}
	execOn(t, other, "begin; select pg_advisory_xact_lock(4711)")
	done := make(chan error)
	go func() { _, err := b.Exec(context.Background(), c); done <- err }()
	for textOn(t, other, "select count(*)::text from pg_locks where locktype = 'advisory' and not granted") == "0" {
		time.Sleep(5 * time.Millisecond)
	}
	_, err := other.Exec(context.Background(), "truncate t")
	assert.NoError(t, err)
	execOn(t, other, "rollback")
	assert.NoError(t, <-done)
}

func TestABatchSurvivesAWidenedColumn(t *testing.T) {
	for _, sql := range []string{"insert into t values ($1)", "select * from (select 1 from t where n = $1) s"} {
		t.Run(sql[:6], func(t *testing.T) {
			c, other := twoSessions(t, "")
			execOn(t, c, "create table t (n int)")
			run := func(n int64) error {
				var b pipeline.Batch
				b.Add(sql, 1)
				b.Add(sql, n)
				_, err := b.Exec(context.Background(), c)
				return err
			}
			for range 4 {
				require.NoError(t, run(2))
			}
			execOn(t, other, "alter table t alter n type bigint")
			assert.NoError(t, run(1<<40))
		})
	}
}

func TestATransactionSurvivesAChangedParameter(t *testing.T) {
	for name, k := range map[string]struct {
		sql, alter string
		old, new   any
	}{
		"select-wider": {"select 1 from t where n = $1", "alter table t alter n type bigint", 1, int64(1 << 40)},
	} {
		t.Run(name, func(t *testing.T) {
			c, other := twoSessions(t, "")
			execOn(t, c, "create type e as enum ('a'); create table t (n int, e e)")
			run := func(arg any) error {
				tx, err := c.Begin(context.Background())
				require.NoError(t, err)
				defer tx.Rollback(context.Background())
				execOn(t, c, "select 1")
				if _, err := c.Exec(context.Background(), k.sql, arg); err != nil {
					return err
				}
				return tx.Commit(context.Background())
			}
			for range 6 {
				require.NoError(t, run(k.old))
			}
			execOn(t, other, k.alter)
			assert.NoError(t, run(k.new))
		})
	}
}

func TestABatchDoesNotStoreThroughAStaleType(t *testing.T) {
	c, other := twoSessions(t, "")
	execOn(t, c, "create table t (f float8, j jsonb)")
	var b pipeline.Batch
	b.Add("insert into t values ($1, $2)", 0.12345678901234568, `{"b":1,  "a":2}`)
	for range 4 {
		_, err := b.Exec(context.Background(), c)
		require.NoError(t, err)
	}
	execOn(t, other, "truncate t; alter table t alter f type numeric, alter j type text")
	_, err := b.Exec(context.Background(), c)
	require.NoError(t, err)
	assert.Equal(t, `0.12345678901234568 {"b":1,  "a":2}`, textOn(t, other, "select f || ' ' || j from t"))
}

func TestAnEvictedStatementOfABatchLeavesNoName(t *testing.T) {
	c, _ := twoSessions(t, "statement_cache_size=4")
	for i := range 30 {
		execOn(t, c, "select $1::int", 1)
		var b pipeline.Batch
		b.Add("select $1::int", 1)
		for j := range 4 {
			b.Add(fmt.Sprint("select ", i*10+j))
		}
		_, err := b.Exec(context.Background(), c)
		require.NoError(t, err)
	}
	var n int
	require.NoError(t, c.QueryRow(context.Background(), "select count(*) from pg_prepared_statements").Scan(&n))
	assert.LessOrEqual(t, n, 4)
}
