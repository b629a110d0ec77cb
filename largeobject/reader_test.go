package largeobject_test

import (
	"context"
	"io"
	"io/fs"
	"net"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/pool"
)

// oneConn is a pool of one connection that never waits.
type oneConn struct{ c *conn.Conn }

func (p oneConn) WithConn(_ context.Context, f func(*conn.Conn) error) error { return f(p.c) }

func TestReaderHoldsNoConnectionBetweenReads(t *testing.T) {
	t.Parallel()
	c := connect(t, pgtest.DSN(t))
	db, err := pool.New(background, pgtest.DSN(t), pool.Config{MaxConns: 1})
	require.NoError(t, err)
	defer db.Close()
	for _, size := range []int{0, 64 * kib, 70*kib + 1} {
		data := noise(1, size)
		r, err := largeobject.OpenReader(t.Context(), db, store(t, c, data))
		require.NoError(t, err)
		require.EqualValues(t, size, r.Size())
		require.NoError(t, iotest.TestReader(r, data))
	}

	data := noise(2, 3*mib)
	r, err := largeobject.OpenReader(t.Context(), db, store(t, c, data))
	require.NoError(t, err)
	before, got := db.Stats().Acquired, []byte(nil)
	_, err = io.Copy(writerFunc(func(p []byte) (int, error) {
		require.Zero(t, db.Stats().InUse)
		got = append(got, p...)
		return len(p), nil
	}), r)
	require.NoError(t, err)
	requireBytes(t, data, got)
	require.Less(t, db.Stats().Acquired-before, int64(8))

	_, err = r.Seek(-1, io.SeekStart)
	require.ErrorIs(t, err, fs.ErrInvalid)
	require.NoError(t, r.Close())
	_, err = r.Read(got)
	require.ErrorIs(t, err, fs.ErrClosed)
}

func TestMissingSocketIsNoMissingObject(t *testing.T) {
	t.Parallel()
	dir, down := t.TempDir(), false
	db, err := pool.New(background, pgtest.DSN(t), pool.Config{BeforeAcquire: func(ctx context.Context, _ *conn.Conn) (err error) {
		if down {
			_, err = conn.Connect(ctx, "host="+dir)
		}
		return err
	}})
	require.NoError(t, err)
	defer db.Close()
	down = true
	_, err = largeobject.OpenReader(t.Context(), db, 1)
	require.ErrorAs(t, err, new(*net.OpError))
	require.NotErrorIs(t, err, fs.ErrNotExist)
}

func TestReaderNoticesAChangedObject(t *testing.T) {
	t.Parallel()
	c := connect(t, pgtest.DSN(t))
	for change, want := range map[string]error{
		"SELECT lo_unlink($1)":                                                         fs.ErrNotExist,
		"SELECT lo_put($1, 200000, 'longer')":                                          largeobject.ErrChanged,
		"SELECT lo_truncate(lo_open($1, 131072), 10)":                                  largeobject.ErrChanged,
		"SELECT lo_unlink($1), lo_from_bytea($1, decode(repeat('00', 100000), 'hex'))": largeobject.ErrChanged,
		"SELECT lo_put($1, 99999, 'x')":                                                nil,
	} {
		oid := store(t, c, make([]byte, 100_000))
		r, err := largeobject.OpenReader(background, oneConn{c}, oid)
		require.NoError(t, err)
		exec(t, c, change, oid)
		got, err := io.ReadAll(r)
		if require.ErrorIs(t, err, want, change); want == nil {
			require.EqualValues(t, 'x', got[99_999])
		}
	}
}
