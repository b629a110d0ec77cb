package largeobject_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/largeobject"
)

var errStream = errors.New("the stream broke")

// inAndOutOfTx runs a test with no transaction and then inside the caller's, and
// checks that it leaves the connection as it found it.
func inAndOutOfTx(t *testing.T, extra string, test func(t *testing.T, c *conn.Conn)) {
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn+" "+extra)
		test(t, c)
		require.Equal(t, conn.TxIdle, c.TxStatus())

		tx := begin(t, c)
		earlier := open(t, c, store(t, c, nil), largeobject.ReadWrite)
		write(t, earlier, []byte("before"))
		test(t, c)
		write(t, earlier, []byte(" and after"))
		require.NoError(t, tx.Commit(background))
		requireContent(t, c, earlier.OID(), []byte("before and after"))
	})
}

func TestImportAndExportReportProgress(t *testing.T) {
	t.Parallel()
	inAndOutOfTx(t, "", func(t *testing.T, c *conn.Conn) {
		for _, size := range []int{0, 1, 256 * kib, mib + 1} {
			data := noise(1, size)
			steps := []int64{0}
			progress := largeobject.WithProgress(func(p largeobject.Progress) {
				require.Greater(t, p.Bytes, steps[len(steps)-1])
				steps = append(steps, p.Bytes)
			})
			oid, err := largeobject.Import(t.Context(), c, iotest.HalfReader(bytes.NewReader(data)), progress)
			require.NoError(t, err)
			require.EqualValues(t, size, slices.Max(steps))
			requireContent(t, c, oid, data)

			var out strings.Builder
			steps = steps[:1]
			n, err := largeobject.Export(t.Context(), c, oid, &out, progress)
			require.NoError(t, err)
			require.EqualValues(t, size, n)
			require.EqualValues(t, size, slices.Max(steps))
			requireBytes(t, data, []byte(out.String()))
		}
	})
}

func TestImportWithOID(t *testing.T) {
	t.Parallel()
	inAndOutOfTx(t, "", func(t *testing.T, c *conn.Conn) {
		const wanted uint32 = 4_000_000_000
		oid, err := largeobject.Import(background, c, strings.NewReader("first"), largeobject.WithOID(wanted))
		require.NoError(t, err)
		require.Equal(t, wanted, oid)
		_, err = largeobject.Import(background, c, strings.NewReader("second"), largeobject.WithOID(wanted))
		requireCode(t, err, "23505")
		requireContent(t, c, wanted, []byte("first"))
		require.NoError(t, largeobject.Unlink(background, c, wanted))
	})
}

// thenDo returns a reader that calls last once some writes are in flight.
func thenDo(last func() (int, error)) io.Reader {
	return io.MultiReader(bytes.NewReader(make([]byte, 600*kib)), readerFunc(func([]byte) (int, error) { return last() }))
}

func TestFailedImportLeavesNoObject(t *testing.T) {
	inAndOutOfTx(t, "", func(t *testing.T, c *conn.Conn) {
		before := countObjects(t, c)
		oid, err := largeobject.Import(background, c, thenDo(func() (int, error) { return 1, errStream }))
		require.ErrorIs(t, err, errStream)
		require.Zero(t, oid)

		for _, n := range []int{-1, mib} {
			_, err = largeobject.Import(background, c, readerFunc(func([]byte) (int, error) { return n, nil }))
			require.ErrorContains(t, err, "reported")
		}

		for _, result := range []error{nil, io.EOF} {
			ctx, cancel := context.WithCancel(background)
			_, err = largeobject.Import(ctx, c, thenDo(func() (int, error) { cancel(); return 0, result }))
			require.ErrorIs(t, err, context.Canceled)
			require.False(t, conn.SafeToRetry(err), "the reader has been used")
		}

		for _, ctx := range []context.Context{background, t.Context()} {
			require.PanicsWithValue(t, "boom", func() {
				_, _ = largeobject.Import(ctx, c, thenDo(func() (int, error) { panic("boom") }))
			})
			returned := make(chan bool)
			go func() {
				defer close(returned)
				_, _ = largeobject.Import(ctx, c, thenDo(func() (int, error) { runtime.Goexit(); return 0, nil }))
				returned <- true
			}()
			require.False(t, <-returned)
		}
		require.Equal(t, before, countObjects(t, c))
	})
}

func TestBlockedStreamCannotHoldACall(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn+" cancel_grace_period=400ms")
		oid, before := store(t, c, make([]byte, mib)), countObjects(t, c)
		blocking := func() (context.Context, func([]byte) (int, error)) {
			ctx, cancel := context.WithCancel(background)
			return ctx, func([]byte) (int, error) {
				cancel()
				<-t.Context().Done()
				return 0, errStream
			}
		}
		ctx, block := blocking()
		_, err := largeobject.Import(ctx, c, readerFunc(block))
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, before, countObjects(t, connect(t, dsn)))

		ctx, block = blocking()
		_, err = largeobject.Export(ctx, connect(t, dsn+" cancel_grace_period=100ms"), oid, writerFunc(block))
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestFailedExportLeavesTheConnectionUsable(t *testing.T) {
	t.Parallel()
	inAndOutOfTx(t, "", func(t *testing.T, c *conn.Conn) {
		oid := store(t, c, nil)
		exec(t, c, "SELECT lo_put($1, $2, 'end')", oid, 3*mib)
		n, err := largeobject.Export(background, c, oid, writerFunc(func([]byte) (int, error) { return 5, errStream }))
		require.ErrorIs(t, err, errStream)
		require.EqualValues(t, 5, n)
		_, err = largeobject.Export(background, c, oid, writerFunc(func([]byte) (int, error) { return 5, nil }))
		require.ErrorIs(t, err, io.ErrShortWrite)
		require.Panics(t, func() {
			_, _ = largeobject.Export(t.Context(), c, oid, writerFunc(func([]byte) (int, error) { panic("boom") }))
		})
		ctx, cancel := context.WithCancel(background)
		_, err = largeobject.Export(ctx, c, oid, io.Discard, largeobject.WithProgress(func(largeobject.Progress) { cancel() }))
		require.ErrorIs(t, err, context.Canceled)
		require.NoError(t, c.Ping(background))
	})
}

func TestStreamsMayUseTheConnection(t *testing.T) {
	t.Parallel()
	inAndOutOfTx(t, "", func(t *testing.T, c *conn.Conn) {
		data := noise(1, mib)
		source, got := bytes.NewReader(data), new(bytes.Buffer)
		oid, err := largeobject.Import(t.Context(), c, readerFunc(func(p []byte) (int, error) {
			if err := c.Ping(background); err != nil {
				return 0, err
			}
			return source.Read(p)
		}))
		require.NoError(t, err)
		_, err = largeobject.Export(t.Context(), c, oid, writerFunc(func(p []byte) (int, error) {
			if _, err := c.Exec(background, "SELECT lo_put($1, 1000000, 'changed')", oid); err != nil {
				return 0, err
			}
			return got.Write(p)
		}))
		require.NoError(t, err)
		requireBytes(t, data, got.Bytes())
		copy(data[1000000:], "changed")
		requireContent(t, c, oid, data)
	})
}

func TestImportCutOffLeavesNoObject(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		watcher := connect(t, dsn)
		before := countObjects(t, watcher)
		c, proxy := connectByProxy(t, dsn)
		proxy.CutAfter(netfault.ToServer, 400*kib, netfault.RST)
		oid, err := largeobject.Import(background, c, bytes.NewReader(make([]byte, mib)))
		require.ErrorIs(t, err, conn.ErrClosed)
		require.False(t, conn.SafeToRetry(err))
		require.Zero(t, oid)
		require.Equal(t, before, countObjects(t, watcher))
	})
}

func TestExportOfAMissingObject(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		_, err := largeobject.Export(background, c, 1, io.Discard)
		requireCode(t, err, "42704")
		require.Equal(t, conn.TxIdle, c.TxStatus())
	})
}

func TestCreateManyAndUnlinkAreAllOrNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		before := countObjects(t, c)
		oids, err := largeobject.CreateMany(background, c, 1000)
		require.NoError(t, err)
		require.Len(t, oids, 1000)
		require.Equal(t, before+1000, countObjects(t, c))

		requireCode(t, largeobject.Unlink(background, c, append(slices.Clone(oids), 1)...), "42704")
		require.Equal(t, before+1000, countObjects(t, c))

		tx := begin(t, c)
		require.NoError(t, largeobject.Unlink(background, c, oids[:10]...))
		_, err = largeobject.CreateMany(background, c, 3)
		require.NoError(t, err)
		require.NoError(t, tx.Rollback(background))
		require.NoError(t, largeobject.Unlink(background, c, oids...))

		_, err = largeobject.CreateMany(background, c, -1)
		require.ErrorContains(t, err, "negative")
		none, err := largeobject.CreateMany(background, c, 0)
		require.NoError(t, err)
		require.NoError(t, largeobject.Unlink(background, c, none...))
		require.Equal(t, before, countObjects(t, c))
	})
}
