package largeobject_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
)

// sparse opens a new object of zeros, which costs the server nothing to make.
func sparse(t *testing.T, c *conn.Conn, size int64, mode largeobject.Mode) *largeobject.Object {
	o := open(t, c, store(t, c, nil), largeobject.ReadWrite)
	require.NoError(t, o.Truncate(size))
	require.NoError(t, o.Close())
	return open(t, c, o.OID(), mode)
}

func TestRandomAccessFetchesNothingAhead(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, proxy := connectByProxy(t, dsn)
		begin(t, c)
		o := sparse(t, c, 1<<30, largeobject.Read)
		proxy.ResetStats()
		for i := range int64(50) {
			_, err := o.ReadAt(make([]byte, 8*kib), (i*37%50)*mib+100)
			require.NoError(t, err)
		}
		require.NoError(t, o.Close())
		require.Less(t, proxy.Stats().BytesToClient, int64(50*(8*kib+200)))
	})
}

func TestSequentialReadsAreFetchedAheadWithinTheWindow(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		for _, mode := range allModes {
			c, proxy := connectByProxy(t, dsn)
			begin(t, c)
			o := sparse(t, c, 1<<30, mode)
			o.NeverPoll() // or a stall of the machine would let a Snapshot give the connection up, and stop fetching
			proxy.ResetStats()
			for range 2 * mib / (8 * kib) {
				read(t, o, 8*kib)
			}
			require.NoError(t, o.Close())
			stats := proxy.Stats()
			require.Greater(t, stats.BytesToClient, int64(3*mib))
			require.Less(t, stats.BytesToClient, int64(4*mib+64*kib))
			require.Less(t, stats.BytesToServer, int64(40*110), "256 reads should take under 40 calls")
		}
	})
}

func TestSmallReadsAndWritesAreBuffered(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, proxy := connectByProxy(t, dsn)
		begin(t, c)
		o, data := open(t, c, store(t, c, nil), largeobject.ReadWrite), noise(1, 1000)
		proxy.ResetStats()
		for i := range data {
			write(t, o, data[i:i+1])
		}
		require.Zero(t, proxy.Stats().BytesToServer)
		_, err := o.Seek(0, io.SeekStart)
		require.NoError(t, err)
		for i := range data {
			require.Equal(t, data[i:i+1], read(t, o, 1))
		}
		require.Less(t, proxy.Stats().BytesToServer, int64(len(data)+400))
	})
}

func TestWritesDoNotWaitUntilTheWindowIsFull(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, proxy := connectByProxy(t, dsn)
		tx := begin(t, c)
		o, data := open(t, c, store(t, c, nil), largeobject.ReadWrite), noise(1, 3*mib)
		proxy.ResetStats()
		proxy.BlackHole(netfault.ToClient)
		write(t, o, data[:2*mib])

		rest := make(chan error)
		go func() {
			_, err := o.Write(data[2*mib:])
			rest <- err
		}()
		require.NoError(t, proxy.Wait(t.Context(), func(s netfault.Stats) bool { return s.BytesToServer >= 2*mib }))
		select {
		case <-rest:
			require.Fail(t, "a write went beyond the window")
		case <-time.After(50 * time.Millisecond):
		}
		require.Less(t, proxy.Stats().BytesToServer, int64(2*mib+4*kib))
		proxy.Heal()
		require.NoError(t, <-rest)
		requireContent(t, c, o.OID(), data)
		require.NoError(t, tx.Rollback(background))
	})
}

func TestManyScatteredWrites(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, want := connect(t, dsn), noise(1, 600)
		begin(t, c)
		o := open(t, c, store(t, c, nil), largeobject.ReadWrite)
		for i := len(want) - 1; i >= 0; i-- {
			_, err := o.WriteAt(want[i:i+1], int64(i))
			require.NoError(t, err)
		}
		requireContent(t, c, o.OID(), want)
	})
}

func TestDataReadAheadNeverHidesALaterWrite(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		begin(t, c)
		o := sparse(t, c, 64*mib, largeobject.ReadWrite)
		reader := open(t, c, o.OID(), largeobject.Read)
		other := open(t, c, o.OID(), largeobject.ReadWrite)
		writeWith := func(w io.WriterAt) func(int64) {
			return func(at int64) {
				_, err := w.WriteAt([]byte("new"), at)
				require.NoError(t, err)
			}
		}
		for _, change := range []func(at int64){
			writeWith(o),
			writeWith(other),
			func(at int64) { exec(t, c, "SELECT lo_put($1, $2, 'new')", o.OID(), at) },
		} {
			for size, r := range map[int]*largeobject.Object{50 * kib: o, 51 * kib: reader} {
				for range 10 {
					read(t, r, size)
				}
				at, err := r.Seek(0, io.SeekCurrent)
				require.NoError(t, err)
				change(at + 1)
				require.Equal(t, "\x00new\x00", string(read(t, r, 5)))
			}
		}
	})
}

func TestReadingAgainAtTheEndSeesWhatOthersAppended(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, other := connect(t, dsn), connect(t, dsn)
		oid := store(t, other, []byte("one"))
		begin(t, c)
		o := open(t, c, oid, largeobject.ReadWrite)
		got, err := io.ReadAll(o)
		require.NoError(t, err)
		require.Equal(t, "one", string(got))
		exec(t, other, "SELECT lo_put($1, 3, 'two')", oid)
		require.Equal(t, "two", string(read(t, o, 10)))
	})
}

// A Unix socket holds far less than the window, so the server blocks on it.
func TestReadAheadOutlastsStatementTimeout(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		t.Parallel() // both wait out the timeout together
		c := connect(t, dsn+" host="+pgtest.Server(t).SocketDir)
		tx := begin(t, c)
		o := sparse(t, c, 64*mib, largeobject.Read)
		timeout := time.Second
		exec(t, c, "SELECT set_config('statement_timeout', $1, true)", timeout.String())
		for range 8 {
			read(t, o, 256*kib)
		}
		time.Sleep(timeout + 100*time.Millisecond) // the slow consumer under test
		read(t, o, 4*mib)
		require.NoError(t, tx.Rollback(background))
	})
}

func TestContextThatEndsBetweenCallsLeavesTheTransactionAlone(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, proxy := connectByProxy(t, dsn)
		data := noise(1, 300*kib)
		for _, use := range []func(*largeobject.Object){
			func(o *largeobject.Object) { write(t, o, data) },
			func(o *largeobject.Object) { read(t, o, 50*kib); read(t, o, 50*kib) },
		} {
			tx := begin(t, c)
			ctx, cancel := context.WithCancel(background)
			o, err := largeobject.Open(ctx, c, store(t, c, data[:250*kib]), largeobject.ReadWrite)
			require.NoError(t, err)
			use(o)
			position, err := o.Seek(0, io.SeekCurrent)
			require.NoError(t, err)
			cancel()
			_, err = o.Read(make([]byte, 1))
			require.ErrorIs(t, err, context.Canceled)
			require.ErrorIs(t, o.Close(), context.Canceled)
			require.NoError(t, tx.Commit(background))
			requireContent(t, c, o.OID(), data[:max(position, 250*kib)])
		}
		require.Zero(t, proxy.Stats().Cancels)
	})
}

func TestInterleavedCopyDoesNotFetchTheWindowOverAndOver(t *testing.T) {
	t.Parallel()
	c, proxy := connectByProxy(t, pgtest.DSN(t))
	begin(t, c)
	o := sparse(t, c, 4*mib, largeobject.ReadWrite)
	proxy.ResetStats()
	_, err := o.WriteTo(writerFunc(func(p []byte) (int, error) { return len(p), c.Ping(background) }))
	require.NoError(t, err)
	require.Less(t, proxy.Stats().BytesToClient, int64(2*4*mib+2*mib), "one window, and then no more waste than data")
}
