package pqwire_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
)

func TestAPoolsUsersKeepApartUnderLoad(t *testing.T) {
	t.Parallel()
	type pair struct{ A, B int }
	direct := pgtest.DSN(t)
	pgtest.SQL(t, "CREATE TYPE public.load_pair AS (a int, b int)")
	t.Cleanup(func() { pgtest.SQL(t, "DROP TYPE public.load_pair") })
	for name, dsn := range map[string]string{
		"reset":     direct + " pool_reset_session=on",
		"shared":    direct + " pool_reset_session=on pool_share=on",
		"pgbouncer": pgtest.PgBouncer(t, cluster.PgBouncerOptions{PoolSize: 2}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, err := pool.New(t.Context(), dsn, pool.Config{MaxConns: 3})
			require.NoError(t, err)
			defer p.Close()
			echo := func(ctx context.Context, q conn.Querier, n int) error {
				var got pair
				var left string
				err := q.QueryRow(ctx, "SELECT @p::public.load_pair, coalesce(current_setting('app.who', true), '')", conn.Args{"p": pair{n, -n}}).Scan(&got, &left)
				if err == nil {
					assert.Equal(t, pair{n, -n}, got)
					assert.Empty(t, left)
				}
				return err
			}
			hold := func(ctx context.Context, n int) error {
				held, err := p.Acquire(ctx)
				if err != nil {
					return err
				}
				stmt, err := held.Prepare(ctx, "SELECT $1::int")
				if err == nil {
					defer stmt.Close() // after the Release
					err = echo(ctx, held, n)
				}
				if err == nil && name != "pgbouncer" {
					_, err = held.Exec(ctx, fmt.Sprint("SET app.who = ", n))
				}
				held.Release()
				assert.ErrorIs(t, held.Ping(t.Context()), conn.ErrReleased)
				return err
			}
			var users sync.WaitGroup
			for user := range 8 {
				users.Go(func() {
					for n := range 60 {
						limit := time.Minute
						if n%7 == 0 && name != "pgbouncer" { // whose cancel can hit another client
							limit = time.Duration(n) * 20 * time.Microsecond
						}
						ctx, cancel := context.WithTimeout(t.Context(), limit)
						var err error
						switch (user + n) % 3 {
						case 0:
							err = echo(ctx, p, n)
						case 1:
							err = hold(ctx, n)
						default:
							err = conn.InTx(ctx, p, conn.TxOptions{}, func(tx *conn.Tx) error { return echo(ctx, tx, n) })
						}
						if cancel(); limit == time.Minute {
							assert.NoError(t, err)
						}
					}
				})
			}
			users.Wait()
		})
	}
}
