package pool_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
)

// A pause is an argument that calls its function while a write is being put together.
type pause func() error

func (p pause) Value() (driver.Value, error) { return int64(1), p() }

func paused(f func() error) any { return sql.Null[pause]{V: f, Valid: true} }

// leaver returns a call, and a function that makes its caller leave.
func leaver(t *testing.T, p *pool.Pool, sql string) (call, leave func()) {
	ctx, cancel := context.WithCancel(t.Context())
	left := make(chan struct{})
	return func() {
			_, err := p.Exec(ctx, sql)
			assert.ErrorIs(t, err, context.Canceled)
			close(left)
		}, func() {
			cancel()
			<-left
		}
}

func TestLeavingJustBeforeTheWriteSparesTheOthers(t *testing.T) {
	p := openShared(t, pgtest.DSN(t))
	first, leave := leaver(t, p, "SELECT 1")
	together(t, p, first, func() {
		assert.Equal(t, 1, value[int](t, p, "SELECT $1::int", paused(func() error { leave(); return nil })))
	})()
}

func TestWriteThatIsDroppedLeavesNoStatementName(t *testing.T) {
	const insert = "INSERT INTO t VALUES (1)"
	p := openShared(t, pgtest.Schema(t))
	run(t, p, "CREATE TABLE t (n int)")
	run(t, p, insert) // so that the next run names it
	first, leave := leaver(t, p, insert)
	refused := errors.New("refused")
	together(t, p, first, func() {
		assert.ErrorIs(t, p.QueryRow(t.Context(), "SELECT $1::int", paused(func() error { leave(); return refused })).Scan(nil), refused)
	})()
	tx, err := p.Begin(t.Context())
	require.NoError(t, err)
	for range 3 {
		run(t, tx, insert)
	}
	require.NoError(t, tx.Commit(t.Context()))
	assert.Equal(t, 4, value[int](t, p, "SELECT count(*) FROM t"))
}

func TestSilentConnectionDoesNotHoldUpSharingForEver(t *testing.T) {
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	config := parse(t, proxy.DSN(pgtest.DSN(t))+" cancel_grace_period=10ms")
	p := openConfig(t, config, pool.Config{MaxConns: 1, Share: true})
	p.SetCheckTimeout(500 * time.Millisecond)
	proxy.BlackHole(netfault.Both)
	wait := together(t, p, func() { run(t, p, "SELECT 1") }, func() { run(t, p, "SELECT 2") })
	until(t, func() bool { return p.Stats().Closed > 0 })
	proxy.Heal()
	wait()
}

func TestPanicOfAHandlerFailsOnlyItsWrite(t *testing.T) {
	config := parse(t, pgtest.Schema(t))
	config.OnNotice = func(*conn.Notice) { panic("bug") }
	p := openConfig(t, config, pool.Config{MaxConns: 1, Share: true})
	run(t, p, "CREATE FUNCTION warn() RETURNS void LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE 'hello'; END$$")
	unknown := func(sql string) func() {
		return func() {
			err := p.QueryRow(t.Context(), sql).Scan(nil)
			assert.ErrorIs(t, err, conn.ErrOutcomeUnknown)
			assert.ErrorContains(t, err, "panicked")
		}
	}
	together(t, p, func() { run(t, p, "SELECT 1") }, unknown("SELECT warn()"), unknown("SELECT 2"))()
	run(t, p, "SELECT 3")
}

func TestWhatDoesNotFitInAWriteDoesNotWaitForIt(t *testing.T) {
	p := open(t, pgtest.DSN(t), pool.Config{MaxConns: 2, Share: true})
	block, awaitWaiter, unlock := holdLock(t)
	other, err := p.Begin(t.Context())
	require.NoError(t, err)
	var quick sync.WaitGroup
	quick.Add(3)
	call := func() { defer quick.Done(); run(t, p, "SELECT 1") }
	wait := together(t, p, func() { run(t, p, block+", $1::text", strings.Repeat("x", 300<<10)) }, call, call, call)
	awaitWaiter()
	require.NoError(t, other.Rollback(t.Context()))
	quick.Wait()
	unlock()
	wait()
}

func TestSharedQueryWithoutRowsEndsAsItDoesAlone(t *testing.T) {
	p := openShared(t, pgtest.Schema(t))
	run(t, p, "CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	calls := []func(){
		func() {
			_, err := p.Query(t.Context(), "INSERT INTO t VALUES (1), (1)")
			assert.ErrorContains(t, err, "23505")
		},
		func() {
			if rows, err := p.Query(t.Context(), "SELECT n FROM t"); assert.NoError(t, err) {
				assert.Equal(t, conn.CommandTag("SELECT 0"), rows.CommandTag())
				assert.Len(t, rows.Columns(), 1)
				assert.False(t, rows.Next())
				assert.NoError(t, rows.Close())
			}
		},
	}
	for _, call := range calls {
		call()
	}
	together(t, p, calls...)()
}

func TestStatementsAreNotSharedOnASessionThatLeftItsTarget(t *testing.T) {
	p := openShared(t, pgtest.DSN(t)+" target_session_attrs=read-write")
	writable := func() { assert.Equal(t, "off", value[string](t, p, "SELECT current_setting('transaction_read_only')")) }
	together(t, p, writable, writable)()
	var waiting sync.WaitGroup
	require.NoError(t, p.WithConn(t.Context(), func(c *conn.Conn) error {
		waiting.Go(writable)
		waiting.Go(writable)
		until(t, func() bool { return p.Waiting() == 2 })
		run(t, c, "SET default_transaction_read_only = on")
		return nil
	}))
	waiting.Wait()
	assert.EqualValues(t, 4, p.Stats().Shared)
}
