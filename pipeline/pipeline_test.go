package pipeline_test

import (
	"context"
	"database/sql/driver"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/types"
)

const inserted = "INSERT 0 1"

func TestAnErrorAbortsOnlyTheRestOfItsGroup(t *testing.T) {
	inEachSetUp(t, func(t *testing.T, c *conn.Conn) {
		run(t, c, createTable)
		p := start(t.Context(), t, c)
		queued(t, p.Query(insert, 1), p.Sync(),
			p.Query(insert, 2), p.Query(insert, 1), p.Query(insert, 3), p.Describe("SELECT 1"), p.Sync(),
			p.Query(insert, 4), p.Query(""), p.Sync(), p.Sync())
		require.Equal(t, []string{
			inserted, "Sync", inserted, "23505", "aborted", "aborted", "23505", inserted, "", "Sync", "Sync",
		}, outcomes(&p.Receiver))
		require.NoError(t, p.Close())
		require.Equal(t, "1 4", stored(t, c))
	})
}

func TestADeferredConstraintFailsAtTheSync(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, "CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	p := start(t.Context(), t, c)
	queued(t, p.Query(insert, 1), p.Query(insert, 1), p.Sync(), p.Query(insert, 2), p.Sync())
	require.Equal(t, []string{inserted, inserted, "23505", inserted, "Sync"}, outcomes(&p.Receiver))
	require.Equal(t, "2", stored(t, c))
}

func TestResultsCanBeReadBeforeTheSync(t *testing.T) {
	c, dsn := openTable(t)
	p := start(t.Context(), t, c)
	var id int
	queued(t, p.Query("INSERT INTO t VALUES (7) RETURNING id"))
	require.NoError(t, scanNext(t, p, &id))
	require.False(t, p.Next())
	queued(t, p.Query(insert, id+1), p.Flush())
	require.Equal(t, []string{inserted}, outcomes(&p.Receiver))
	observer := open(t, dsn)
	require.Empty(t, stored(t, observer))
	queued(t, p.Sync(), p.Close())
	require.Equal(t, "7 8", stored(t, observer))
}

func TestPrepareDescribeAndClose(t *testing.T) {
	inEachSetUp(t, func(t *testing.T, c *conn.Conn) {
		p := start(t.Context(), t, c)
		stmt, err := p.Prepare("SELECT $1::int + 1 AS next")
		queued(t, err, p.QueryPrepared(stmt, 1), p.Sync(), p.Describe("SELECT $1::text AS a, 2 AS b"),
			p.QueryPrepared(stmt, 41), p.CloseStmt(stmt), p.Sync(), p.QueryPrepared(stmt, 0), p.Sync(), p.QueryPrepared(nil), p.Sync())

		require.True(t, p.Next())
		require.Equal(t, pipeline.KindPrepare, p.Result().Kind())
		require.Equal(t, []types.OID{types.Int4OID}, p.Result().Params())
		require.Equal(t, "next", p.Result().Columns()[0].Name)
		var n int
		require.NoError(t, scanNext(t, p, &n))
		require.Equal(t, 2, n)
		require.True(t, p.Next())
		run(t, c, "SELECT 1") // the rest is set aside
		require.True(t, p.Next())
		require.Equal(t, []types.OID{types.TextOID}, p.Result().Params())
		require.Len(t, p.Result().Columns(), 2)
		require.NoError(t, scanNext(t, p, &n))
		require.Equal(t, [][]byte{[]byte("42")}, p.Result().RawValues())
		require.Equal(t, []string{"CloseStmt", "Sync", "refused", "refused", "refused", "refused"}, outcomes(&p.Receiver))
	})
}

func TestAPipelineLeavesNoStatementBehind(t *testing.T) {
	c, _ := openTable(t)
	const count = "SELECT count(*) FROM pg_prepared_statements WHERE statement NOT LIKE '%count%'"
	p := start(t.Context(), t, c)
	_, err := p.Prepare("SELECT 1")
	skipped, err2 := p.Prepare("SELECT 2")
	queued(t, err, err2)
	for i := range 3 {
		queued(t, p.Query(insert, i), p.Query("DELETE FROM t"))
	}
	queued(t, p.Query("SELECT 1/0"), p.CloseStmt(skipped), p.Sync())
	require.NotZero(t, value[int](t, c, count))
	requireState(t, p.Close(), "22012")

	p = start(t.Context(), t, c)
	queued(t, p.Query(count))
	var left int
	require.NoError(t, scanNext(t, p, &left))
	require.Zero(t, left)
}

type panicking struct{}

func (panicking) Value() (driver.Value, error) { panic("no value") }

func TestARefusedRequestFailsItsGroup(t *testing.T) {
	c, _ := openTable(t)
	for name, queue := range map[string]func(*pipeline.Pipeline) error{
		"argument": func(p *pipeline.Pipeline) error { return p.Query(insert, make(chan int)) },
		"count":    func(p *pipeline.Pipeline) error { return p.Query(insert, 1, 2) },
		"zero":     func(p *pipeline.Pipeline) error { return p.Query("SELECT '\x00'") },
		"not UTF8": func(p *pipeline.Pipeline) error { return p.Describe("SELECT '\xff'") },
		"COPY in":  func(p *pipeline.Pipeline) error { return p.Query("COPY t FROM STDIN") },
		"COPY out": func(p *pipeline.Pipeline) error { return p.Query("COPY t TO STDOUT") },
		"panic": func(p *pipeline.Pipeline) error {
			require.Panics(t, func() { _ = p.Query(insert, panicking{}) })
			return nil
		},
	} {
		p := start(t.Context(), t, c)
		queued(t, p.Query(insert, 1), p.Flush(), queue(p), p.Query(insert, 2), p.Sync(), p.Query(insert, 3), p.Sync())
		require.Equal(t, []string{inserted, "refused", "aborted", "refused", inserted, "Sync"}, outcomes(&p.Receiver), name)
		require.NoError(t, p.Close())
		require.Equal(t, "3", stored(t, c), name)
		run(t, c, "DELETE FROM t")
	}
}

func TestCloseRollsBackAGroupWithNoSync(t *testing.T) {
	c, _ := openTable(t)
	for _, flush := range []bool{false, true} {
		for _, inTx := range []bool{false, true} {
			run(t, c, "DELETE FROM t")
			var tx *conn.Tx
			if inTx {
				var err error
				tx, err = c.Begin(t.Context())
				require.NoError(t, err)
			}
			p := start(t.Context(), t, c)
			queued(t, p.Query(insert, 1), p.Sync(), p.Query(insert, 2))
			if flush {
				queued(t, p.Flush())
			}
			require.ErrorIs(t, p.Close(), pipeline.ErrAbandoned)
			require.Error(t, p.Sync())
			require.False(t, p.Next())
			want := "1"
			if inTx {
				require.ErrorIs(t, tx.Commit(t.Context()), conn.ErrTxRolledBack)
				want = ""
			}
			require.Equal(t, want, stored(t, c))
		}
	}
}

func TestOtherStatementsRunBetweenGroupsOnly(t *testing.T) {
	c, _ := openTable(t)
	p := start(t.Context(), t, c)
	queued(t, p.Query("SELECT repeat(g::text, 3) FROM generate_series(1, 3) g"), p.Query(insert, 1), p.Sync(),
		p.Query("SELECT nothing"), p.Sync())
	require.True(t, p.Next())
	var seen []string
	for r := p.Result(); r.Next(); {
		require.Equal(t, "1", stored(t, c))
		var s string
		require.NoError(t, r.Scan(&s))
		seen = append(seen, s)
	}
	require.Equal(t, []string{"111", "222", "333"}, seen)

	queued(t, p.Query(insert, 2))
	_, err := c.Exec(t.Context(), insert, 9)
	require.ErrorContains(t, err, "pipeline group")
	require.True(t, conn.SafeToRetry(err))
	queued(t, p.Sync())

	skip(t, p, 3)
	_, err = p.Result().Finish()
	var failure *conn.Error
	require.ErrorAs(t, err, &failure)
	require.Contains(t, failure.Excerpt(), "SELECT nothing")
	require.Equal(t, []string{"42703", inserted, "Sync"}, outcomes(&p.Receiver))
	require.NoError(t, p.Close())
	require.Equal(t, "1 2", stored(t, c))
}

func TestSavepointsInAPipelineAreTracked(t *testing.T) {
	c, _ := openTable(t)
	tx, err := c.Begin(t.Context())
	require.NoError(t, err)
	nested, err := tx.Begin(t.Context())
	require.NoError(t, err)
	p := start(t.Context(), t, c)
	queued(t, p.Query(insert, 1), p.Query("SAVEPOINT s"), p.Query(insert, 1), p.Sync(),
		p.Query("ROLLBACK TO s"), p.Query(insert, 2), p.Sync())
	requireState(t, p.Close(), "23505")
	queued(t, nested.Commit(t.Context()), tx.Commit(t.Context()))
	require.Equal(t, "1 2", stored(t, c))
}

func TestCancelFailsOneGroupAndEachResultTellsTheTruth(t *testing.T) {
	for _, how := range []string{"context", "Conn.Cancel"} {
		t.Run(how, func(t *testing.T) {
			c, dsn := openTable(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p := start(ctx, t, c)
			queued(t, p.Query(insert, 1), p.Sync(),
				p.Query(insert, 2), p.Query("SELECT pg_sleep(600)"), p.Query(insert, 3), p.Sync(),
				p.Query(insert, 4), p.Sync(),
				p.Query(insert, 5), p.Flush(), p.Query(insert, 6))
			awaitSleep(t, open(t, dsn), c)
			if how == "context" {
				cancel()
			} else {
				require.NoError(t, c.Cancel(t.Context()))
			}
			require.ErrorIs(t, p.Sync(), context.Canceled)
			got := outcomes(&p.Receiver)
			require.Len(t, got, 10)
			require.Equal(t, []string{inserted, "Sync", inserted, "57014", "aborted", "57014"}, got[:6])
			require.Equal(t, "canceled", got[9])
			require.ErrorIs(t, p.Close(), context.Canceled)
			want := "1 4"
			if got[7] != "Sync" { // a repeated cancel request can reach it
				want = "1"
			}
			require.Equal(t, want, stored(t, c))
		})
	}
}

func TestALostConnectionLeavesUnansweredGroupsUnknown(t *testing.T) {
	c, proxy := openWatched(t, pgtest.Schema(t))
	run(t, c, createTable)
	p := start(t.Context(), t, c)
	queued(t, p.Query(insert, 1), p.Sync())
	require.Equal(t, []string{inserted, "Sync"}, outcomes(&p.Receiver))
	proxy.CutAfter(netfault.ToClient, 0, netfault.FIN)
	queued(t, p.Query(insert, 2), p.Sync())
	require.Equal(t, []string{"unknown", "unknown"}, outcomes(&p.Receiver))
	require.ErrorIs(t, p.Query(insert, 3), conn.ErrClosed)
	err := p.Close()
	require.ErrorIs(t, err, conn.ErrClosed)
	require.False(t, conn.SafeToRetry(err))
}

func TestASilentServerDoesNotDefeatTheContext(t *testing.T) {
	c, proxy := openWatched(t, pgtest.DSN(t)+" cancel_grace_period=50ms")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := start(ctx, t, c)
	proxy.BlackHole(netfault.Both)
	queued(t, p.Query("SELECT 1"), p.Sync())
	cancel()
	err := p.Close()
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, conn.ErrOutcomeUnknown)
	require.True(t, c.IsClosed())
}

func TestAFullSpoolIsReported(t *testing.T) {
	c := open(t, pgtest.DSN(t)+" spool_memory=4096 spool_limit=65536")
	p := start(t.Context(), t, c)
	queued(t, p.Query("SELECT $1::text FROM generate_series(1, 1000)", strings.Repeat("x", 1000)), p.Sync())
	require.Equal(t, 1, value[int](t, c, "SELECT 1"))
	require.Equal(t, []string{"unknown"}, outcomes(&p.Receiver))
	require.ErrorContains(t, p.Close(), "spool_limit")
	require.Equal(t, 2, value[int](t, c, "SELECT 2"))
}
