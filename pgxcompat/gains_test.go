package pgxcompat_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pgxcompat"
)

func TestADeadlineKeepsTheSessionAndItsSavepoints(t *testing.T) {
	t.Parallel()
	p, ctx := newPool(t, pgtest.Schema(t)), t.Context()
	exec(t, p, "CREATE TABLE t (id int, name text)")
	require.NoError(t, pgx.BeginFunc(ctx, p, func(tx pgx.Tx) error {
		exec(t, tx, insert, 1, "before")
		err := pgx.BeginFunc(ctx, tx, func(inner pgx.Tx) error {
			exec(t, inner, insert, 2, "undone")
			short, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
			defer cancel()
			return errOf(inner.Exec(short, "SELECT pg_sleep(60)"))
		})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.True(t, pgconn.Timeout(err))
		assert.False(t, errors.As(err, new(*pgconn.PgError)))
		return errOf(tx.Exec(ctx, insert, 3, "after"))
	}))
	assert.Equal(t, []int{1, 3}, value[[]int](t, p, "SELECT array_agg(id ORDER BY id) FROM t"))
	assert.EqualValues(t, 1, p.Stat().NewConnsCount())
}

func TestAQueryRunsWhileRowsAreOpen(t *testing.T) {
	t.Parallel()
	require.NoError(t, pgx.BeginFunc(t.Context(), connect(t, pgtest.DSN(t)), func(tx pgx.Tx) error {
		rows, _ := tx.Query(t.Context(), "SELECT generate_series(1, 50)")
		n, sum := 0, 0
		_, err := pgx.ForEachRow(rows, []any{&n}, func() error {
			sum += value[int](t, tx, "SELECT 2 * $1::int", n)
			return nil
		})
		assert.Equal(t, 50*51, sum)
		return err
	}))
}

// work runs a lookup, a batch, a COPY and a transaction, all with types that matter.
func work(ctx context.Context, d db, id int) error {
	key := pgtype.UUID{Bytes: [16]byte{byte(id)}, Valid: true}
	const echo = "SELECT row($1::uuid, $2::int)"
	check := func(row pgx.Row) error {
		var got struct {
			Key pgtype.UUID
			ID  int
		}
		if err := row.Scan(&got); err != nil || got.Key != key || got.ID != id {
			return errors.Join(err, fmt.Errorf("caller %d got %v", id, got))
		}
		return nil
	}
	b := new(pgx.Batch)
	b.Queue(echo, key, id).QueryRow(check)
	b.Queue("INSERT INTO keys VALUES ($1, $2)", key, time.Now())
	return errors.Join(check(d.QueryRow(ctx, echo, key, id)), d.SendBatch(ctx, b).Close(),
		errOf(d.CopyFrom(ctx, pgx.Identifier{"keys"}, []string{"key"}, pgx.CopyFromRows([][]any{{key}}))),
		pgx.BeginFunc(ctx, d, func(tx pgx.Tx) error { return check(tx.QueryRow(ctx, echo, key, id)) }))
}

func crowd(t *testing.T, p *pgxcompat.Pool) {
	var wg sync.WaitGroup
	for id := range 12 {
		wg.Go(func() {
			for range 4 {
				assert.NoError(t, work(t.Context(), p, id))
			}
		})
	}
	wg.Wait()
}

func TestTheDefaultsSuitPgBouncer(t *testing.T) {
	t.Parallel()
	database := value[string](t, connect(t, pgtest.Database(t, "")), "SELECT current_database()")
	dsn := pgtest.PgBouncer(t, cluster.PgBouncerOptions{PoolSize: 2}) + " dbname=" + database
	p := newPool(t, dsn+" pool_max_conns=6")
	exec(t, p, "CREATE UNLOGGED TABLE keys (key uuid, at timestamp)")
	crowd(t, p)
	assert.Equal(t, 12*4*2, value[int](t, p, "SELECT count(*) FROM keys"))

	config, err := pgxcompat.ParseConfig(dsn)
	require.NoError(t, err)
	proxy := netfault.Start(t, fmt.Sprint(config.Hosts[0].Name, ":", config.Hosts[0].Port))
	c := connect(t, proxy.DSN(dsn))
	for run := range 5 {
		proxy.ResetStats()
		exec(t, c, "INSERT INTO keys VALUES ($1, $2)", [16]byte{}, time.Now())
		assert.Equal(t, []any{int32(7)}, value[any](t, c, "SELECT row($1::int)", 7))
		if run >= 2 { // the first describes, and the second finds the pooler
			assert.Equal(t, 2, proxy.Stats().RoundTrips)
		}
	}
}

func TestCallersShareConnections(t *testing.T) {
	t.Parallel()
	p := newPool(t, pgtest.Schema(t)+" pool_max_conns=1 pool_share=on")
	exec(t, p, "CREATE UNLOGGED TABLE keys (key uuid, at timestamp)")
	for round := 0; round < 50 && p.Stat().NewConnsCount() == 1 && p.Native().Stats().Shared == 0; round++ {
		crowd(t, p)
	}
	assert.Positive(t, p.Native().Stats().Shared)
}

func TestBatchResultsAreStreamed(t *testing.T) {
	t.Parallel()
	c, holder := connect(t, pgtest.DSN(t)), connect(t, pgtest.DSN(t))
	key := int64(holder.Native().PID())
	exec(t, holder, "SELECT pg_advisory_lock($1)", key)
	b := new(pgx.Batch)
	b.Queue("SELECT generate_series(1, 20000)") // more than the server buffers
	b.Queue("SELECT pg_advisory_xact_lock($1)", key)
	results := c.SendBatch(t.Context(), b)
	rows, err := results.Query()
	require.NoError(t, err)
	assert.True(t, rows.Next())
	exec(t, holder, "SELECT pg_advisory_unlock($1)", key)
	assert.NoError(t, results.Close())
	assert.False(t, rows.Next())
}
