package largeobject_test

import (
	"bytes"
	"context"
	"database/sql"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
)

// database/sql rolls back on a goroutine of its own, while the object still winds up.
func TestCancelledSQLTxKeepsItsSession(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		oid := store(t, connect(t, dsn), noise(1, 8*mib))
		db, err := sql.Open("pqwire", dsn)
		require.NoError(t, err)
		defer db.Close()
		db.SetMaxOpenConns(1)
		backends := map[uint32]bool{}
		for request := range scaled(12, 6) {
			ctx, cancel := context.WithCancel(background)
			tx, err := db.BeginTx(ctx, nil)
			require.NoError(t, err)
			var o *largeobject.Object
			require.NoError(t, pqwire.WithConn(ctx, tx, func(c *conn.Conn) (err error) {
				backends[c.PID()] = true
				o, err = largeobject.Open(ctx, c, oid, allModes[request%3])
				return err
			}))
			calls := 0
			stream := func(p []byte) (int, error) {
				if calls++; calls == 2 && request%2 == 0 {
					cancel()
				} else if calls == 2 {
					go cancel()
				}
				return len(p), nil
			}
			if allModes[request%3] == largeobject.ReadWrite {
				_, err = io.Copy(o, readerFunc(stream))
			} else if _, err = io.Copy(writerFunc(stream), o); err == nil {
				<-ctx.Done()
				err = ctx.Err()
			}
			require.Error(t, err)
			_, _ = o.Close(), tx.Rollback()
			cancel()
		}
		require.Len(t, backends, 1)
	})
}

func TestSmallImportCancelledOnTheServerLeavesTheConnectionAsItWas(t *testing.T) {
	t.Parallel()
	const wanted uint32 = 4_000_000_001
	holder := connect(t, pgtest.DSN(t))
	exec(t, holder, "BEGIN; SELECT lo_create(4000000001)") // an import of that OID has to wait
	inAndOutOfTx(t, "", func(t *testing.T, c *conn.Conn) {
		ctx, cancel := context.WithCancel(background)
		go func() {
			defer cancel()
			var err error
			for waits := false; !waits && err == nil; {
				err = holder.QueryRow(background, "SELECT cardinality(pg_blocking_pids($1)) > 0", c.PID()).Scan(&waits)
			}
		}()
		oid, err := largeobject.Import(ctx, c, strings.NewReader("small"), largeobject.WithOID(wanted))
		require.ErrorIs(t, err, context.Canceled)
		require.Zero(t, oid)
	})
}

// spoilsBegin makes BEGIN fail, as a cancel does that cannot be timed to hit it.
type spoilsBegin struct{ net.Conn }

func (c spoilsBegin) Write(p []byte) (int, error) {
	return c.Conn.Write(bytes.ReplaceAll(p, []byte("BEGIN"), []byte("BOGUS")))
}

func TestImportStoresNothingIfItsBeginFails(t *testing.T) {
	t.Parallel()
	const wanted uint32 = 4_000_000_777
	bothWays(t, func(t *testing.T, dsn string) {
		config, err := conn.ParseConfig(dsn + " sslmode=disable")
		require.NoError(t, err)
		config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
			c, err := new(net.Dialer).DialContext(ctx, network, address)
			return spoilsBegin{c}, err
		}
		c, err := conn.ConnectConfig(t.Context(), config)
		require.NoError(t, err)
		defer c.Close()
		for _, size := range []int{5, mib} {
			oid, err := largeobject.Import(t.Context(), c, bytes.NewReader(noise(1, size)), largeobject.WithOID(wanted))
			requireCode(t, err, "42601")
			require.Zero(t, oid)
			require.False(t, ask[bool](t, c, "SELECT EXISTS (SELECT FROM pg_largeobject_metadata WHERE oid = $1)", wanted))
		}
	})
}
