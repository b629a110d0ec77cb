package pqwire_test

import (
	"context"
	"database/sql/driver"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/pool"
)

const (
	insertOne = "INSERT INTO t VALUES ($1)"
	listRows  = "SELECT coalesce(string_agg(id::text, ' ' ORDER BY id), '') FROM t"
)

// tablePool returns a pool of one connection to a schema with the table t and the
// function put, which inserts into it.
func tablePool(t *testing.T) (p *pool.Pool, other *conn.Conn) {
	t.Helper()
	dsn, other := quickSchema(t)
	p = poolOfOne(t, dsn, false)
	execNative(t, p, "CREATE TABLE t (id int); CREATE FUNCTION put(int) RETURNS int LANGUAGE sql AS 'INSERT INTO t VALUES ($1) RETURNING id'")
	return p, other
}

func beginOn(t *testing.T, db interface {
	Begin(context.Context) (*conn.Tx, error)
},
) *conn.Tx {
	t.Helper()
	tx, err := db.Begin(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { tx.Rollback(context.Background()) })
	return tx
}

// A gate holds up whoever takes its value, reads it or writes to it, until it is opened.
type gate struct {
	once            sync.Once
	reached, opened chan struct{}
}

func newGate() *gate { return &gate{reached: make(chan struct{}), opened: make(chan struct{})} }

func (g *gate) wait() {
	g.once.Do(func() { close(g.reached) })
	<-g.opened
}

func (g *gate) Value() (driver.Value, error) { g.wait(); return int64(1), nil }
func (g *gate) Read(p []byte) (int, error)   { g.wait(); return copy(p, "1\n"), io.EOF }
func (g *gate) Write(p []byte) (int, error)  { g.wait(); return len(p), nil }

// writes are the ways to store v in the table t through a transaction.
var writes = map[string]func(ctx context.Context, tx *conn.Tx, v any) error{
	"Exec": func(ctx context.Context, tx *conn.Tx, v any) error { return errOf(tx.Exec(ctx, insertOne, v)) },
	"QueryRow": func(ctx context.Context, tx *conn.Tx, v any) error {
		return tx.QueryRow(ctx, "SELECT put($1)", v).Scan(new(int))
	},
	"Conn": func(ctx context.Context, tx *conn.Tx, v any) error { return errOf(tx.Conn().Exec(ctx, insertOne, v)) },
	"savepoint": func(ctx context.Context, tx *conn.Tx, v any) error {
		nested, err := tx.Begin(ctx)
		if err != nil {
			return err
		}
		if _, err := nested.Exec(ctx, insertOne, v); err != nil {
			return err
		}
		return nested.Commit(ctx)
	},
	"Stmt": func(ctx context.Context, tx *conn.Tx, v any) error {
		st, err := tx.Conn().Prepare(ctx, insertOne)
		if err != nil {
			return err
		}
		defer st.Close()
		return errOf(st.Exec(ctx, v))
	},
	"Portal": func(ctx context.Context, tx *conn.Tx, v any) error {
		portal, err := tx.Conn().OpenPortal(ctx, "SELECT put($1)", v)
		if err != nil {
			return err
		}
		return errOf(conn.Collect[int](portal.Fetch(ctx, 2)))
	},
	"Batch": func(ctx context.Context, tx *conn.Tx, v any) error {
		var b pipeline.Batch
		b.Add(insertOne, v)
		return errOf(b.Exec(ctx, tx.Conn()))
	},
	"Pipeline": func(ctx context.Context, tx *conn.Tx, v any) error {
		p, err := pipeline.Start(ctx, tx.Conn())
		if err != nil {
			return err
		}
		if err := p.Query(insertOne, v); err != nil {
			p.Close()
			return err
		}
		if err := p.Sync(); err != nil {
			p.Close()
			return err
		}
		return p.Close()
	},
	"Stream": func(ctx context.Context, tx *conn.Tx, v any) error {
		return pipeline.Stream(ctx, tx.Conn(), func(_ context.Context, s *pipeline.Sender) error {
			if err := s.Query(insertOne, v); err != nil {
				return err
			}
			return s.Sync()
		}, func(r *pipeline.Receiver) error {
			for r.Next() {
				if _, err := r.Result().Finish(); err != nil {
					return err
				}
			}
			return nil
		})
	},
	"Writer": func(ctx context.Context, tx *conn.Tx, v any) error {
		w, err := pgcopy.NewWriter(ctx, tx.Conn(), pgcopy.Table{Name: "t"})
		if err != nil {
			return err
		}
		_ = w.Write(v) // Close repeats the error
		return errOf(w.Close())
	},
	"From": func(ctx context.Context, tx *conn.Tx, v any) error {
		r, isReader := v.(io.Reader)
		if !isReader {
			r = strings.NewReader("1\n")
		}
		return errOf(pgcopy.From(ctx, tx.Conn(), "COPY t FROM STDIN", r))
	},
	"To": func(ctx context.Context, tx *conn.Tx, v any) error {
		w, isWriter := v.(io.Writer)
		if !isWriter {
			w = io.Discard
		}
		return errOf(pgcopy.To(ctx, tx.Conn(), "COPY (SELECT put(1)) TO STDOUT", w))
	},
	"fastpath": func(ctx context.Context, tx *conn.Tx, v any) error {
		var oid uint32
		if err := tx.QueryRow(ctx, "SELECT 'put'::regproc::oid").Scan(&oid); err != nil {
			return err
		}
		return errOf(fastpath.Get[int](ctx, tx.Conn(), fastpath.ByOID(oid), v))
	},
}

func TestWriteThatRollbackOvertakesIsNotStored(t *testing.T) {
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, _ := tablePool(t)
			tx, g, done := beginOn(t, p), newGate(), make(chan error, 1)
			go func() { done <- write(t.Context(), tx, g) }()
			select {
			case <-g.reached:
			case err := <-done:
				require.FailNow(t, "the call ended too early", "%v", err)
			}
			open := sync.OnceFunc(func() { close(g.opened) })
			// These hold the connection while a Valuer runs, so they may finish before Rollback.
			holds := name == "Batch" || name == "Pipeline" || name == "Stream"
			if holds {
				go func() {
					for !tx.Conn().IsClosed() {
						runtime.Gosched()
					}
					open()
				}()
			}
			assert.NoError(t, tx.Rollback(t.Context()))
			next := beginOn(t, p)
			execNative(t, next, insertOne, 2)
			open()
			if err := <-done; !holds {
				assert.Error(t, err)
			}
			require.NoError(t, next.Commit(t.Context()))
			assert.Equal(t, "2", textOf(t, p, listRows))
		})
	}
}

func TestNoWriteSurvivesARacingRollback(t *testing.T) {
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, _ := tablePool(t)
			for i := range 20 {
				tx, done := beginOn(t, p), make(chan error, 1)
				go func() { done <- write(t.Context(), tx, 1) }()
				for range 4 * i * i {
					runtime.Gosched()
				}
				require.NoError(t, tx.Rollback(t.Context()))
				next := beginOn(t, p)
				execNative(t, next, "SELECT 1")
				<-done
				require.NoError(t, next.Commit(t.Context()))
			}
			assert.Empty(t, textOf(t, p, listRows))
		})
	}
}

func TestRollbackStopsAnotherGoroutinesCall(t *testing.T) {
	calls := map[string]func(context.Context, *conn.Tx, any) error{
		"Next": func(ctx context.Context, tx *conn.Tx, _ any) error {
			return errOf(conn.Collect[string](tx.Query(ctx, "SELECT repeat('x', 20000) FROM generate_series(1, 9) UNION ALL SELECT put(1)::text")))
		},
		"Reader": func(ctx context.Context, tx *conn.Tx, _ any) error {
			r, err := pgcopy.NewReader(ctx, tx.Conn(), "SELECT repeat('x', 20000) FROM generate_series(1, 9) UNION ALL SELECT put(1)::text")
			if err != nil {
				return err
			}
			return r.Close()
		},
	}
	for name, write := range writes {
		calls[name] = write
	}
	for name, call := range calls {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, other := tablePool(t)
			execNative(t, other, `CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';
				CREATE TRIGGER nap BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION nap()`)
			for _, nests := range []bool{false, true} {
				outer := beginOn(t, p)
				tx, pid, done := outer, outer.Conn().PID(), make(chan error, 1)
				execNative(t, outer, insertOne, 2)
				if nests {
					tx = beginOn(t, outer)
				}
				go func() { done <- call(t.Context(), tx, 1) }()
				for textOf(t, other, "SELECT count(*) FROM pg_stat_activity WHERE pid = $1 AND wait_event = 'PgSleep'", pid) == "0" {
					if len(done) > 0 {
						require.FailNow(t, "the call ended too early", "%v", <-done)
					}
				}
				require.NoError(t, tx.Rollback(t.Context()))
				assert.Error(t, <-done)
				if nests {
					require.NoError(t, outer.Commit(t.Context()))
				}
				assert.Equal(t, "true", textOf(t, p, "SELECT (pg_backend_pid() = $1)::text", pid), "the session survives")
			}
			assert.Equal(t, "2", textOf(t, p, listRows))
		})
	}
}

func TestPooledConnEndsWithItsTransaction(t *testing.T) {
	ctx := t.Context()
	p, _ := tablePool(t)
	for _, end := range []func(*conn.Tx, context.Context) error{(*conn.Tx).Commit, (*conn.Tx).Rollback} {
		tx := beginOn(t, p)
		nested := beginOn(t, tx)
		early, ofNested := tx.Conn(), nested.Conn()
		st, err := early.Prepare(ctx, insertOne)
		require.NoError(t, err)
		portal, err := early.OpenPortal(ctx, "SELECT put(1)")
		require.NoError(t, err)
		oid, err := largeobject.Create(ctx, early, 0)
		require.NoError(t, err)
		object, err := largeobject.Open(ctx, early, oid, largeobject.ReadWrite)
		require.NoError(t, err)
		pipe, err := pipeline.Start(ctx, early)
		require.NoError(t, err)
		require.NoError(t, end(tx, ctx))

		next := beginOn(t, p)
		rows, err := next.Query(ctx, "SELECT generate_series(1, 50000)")
		require.NoError(t, err)
		for name, write := range writes {
			assert.ErrorIs(t, write(ctx, tx, 1), conn.ErrTxDone, name)
			assert.ErrorIs(t, write(ctx, nested, 1), conn.ErrTxDone, name)
		}
		for _, c := range []*conn.Conn{early, ofNested, tx.Conn()} {
			for name, err := range map[string]error{
				"Exec":           errOf(c.Exec(ctx, "INSERT INTO t VALUES (1); SELECT 1")),
				"Query":          errOf(c.Query(ctx, "SELECT put(1)")),
				"Ping":           c.Ping(ctx),
				"Begin":          errOf(c.Begin(ctx)),
				"Describe":       errOf(c.Describe(ctx, "SELECT 1")),
				"Wait":           errOf(c.WaitForNotification(ctx)),
				"ChangePassword": c.ChangePassword(ctx, "nobody", "secret"),
				"NewReader":      errOf(pgcopy.NewReader(ctx, c, "SELECT put(1)")),
				"DoAll":          fastpath.DoAll(ctx, c, []fastpath.Call{{Func: fastpath.BySignature("pg_backend_pid()")}}),
				"Create":         errOf(largeobject.Create(ctx, c, 0)),
				"Import":         errOf(largeobject.Import(ctx, c, strings.NewReader("x"))),
			} {
				assert.ErrorIs(t, err, conn.ErrTxDone, name)
			}
			assert.NoError(t, c.Cancel(ctx))
			assert.True(t, c.IsClosed())
			assert.NoError(t, c.Close())
		}
		assert.ErrorIs(t, errOf(st.Exec(ctx, 1)), conn.ErrTxDone)
		assert.Error(t, errOf(portal.Fetch(ctx, 1)))
		assert.Error(t, errOf(object.Size()))
		_, _ = pipe.Query(insertOne, 1), pipe.Sync()
		assert.ErrorIs(t, pipe.Close(), conn.ErrTxDone)
		_, _, _ = st.Close(), portal.Close(ctx), object.Close()
		assert.ErrorIs(t, nested.Rollback(ctx), conn.ErrTxDone)

		all, err := conn.Collect[int](rows, nil)
		require.NoError(t, err)
		assert.Len(t, all, 50000)
		require.NoError(t, next.Commit(ctx))
		assert.Empty(t, textOf(t, p, listRows))
	}
}

func TestRollbackDoesNotWaitForAPipelinesValuer(t *testing.T) {
	for _, name := range []string{"Batch", "Pipeline"} {
		p := poolOfOne(t, pgtest.Schema(t)+" cancel_grace_period=500ms", false)
		tx, g, done := beginOn(t, p), newGate(), make(chan error, 1)
		execNative(t, tx, "CREATE TABLE t (id int)")
		go func() { done <- writes[name](t.Context(), tx, g) }()
		<-g.reached
		assert.NoError(t, tx.Rollback(t.Context()), name)
		close(g.opened)
		<-done
	}
}
