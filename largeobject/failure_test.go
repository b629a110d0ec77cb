package largeobject_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/largeobject"
)

// requireUnusable checks that every method gives the error.
func requireUnusable(t *testing.T, o *largeobject.Object, want error) {
	t.Helper()
	p := make([]byte, 1)
	_, readErr := o.Read(p)
	_, readAtErr := o.ReadAt(p, 0)
	_, writeErr := o.Write(p)
	_, writeAtErr := o.WriteAt(p, 0)
	_, seekErr := o.Seek(0, io.SeekStart)
	_, sizeErr := o.Size()
	_, writeToErr := o.WriteTo(io.Discard)
	for _, err := range []error{readErr, readAtErr, writeErr, writeAtErr, seekErr, sizeErr, writeToErr, o.Truncate(0), o.Flush(), o.Close()} {
		require.ErrorIs(t, err, want)
	}
}

func TestDeadObjectCannotTouchTheNextUserOfItsDescriptor(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		first, second := store(t, c, []byte("first")), store(t, c, []byte("second"))
		for _, ending := range []string{
			"COMMIT; BEGIN", "ROLLBACK; BEGIN", "COMMIT AND CHAIN", "ROLLBACK AND CHAIN",
			"ROLLBACK TO inner_point", "ROLLBACK TO outer_point", "RELEASE inner_point; ROLLBACK TO outer_point",
		} {
			exec(t, c, "BEGIN; SAVEPOINT outer_point; SAVEPOINT inner_point")
			dead := open(t, c, first, largeobject.ReadWrite)
			read(t, dead, 1)
			exec(t, c, ending)
			require.Zero(t, ask[int](t, c, "SELECT lo_open($1, x'60000'::int)", second), "the number was not used again")
			requireUnusable(t, dead, conn.ErrTxDone)
			require.Equal(t, "second", string(ask[[]byte](t, c, "SELECT loread(0, 10)")), ending)
			exec(t, c, "COMMIT")
		}

		begin(t, c)
		dead := open(t, c, first, largeobject.ReadWrite)
		exec(t, c, "SELECT lo_close(0)")
		heir := open(t, c, second, largeobject.ReadWrite)
		requireUnusable(t, dead, fs.ErrClosed)
		require.Equal(t, "second", string(read(t, heir, 10)))
	})
}

func TestTransactionEndedByUnreadRowsIsNoticed(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		first, second := store(t, c, []byte("first")), store(t, c, []byte("second"))
		exec(t, c, "BEGIN")
		dead := open(t, c, first, largeobject.ReadWrite)
		rows, err := c.Query(background, fmt.Sprintf("SELECT 1; COMMIT AND CHAIN; SELECT lo_open(%d, x'60000'::int)", second))
		require.NoError(t, err)
		_, err = dead.Write([]byte("x"))
		require.ErrorIs(t, err, conn.ErrTxDone)
		require.NoError(t, rows.Close())
		requireContent(t, c, second, []byte("second"))
	})
}

func TestObjectOutlivesLaterSavepoints(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		tx := begin(t, c)
		released, err := tx.Begin(background)
		require.NoError(t, err)
		o := open(t, c, store(t, c, nil), largeobject.ReadWrite)
		write(t, o, []byte("kept"))
		require.NoError(t, released.Commit(background))

		for _, size := range []int{1, mib} { // buffered, and in flight
			undone, err := tx.Begin(background)
			require.NoError(t, err)
			write(t, o, noise(1, size))
			require.NoError(t, undone.Rollback(background))
		}
		_, err = o.WriteAt([]byte(" too"), 4)
		require.NoError(t, err)
		require.NoError(t, tx.Commit(background))
		requireContent(t, c, o.OID(), []byte("kept too"))
	})
}

// openLocked opens an object whose writes will time out on another session's lock.
func openLocked(t *testing.T, dsn string) (*conn.Conn, *conn.Tx, *largeobject.Object) {
	c, rival := connect(t, dsn), connect(t, dsn)
	oid := store(t, rival, []byte("old"))
	begin(t, rival)
	exec(t, rival, "SELECT lo_put($1, 0, 'x')", oid)
	tx := begin(t, c)
	exec(t, c, "SET LOCAL lock_timeout = 1")
	return c, tx, open(t, c, oid, largeobject.ReadWrite)
}

func TestDeferredWriteErrorIsNeverLost(t *testing.T) {
	t.Parallel()
	const lockNotAvailable = "55P03"
	next := map[string]func(*conn.Conn, *conn.Tx, *largeobject.Object) error{
		"Commit": func(_ *conn.Conn, tx *conn.Tx, _ *largeobject.Object) error { return tx.Commit(background) },
		"COMMIT": func(c *conn.Conn, _ *conn.Tx, _ *largeobject.Object) error {
			_, err := c.Exec(background, "COMMIT")
			return err
		},
		"Flush": func(_ *conn.Conn, _ *conn.Tx, o *largeobject.Object) error { return o.Flush() },
		"Read": func(_ *conn.Conn, _ *conn.Tx, o *largeobject.Object) error {
			_, err := o.Read(make([]byte, 1))
			return err
		},
		"Write": func(_ *conn.Conn, _ *conn.Tx, o *largeobject.Object) error {
			_, err := o.Write(make([]byte, 3*mib))
			return err
		},
	}
	bothWays(t, func(t *testing.T, dsn string) {
		for name, call := range next {
			t.Run(name, func(t *testing.T) {
				for _, size := range []int{1, 300 * kib} { // buffered, and in flight
					c, tx, o := openLocked(t, dsn)
					write(t, o, make([]byte, size))
					requireCode(t, call(c, tx, o), lockNotAvailable)
					requireCode(t, o.Close(), lockNotAvailable)
					require.Error(t, tx.Commit(background))
					requireContent(t, c, o.OID(), []byte("old"))
				}
			})
		}
	})
}

func TestCancelWithWritesPendingFailsTheTransaction(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		oid := store(t, c, []byte("old"))
		tx := begin(t, c)
		o := open(t, c, oid, largeobject.ReadWrite)
		write(t, o, []byte("new"))
		require.NoError(t, c.Cancel(background))
		require.ErrorIs(t, o.Flush(), context.Canceled)
		require.ErrorIs(t, tx.Commit(background), conn.ErrTxRolledBack)
		requireContent(t, c, oid, []byte("old"))
	})
}

func TestWriteInAFailedTransactionIsRefused(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		begin(t, c)
		o := open(t, c, store(t, c, nil), largeobject.ReadWrite)
		_, err := c.Exec(background, "SAVEPOINT s; SELECT 1/0")
		requireCode(t, err, "22012")
		_, err = o.Write([]byte("lost"))
		require.ErrorContains(t, err, "transaction has failed")
		exec(t, c, "ROLLBACK TO s")
		write(t, o, []byte("kept"))
		requireContent(t, c, o.OID(), []byte("kept"))
	})
}

func TestContextCancelsACallThatWaitsForALock(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		for _, byCommit := range []bool{false, true} {
			c, tx, locked := openLocked(t, dsn)
			exec(t, c, "SET LOCAL lock_timeout = 0")
			ctx, cancel := context.WithCancel(background)
			o, err := largeobject.Open(ctx, c, locked.OID(), largeobject.ReadWrite)
			require.NoError(t, err)
			write(t, o, []byte("new"))

			result := make(chan error)
			go func() {
				if byCommit {
					result <- tx.Commit(ctx)
				} else {
					result <- o.Flush()
				}
			}()
			watcher := connect(t, dsn)
			for !ask[bool](t, watcher, "SELECT pg_blocking_pids($1) <> '{}'", c.PID()) {
			}
			cancel()
			require.ErrorIs(t, <-result, context.Canceled)
			require.Error(t, tx.Commit(background))
			requireContent(t, c, o.OID(), []byte("old"))
		}
	})
}

func TestSilentServerCannotHoldACall(t *testing.T) {
	t.Parallel()
	calls := map[string]func(*largeobject.Object) (int, error){
		"Read":  func(o *largeobject.Object) (int, error) { return o.Read(make([]byte, mib)) },
		"Write": func(o *largeobject.Object) (int, error) { return o.Write(make([]byte, 32*mib)) },
	}
	bothWays(t, func(t *testing.T, dsn string) {
		for name, call := range calls {
			c, proxy := connectByProxy(t, dsn+" cancel_grace_period=50ms")
			begin(t, c)
			ctx, cancel := context.WithCancel(background)
			o, err := largeobject.Open(ctx, c, sparse(t, c, 8*mib, largeobject.Read).OID(), largeobject.ReadWrite)
			require.NoError(t, err)
			proxy.ResetStats()
			proxy.BlackHole(netfault.ToClient)
			go func() {
				_ = proxy.Wait(t.Context(), func(s netfault.Stats) bool { return s.BytesToServer > 0 })
				cancel()
			}()
			_, err = call(o)
			require.ErrorIs(t, err, context.Canceled, name)
			require.True(t, c.IsClosed(), name)
			requireUnusable(t, o, conn.ErrClosed)
		}
	})
}

func TestLostConnectionIsNotTheEndOfTheObject(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		for _, after := range []int{0, 3, 100 * kib, 600 * kib} {
			c, proxy := connectByProxy(t, dsn)
			begin(t, c)
			o := sparse(t, c, 8*mib, largeobject.Read)
			proxy.CutAfter(netfault.ToClient, after, netfault.FIN)
			got, err := io.ReadAll(o)
			require.ErrorIs(t, err, conn.ErrClosed)
			require.NotErrorIs(t, err, io.EOF)
			require.LessOrEqual(t, len(got), after)
		}
	})
}

// The server closes an object's descriptors when it unlinks it, and no rollback opens them again.
func TestUnlinkedObjectCannotTouchTheNextUserOfItsDescriptor(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		for _, missing := range [][]uint32{nil, {1}} {
			tx := begin(t, c)
			first, second := store(t, c, []byte("first")), store(t, c, []byte("second"))
			dead, spared := open(t, c, first, largeobject.ReadWrite), open(t, c, second, largeobject.ReadWrite)
			exec(t, c, "SAVEPOINT s")
			if err := largeobject.Unlink(background, c, append([]uint32{first}, missing...)...); missing == nil {
				require.NoError(t, err)
			}
			exec(t, c, "ROLLBACK TO s")
			require.Zero(t, ask[int](t, c, "SELECT lo_open($1, x'60000'::int)", second), "the number was not used again")
			requireUnusable(t, dead, fs.ErrClosed)
			require.Equal(t, "second", string(read(t, spared, 10)))
			require.NoError(t, tx.Commit(background))
		}
	})
}
