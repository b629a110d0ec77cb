package largeobject_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/protocol"
)

// roundTrip takes data through each of the functions that work outside a transaction.
func roundTrip(c *conn.Conn, data []byte) error {
	oid, err := largeobject.Import(background, c, bytes.NewReader(data))
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if _, err := largeobject.Export(background, c, oid, &out); err != nil {
		return err
	}
	if !bytes.Equal(data, out.Bytes()) {
		return fmt.Errorf("object %d came back changed", oid)
	}
	oids, err := largeobject.CreateMany(background, c, 3)
	if err != nil {
		return err
	}
	return largeobject.Unlink(background, c, append(oids, oid)...)
}

func TestObjectHeldOpenInAnSQLTx(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		db, err := sql.Open("pqwire", dsn)
		require.NoError(t, err)
		defer db.Close()
		for _, commit := range []bool{true, false} {
			tx, err := db.Begin()
			require.NoError(t, err)
			var o *largeobject.Object
			require.NoError(t, pqwire.WithConn(background, tx, func(c *conn.Conn) error {
				oid, err := largeobject.Import(background, c, strings.NewReader("one"))
				require.NoError(t, err)
				o = open(t, c, oid, largeobject.ReadWrite)
				return roundTrip(c, noise(1, 300*kib))
			}))
			require.Equal(t, "one", string(read(t, o, 10)))
			write(t, o, []byte(" two"))
			var seen []byte
			require.NoError(t, tx.QueryRow("SELECT lo_get($1)", o.OID()).Scan(&seen))
			require.Equal(t, "one two", string(seen))
			write(t, o, []byte(" three"))

			if commit {
				require.NoError(t, tx.Commit())
				require.NoError(t, db.QueryRow("SELECT lo_get($1)", o.OID()).Scan(&seen))
				require.Equal(t, "one two three", string(seen))
			} else {
				require.NoError(t, tx.Rollback())
				requireCode(t, db.QueryRow("SELECT lo_get($1)", o.OID()).Scan(&seen), "42704")
			}
			requireUnusable(t, o, sql.ErrTxDone)
		}
	})
}

// database/sql rolls back from a goroutine of its own when the context ends.
func TestSQLTxCancelledUnderAWriter(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		db, err := sql.Open("pqwire", dsn)
		require.NoError(t, err)
		defer db.Close()
		ctx, cancel := context.WithCancel(background)
		tx, err := db.BeginTx(ctx, nil)
		require.NoError(t, err)
		var o *largeobject.Object
		require.NoError(t, pqwire.WithConn(ctx, tx, func(c *conn.Conn) error {
			o = open(t, c, store(t, c, nil), largeobject.ReadWrite)
			return nil
		}))
		for cancel(); err == nil; {
			_, err = o.Write(make([]byte, 1000))
		}
		require.Error(t, tx.Commit())
		requireCode(t, db.QueryRow("SELECT lo_get($1)", o.OID()).Scan(new([]byte)), "42704")
	})
}

func TestBehindPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	dsn := pgtest.PgBouncer(t, cluster.PgBouncerOptions{PoolSize: 2, Settings: map[string]string{
		"server_reset_query": "DISCARD ALL", "server_reset_query_always": "1",
	}})
	var clients sync.WaitGroup
	for i := range 4 {
		c := connect(t, dsn+" fastpath="+[]string{"on", "off"}[i%2])
		clients.Go(func() {
			for _, size := range []int{10, scaled(3*mib, 300*kib), 5000} {
				assert.NoError(t, roundTrip(c, noise(byte(i), size)))
			}
		})
	}
	clients.Wait()
}

func TestOverTLS(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		require.NoError(t, roundTrip(connect(t, dsn+" sslmode=require"), noise(1, scaled(3*mib, 600*kib))))
	})
}

func TestNothingIsNamedAndTheSettingIsHonoured(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, proxy := connectByProxy(t, dsn+" statement_mode=named")
		proxy.Record()
		for range 3 {
			require.NoError(t, roundTrip(c, []byte("data")))
			exec(t, c, "DISCARD ALL")
		}
		sent, _ := proxy.Recorded()
		messages, calls := protocol.NewReader(bytes.NewReader(sent)), 0
		for {
			typ, body, err := messages.Next()
			if err != nil {
				require.Same(t, io.EOF, err)
				break
			}
			switch typ {
			case protocol.TypeFunctionCall:
				calls++
			case protocol.TypeParse:
				var parse protocol.Parse
				require.NoError(t, parse.Decode(body))
				require.Empty(t, parse.Name, parse.SQL)
			}
		}
		require.Equal(t, strings.HasSuffix(dsn, "fastpath=on"), calls > 0)
	})
}

func TestSearchPathCannotRedirectACall(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Schema(t)
	c := connect(t, dsn+" fastpath=off")
	exec(t, c, `SELECT set_config('search_path', current_schema() || ', pg_catalog', false);
		CREATE FUNCTION lo_create(oid) RETURNS oid LANGUAGE sql AS 'SELECT (1/0)::oid';
		CREATE FUNCTION lo_unlink(oid) RETURNS int LANGUAGE sql AS 'SELECT 1/0';
		CREATE FUNCTION loread(int, int) RETURNS bytea LANGUAGE sql AS $$SELECT 'wrong'::bytea$$`)
	require.NoError(t, roundTrip(c, []byte("right")))
}

func TestObjectsMatchPsql(t *testing.T) {
	t.Parallel()
	psql := func(command string) string {
		out, err := osexec.Command(filepath.Join(pgtest.Server(t).BinDir, "psql"), "-XAt", "-d", pgtest.DSN(t), "-c", command).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	bothWays(t, func(t *testing.T, dsn string) {
		c, file := connect(t, dsn), filepath.ToSlash(filepath.Join(t.TempDir(), "object"))
		for _, size := range scaled([]int{0, 2049, 2*mib + 12345}, []int{300*kib + 1}) {
			data := noise(byte(size), size)
			require.NoError(t, os.WriteFile(file, data, 0o600))
			var theirs uint32
			_, err := fmt.Sscanf(psql(`\lo_import '`+file+`'`), "lo_import %d", &theirs)
			require.NoError(t, err)
			var out bytes.Buffer
			_, err = largeobject.Export(background, c, theirs, &out)
			require.NoError(t, err)
			requireBytes(t, data, out.Bytes())

			ours, err := largeobject.Import(background, c, &out)
			require.NoError(t, err)
			require.NoError(t, os.Remove(file))
			psql(fmt.Sprintf(`\lo_export %d '%s'`, ours, file))
			exported, err := os.ReadFile(file)
			require.NoError(t, err)
			requireBytes(t, data, exported)
		}
	})
}
