package servers

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/pool"
)

// How each of these must be sent depends on the parameter's type, so the driver
// may have to ask for it.
var rawBytes = []byte{0, 255, 1}

const (
	document = `{"a":"x\ny"}`
	path     = `C:\tmp`
	// typedColumns takes typedArgs.
	typedColumns = "j jsonb, b bytea, p path_text, d blob"
	domains      = "CREATE DOMAIN path_text AS text; CREATE DOMAIN blob AS bytea"
)

var typedArgs = []any{document, rawBytes, path, rawBytes}

// relayed is a schema that is reached through a relay which drops Flush.
type relayed struct{ dsn, direct string }

func newRelayed(t *testing.T) relayed {
	direct := pgtest.Schema(t)
	require.NoError(t, second(connect(t, direct).Exec(bounded(t), domains)))
	relay := netfault.Start(t, pgtest.Server(t).Addr)
	relay.HoldUntilSync()
	return relayed{relay.DSN(direct), direct}
}

// typedTable returns a table for typedArgs, and a count of the rows that hold them exactly.
func (r relayed) typedTable(t *testing.T) (name string, count func() int) {
	name, _ = newTable(t, r.direct, typedColumns)
	return name, func() int {
		return scan[int](t, connect(t, r.direct).QueryRow(bounded(t), "SELECT count(*) FROM "+name+
			` WHERE j->>'a' = E'x\ny' AND b = '\x00ff01' AND p = 'C:\tmp' AND d = '\x00ff01'`))
	}
}

func TestQueriesNeedNoFlush(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sql  string
		arg  any
		want string
	}{
		"jsonb":            {"SELECT $1::jsonb", document, `{"a": "x\ny"}`},
		"jsonb from bytes": {"SELECT $1::jsonb", []byte(document), `{"a": "x\ny"}`},
		"bytea":            {"SELECT $1::bytea", rawBytes, string(rawBytes)},
		"text domain":      {"SELECT $1::path_text", path, path},
		"bytea domain":     {"SELECT $1::blob", rawBytes, string(rawBytes)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRelayed(t)
			drivers := allDrivers
			if name == "bytea domain" {
				drivers = drivers[1:] // lib/pq takes these bytes for text
			}
			eachDriver(t, r.dsn, drivers, func(t *testing.T, ctx context.Context, db *sql.DB) {
				for range repeats {
					assert.Equal(t, c.want, string(scan[[]byte](t, db.QueryRowContext(ctx, c.sql, c.arg))))
				}
			})
			for _, mode := range []string{"auto", "oneshot"} {
				t.Run("first in a transaction, "+mode, func(t *testing.T) {
					ctx := bounded(t)
					tx, err := connect(t, r.dsn+" statement_mode="+mode).Begin(ctx)
					require.NoError(t, err)
					for range repeats {
						assert.Equal(t, c.want, string(scan[[]byte](t, tx.QueryRow(ctx, c.sql, c.arg))))
					}
					require.NoError(t, tx.Commit(ctx))
				})
			}
		})
	}
}

func TestASharedPoolNeedsNoFlush(t *testing.T) {
	t.Parallel()
	r, ctx := newRelayed(t), bounded(t)
	table, count := r.typedTable(t)
	p, err := pool.New(ctx, r.dsn, pool.Config{MaxConns: 1, Share: true})
	require.NoError(t, err)
	defer p.Close()
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			assert.NoError(t, second(p.Exec(ctx, "INSERT INTO "+table+" VALUES ($1, $2, $3, $4)", typedArgs...)))
		})
	}
	callers.Wait()
	assert.Equal(t, 20, count())
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errDiskFull }

var errDiskFull = errors.New("the disk is full")

func TestCopyToNeedsNoFlush(t *testing.T) {
	t.Parallel()
	r, ctx := newRelayed(t), bounded(t)
	c := connect(t, r.dsn)
	table, count := newTable(t, r.direct, "n int")
	require.NoError(t, second(pgcopy.From(ctx, c, "COPY "+table+" FROM STDIN", strings.NewReader("1\n2\n"))))
	var out strings.Builder
	require.NoError(t, second(pgcopy.To(ctx, c, "COPY "+table+" TO STDOUT", &out)))
	assert.Equal(t, "1\n2\n", out.String())

	drain := "COPY (DELETE FROM " + table + " RETURNING n) TO STDOUT"
	require.ErrorIs(t, second(pgcopy.To(ctx, c, drain, failingWriter{})), errDiskFull)
	require.NoError(t, c.Ping(ctx))
	assert.Equal(t, conn.TxIdle, c.TxStatus())
	assert.Equal(t, 2, count(), "rows that were not written must not be deleted")

	require.NoError(t, second(pgcopy.To(ctx, c, drain, &out)))
	assert.Equal(t, "1\n2\n1\n2\n", out.String())
	assert.Zero(t, count())
}

func TestCopyWriterNeedsNoFlush(t *testing.T) {
	t.Parallel()
	r := newRelayed(t)
	table, count := r.typedTable(t)
	w, err := pgcopy.NewWriter(bounded(t), connect(t, r.dsn), pgcopy.Table{Name: table})
	require.NoError(t, err)
	for range repeats {
		require.NoError(t, w.Write(typedArgs...))
	}
	require.NoError(t, second(w.Close()))
	assert.Equal(t, repeats, count())
}

func TestCopyReaderNeedsNoFlush(t *testing.T) {
	t.Parallel()
	reader, err := pgcopy.NewReader(bounded(t), connect(t, newRelayed(t).dsn), `SELECT '\x00ff01'::blob FROM generate_series(1, 2)`)
	require.NoError(t, err)
	var got [][]byte
	for reader.Next() {
		got = append(got, scan[[]byte](t, reader))
	}
	require.NoError(t, reader.Close())
	assert.Equal(t, [][]byte{rawBytes, rawBytes}, got)
}

func TestABatchNeedsNoFlush(t *testing.T) {
	t.Parallel()
	r, ctx := newRelayed(t), bounded(t)
	table, count := r.typedTable(t)
	var b pipeline.Batch
	b.Add("INSERT INTO "+table+" VALUES ($1, $2, $3, $4)", typedArgs...)
	b.Add("INSERT INTO "+table+" (d, p, b, j) VALUES ($4, $3, $2, $1)", typedArgs...)
	require.NoError(t, second(b.Exec(ctx, connect(t, r.dsn))))
	assert.Equal(t, 2, count())

	// Learning the types must not commit the statements before them.
	b.Add("SELECT $1::bytea, 1 / $2::int", rawBytes, 0)
	assert.Equal(t, "22012", sqlState(second(b.Exec(ctx, connect(t, r.dsn)))))
	assert.Equal(t, 2, count())
}

func TestALongBatchNeedsNoFlush(t *testing.T) {
	t.Parallel()
	const statements = 50_000
	r := newRelayed(t)
	table, count := newTable(t, r.direct, "n int")
	var b pipeline.Batch
	for n := range statements {
		b.Add("INSERT INTO "+table+" VALUES ($1)", n)
	}
	tags, err := b.Exec(bounded(t), connect(t, r.dsn))
	require.NoError(t, err)
	assert.Equal(t, statements, len(tags))
	assert.Equal(t, statements, count())
}

func TestASyncedPipelineNeedsNoFlush(t *testing.T) {
	t.Parallel()
	r := newRelayed(t)
	table, count := r.typedTable(t)
	p, err := pipeline.Start(bounded(t), connect(t, r.dsn))
	require.NoError(t, err)
	defer p.Close()
	for range repeats {
		require.NoError(t, p.Query("INSERT INTO "+table+" VALUES ($1, $2, $3, $4)", typedArgs...))
		require.NoError(t, p.Query("INSERT INTO "+table+" (d, p, b, j) VALUES ($4, $3, $2, $1)", typedArgs...))
		require.NoError(t, p.Sync())
	}
	for p.Next() {
		require.NoError(t, second(p.Result().Finish()))
	}
	require.NoError(t, p.Close())
	assert.Equal(t, 2*repeats, count())
}

func TestFunctionCallsNeedNoFlush(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"fastpath=on", "fastpath=off"} {
		t.Run(setting+" calls", func(t *testing.T) {
			t.Parallel()
			c, ctx := connect(t, newRelayed(t).dsn+" "+setting), bounded(t)
			schema := scan[string](t, c.QueryRow(ctx, "SELECT current_schema()::text"))
			require.NoError(t, second(c.Exec(ctx, "CREATE FUNCTION twice(blob) RETURNS blob LANGUAGE sql AS 'SELECT ($1 || $1)::blob'")))
			got, err := fastpath.Get[[]byte](ctx, c, fastpath.BySignature(schema+".twice("+schema+".blob)"), rawBytes)
			require.NoError(t, err)
			assert.Equal(t, bytes.Repeat(rawBytes, 2), got)

			lengths, calls := make([]int, 1000), make([]fastpath.Call, 1000)
			for i := range calls {
				calls[i] = fastpath.Call{Func: fastpath.BySignature("length(bytea)"), Args: []any{make([]byte, i)}, Dest: &lengths[i]}
			}
			require.NoError(t, fastpath.DoAll(ctx, c, calls))
			for i, length := range lengths {
				require.Equal(t, i, length)
			}
		})

		t.Run(setting+" large objects", func(t *testing.T) {
			t.Parallel()
			c, ctx := connect(t, newRelayed(t).dsn+" "+setting), bounded(t)
			data := bytes.Repeat(rawBytes, 1<<20)
			oid, err := largeobject.Import(ctx, c, bytes.NewReader(data))
			require.NoError(t, err)

			tx, err := c.Begin(ctx)
			require.NoError(t, err)
			object, err := largeobject.Open(ctx, c, oid, largeobject.ReadWrite)
			require.NoError(t, err)
			require.NoError(t, second(object.WriteAt([]byte(path), 5)))
			copy(data[5:], path)
			got, err := io.ReadAll(object)
			require.NoError(t, err)
			assert.True(t, bytes.Equal(data, got))
			require.NoError(t, tx.Commit(ctx))

			var exported bytes.Buffer
			require.NoError(t, second(largeobject.Export(ctx, c, oid, &exported)))
			assert.True(t, bytes.Equal(data, exported.Bytes()))
			more, err := largeobject.CreateMany(ctx, c, 3)
			require.NoError(t, err)
			require.NoError(t, largeobject.Unlink(ctx, c, append(more, oid)...))
		})
	}
}
