package pgxcompat_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/tracelog"
	"github.com/jackc/puddle/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/pgxcompat"
	"github.com/pqwire/pqwire/pool"
)

func TestPgxpoolsMethodsAreThere(t *testing.T) {
	for peer, own := range map[any]any{&pgxpool.Pool{}: &pgxcompat.Pool{}, &pgxpool.Conn{}: &pgxcompat.Conn{}, &pgxpool.Stat{}: &pgxcompat.Stat{}} {
		signature := strings.NewReplacer("pgxpool.", "", "pgxcompat.", "", "*pgx.Conn", "*Conn", "*pgxpool.Config", "pool.Config")
		for i := range reflect.TypeOf(peer).NumMethod() {
			want := reflect.TypeOf(peer).Method(i)
			got, ok := reflect.TypeOf(own).MethodByName(want.Name)
			if assert.True(t, ok, "%T.%s", own, want.Name) {
				assert.Equal(t, signature.Replace(want.Type.String()), signature.Replace(got.Type.String()))
			}
		}
	}
}

func TestPgxsKeysAreHonoured(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		"":                             " 0",
		"statement_cache_capacity=9":   " 9",
		"statement_cache_capacity=0":   "oneshot 0",
		"default_query_exec_mode=exec": "oneshot 0",
		"default_query_exec_mode=exec statement_mode=named":                    "named 0",
		"default_query_exec_mode=simple_protocol":                              "oneshot 0",
		"default_query_exec_mode=describe_exec":                                "oneshot -1",
		"default_query_exec_mode=cache_describe description_cache_capacity=20": "oneshot 20",
	} {
		config, err := pgxcompat.ParseConfig(pgtest.DSN(t) + " " + keys)
		require.NoError(t, err, keys)
		assert.Equal(t, want, fmt.Sprint(config.StatementMode, " ", config.StatementCacheSize), keys)
		assert.Equal(t, []any{int32(1)}, value[any](t, connect(t, pgtest.DSN(t)+" "+keys), "SELECT row($1::int)", 1), keys)
	}
	for _, keys := range []string{"default_query_exec_mode=secret", "statement_cache_capacity=secret", "description_cache_capacity=-1", "pool_max_conns=secret", "krbspn=secret"} {
		_, err := pgxcompat.New(t.Context(), pgtest.DSN(t)+" "+keys)
		require.ErrorContains(t, err, strings.Split(keys, "=")[0])
		assert.NotContains(t, err.Error(), "secret")
		assert.NotErrorAs(t, err, new(*conn.ConnectError), "it is refused before connecting")
	}
	p := newPool(t, pgtest.DSN(t)+" pool_max_conns=7 pool_max_conn_lifetime=90m")
	assert.EqualValues(t, 7, p.Stat().MaxConns())
	assert.Equal(t, 90*time.Minute, p.Config().MaxLifetime)
}

func TestAcquiredConnections(t *testing.T) {
	t.Parallel()
	p, ctx := newPool(t, pgtest.DSN(t)), t.Context()
	require.NoError(t, errOf(p.Prepare(ctx, "everywhere", "SELECT 1")))
	c, err := p.Acquire(ctx)
	require.NoError(t, err)
	require.NoError(t, errOf(c.Conn().Prepare(ctx, "here", "SELECT 2")))
	assert.Equal(t, 3, value[int](t, c, "everywhere")+value[int](t, c, "here"))
	assert.ErrorContains(t, errOf(c.Prepare(ctx, "here", "SELECT 3")), "42P05")
	assert.Error(t, errOf(p.Exec(ctx, "here")))
	require.NoError(t, c.Deallocate(ctx, "here"))
	require.NoError(t, errOf(c.Prepare(ctx, "here", "SELECT 3")))
	require.NoError(t, c.DeallocateAll(ctx))
	assert.Error(t, errOf(c.Exec(ctx, "here")))

	exec(t, c, "LISTEN acquired; NOTIFY acquired, 'hello'")
	n, err := c.Conn().WaitForNotification(ctx)
	require.NoError(t, err)
	assert.Equal(t, &pgconn.Notification{PID: c.Native().PID(), Channel: "acquired", Payload: "hello"}, n)
	c.Release()
	c.Release()
	assert.ErrorIs(t, c.Ping(ctx), conn.ErrReleased)
	assert.Panics(t, func() { c.Hijack() })

	idle := p.AcquireAllIdle(ctx)
	require.Len(t, idle, 2)
	idle[0].Release()
	hijacked := idle[1].Hijack()
	assert.EqualValues(t, 1, p.Stat().TotalConns())
	assert.Equal(t, errOwn, p.AcquireFunc(ctx, func(*pgxcompat.Conn) error { return errOwn }))
	p.Close()
	assert.ErrorIs(t, p.Ping(ctx), puddle.ErrClosedPool)
	require.NoError(t, hijacked.Ping(ctx))
	require.NoError(t, hijacked.Close(ctx))
	err = errOf(hijacked.Exec(ctx, "SELECT 1"))
	assert.ErrorIs(t, err, pgconn.ErrConnClosed)
	assert.True(t, pgconn.SafeToRetry(err))
}

func TestErrorsThatEndASessionMatchBothLibraries(t *testing.T) {
	t.Parallel()
	var server *pgconn.PgError
	rejected, err := pgxcompat.New(t.Context(), pgtest.DSN(t)+" password=wrong")
	require.NoError(t, err, "like pgxpool, it connects when it is first used")
	defer rejected.Close()
	require.ErrorAs(t, rejected.Ping(t.Context()), &server)
	assert.Equal(t, "28P01", server.Code)

	c := connect(t, pgtest.DSN(t))
	require.ErrorAs(t, errOf(c.Exec(t.Context(), "SELECT $1::text", "\x00")), &server)
	assert.Equal(t, "22021", server.Code)
	assert.IsType(t, server, errOf(c.Exec(t.Context(), "SELECT 1/0")), "applications assert the type")
	err = errOf(c.Exec(t.Context(), "SELECT pg_terminate_backend(pg_backend_pid())"))
	require.ErrorAs(t, err, &server)
	assert.Equal(t, "57P01", server.Code)
	assert.ErrorIs(t, err, conn.ErrClosed)
	assert.False(t, pgconn.SafeToRetry(err) || pgconn.Timeout(err))
}

func TestATransactionLeadsToTheNativeConnection(t *testing.T) {
	t.Parallel()
	p, ctx := newPool(t, pgtest.DSN(t)), t.Context()
	tx, err := p.Begin(ctx)
	require.NoError(t, err)
	assert.Nil(t, tx.Conn())
	func() {
		defer func() { assert.Contains(t, recover(), "pgxcompat.NativeConn") }()
		tx.LargeObjects()
	}()
	native, err := pgxcompat.NativeConn(ctx, tx)
	require.NoError(t, err)
	object, err := largeobject.Open(ctx, native, value[uint32](t, tx, "SELECT lo_from_bytea(0, 'large')"), largeobject.ReadWrite)
	require.NoError(t, err)
	content, err := io.ReadAll(object)
	require.NoError(t, errors.Join(err, object.Close(), tx.Rollback(ctx)))
	assert.Equal(t, "large", string(content))
	assert.ErrorIs(t, native.Ping(ctx), conn.ErrTxDone)
	assert.ErrorContains(t, errOf(pgxcompat.NativeConn(ctx, nil)), "not a transaction of pgxcompat's")
}

func TestAPanicGivesTheConnectionBack(t *testing.T) {
	t.Parallel()
	p, ctx := newPool(t, pgtest.Schema(t)), t.Context()
	exec(t, p, "CREATE TABLE t (id int, name text)")
	b := new(pgx.Batch)
	b.Queue("SELECT 1").QueryRow(func(pgx.Row) error { panic("callback") })
	assert.Panics(t, func() { _ = p.SendBatch(ctx, b).Close() })
	b = new(pgx.Batch)
	b.BeginTx(pgx.TxOptions{})
	b.Queue(insert, 1, "undone")
	b.Queue(insert, panicky{}, "")
	assert.Panics(t, func() { p.SendBatch(ctx, b) })
	assert.Panics(t, func() { _ = p.QueryRow(ctx, "SELECT 1").Scan(&panicky{}) })
	assert.Panics(t, func() { _, _ = p.Exec(ctx, insert, panicky{}, "") })
	assert.Panics(t, func() {
		_, _ = p.CopyFrom(ctx, pgx.Identifier{"t"}, []string{"id"}, pgx.CopyFromRows([][]any{{1}, {panicky{}}}))
	})
	assert.Zero(t, p.Stat().AcquiredConns())
	assert.Zero(t, value[int](t, p, "SELECT count(*) FROM t"))
}

type panicky struct{}

func (panicky) Int64Value() (pgtype.Int8, error) { panic("argument") }
func (*panicky) ScanInt64(pgtype.Int8) error     { panic("destination") }

func TestTypesAndTracersOnAWrappedPool(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	native, err := pool.New(ctx, pgtest.Schema(t), pool.Config{})
	require.NoError(t, err)
	defer native.Close()
	var logged []string
	log := &tracelog.TraceLog{LogLevel: tracelog.LogLevelInfo, Logger: tracelog.LoggerFunc(
		func(_ context.Context, level tracelog.LogLevel, msg string, data map[string]any) {
			logged = append(logged, fmt.Sprint(level, " ", msg, " ", data["sql"], " ", data["args"]))
		})}
	zone := time.FixedZone("own", 3600)
	p := pgxcompat.Wrap(native, pgxcompat.Options{Tracer: multitracer.New(log), Types: func(m *pgtype.Map) {
		m.RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: zone}})
	}})
	require.NoError(t, errOf(native.Exec(ctx, "CREATE TABLE t (id int)")))
	assert.Equal(t, zone, value[time.Time](t, p, "SELECT to_timestamp($1)", 5).Location())
	assert.Error(t, pgx.BeginFunc(ctx, p, func(tx pgx.Tx) error {
		b := new(pgx.Batch)
		b.Queue("SELECT $1::int", 6)
		return errors.Join(tx.SendBatch(ctx, b).Close(), errOf(tx.CopyFrom(ctx, pgx.Identifier{"t"}, []string{"id"}, pgx.CopyFromRows(nil))),
			errOf(tx.Prepare(ctx, "one", "SELECT 1")), errOf(tx.Exec(ctx, "SELECT 1/0")))
	}))
	assert.Equal(t, []string{
		"info Query SELECT to_timestamp($1) [5]", "info Query begin []", "info BatchQuery SELECT $1::int [6]", "info BatchClose <nil> <nil>",
		"info CopyFrom <nil> <nil>", "info Prepare SELECT 1 <nil>", "error Query SELECT 1/0 []", "info Query rollback []",
	}, logged)
	assert.ErrorContains(t, p.LoadTypes(ctx, "missing"), `there is no type "missing"`)
}
