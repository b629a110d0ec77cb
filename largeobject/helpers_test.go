package largeobject_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	kib = 1 << 10
	mib = 1 << 20
)

var (
	background = context.Background()
	allModes   = []largeobject.Mode{largeobject.Read, largeobject.ReadWrite, largeobject.Snapshot}
)

// scaled returns short under -short, and otherwise full.
func scaled[T any](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}

// bothWays runs a test over fastpath and over SQL.
func bothWays(t *testing.T, test func(t *testing.T, dsn string)) {
	t.Helper()
	for _, setting := range []string{"fastpath=on", "fastpath=off"} {
		t.Run(setting, func(t *testing.T) {
			// On a loaded machine, the default grace period can run out.
			test(t, pgtest.DSN(t)+" cancel_grace_period=20s "+setting)
		})
	}
}

func connect(t *testing.T, dsn string) *conn.Conn {
	t.Helper()
	c, err := conn.Connect(background, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func connectByProxy(t *testing.T, dsn string) (*conn.Conn, *netfault.Proxy) {
	t.Helper()
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	return connect(t, proxy.DSN(dsn)), proxy
}

func begin(t require.TestingT, c *conn.Conn) *conn.Tx {
	tx, err := c.Begin(background)
	require.NoError(t, err)
	return tx
}

func exec(t require.TestingT, c *conn.Conn, sql string, args ...any) {
	_, err := c.Exec(background, sql, args...)
	require.NoError(t, err)
}

func ask[T any](t require.TestingT, c *conn.Conn, sql string, args ...any) (answer T) {
	require.NoError(t, c.QueryRow(background, sql, args...).Scan(&answer))
	return answer
}

// store makes an object without the package's help.
func store(t require.TestingT, c *conn.Conn, data []byte) uint32 {
	return ask[uint32](t, c, "SELECT lo_from_bytea(0, $1)", append([]byte{}, data...))
}

// requireContent checks an object without the package's help.
func requireContent(t require.TestingT, c *conn.Conn, oid uint32, want []byte) {
	requireBytes(t, want, ask[[]byte](t, c, "SELECT lo_get($1)", oid))
}

// requireBytes is require.Equal without a diff of megabytes.
func requireBytes(t require.TestingT, want, got []byte) {
	if bytes.Equal(want, got) {
		return
	}
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	require.Failf(t, "bytes differ", "want %d bytes, got %d; first difference at %d", len(want), len(got), at)
}

// countObjects sees every test's objects, so its callers cannot be parallel.
func countObjects(t require.TestingT, c *conn.Conn) int {
	return ask[int](t, c, "SELECT count(*) FROM pg_largeobject_metadata")
}

func open(t require.TestingT, c *conn.Conn, oid uint32, mode largeobject.Mode) *largeobject.Object {
	o, err := largeobject.Open(background, c, oid, mode)
	require.NoError(t, err)
	return o
}

func write(t require.TestingT, o *largeobject.Object, data []byte) {
	n, err := o.Write(data)
	require.NoError(t, err)
	require.Equal(t, len(data), n)
}

func read(t require.TestingT, o *largeobject.Object, size int) []byte {
	data := make([]byte, size)
	n, err := o.Read(data)
	require.NoError(t, err)
	return data[:n]
}

// noise returns the same incompressible bytes for the same seed.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func requireCode(t require.TestingT, err error, code string) {
	var e *conn.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, code, e.Code, "%v", err)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
