package pool_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
)

// stressSeed fixes the deadlines and the places of the cuts.
const stressSeed = 2718

// insertOnce stores id in one of the ways that a pool offers, and returns the id that came back.
func insertOnce(ctx context.Context, p *pool.Pool, id int) (got int, err error) {
	const insert = "INSERT INTO runs VALUES ($1) RETURNING id"
	switch id % 8 {
	case 0:
		tx, err := p.Begin(ctx)
		if err != nil {
			return 0, err
		}
		defer tx.Rollback(ctx)
		if err := tx.QueryRow(ctx, insert, id).Scan(&got); err != nil {
			return 0, err
		}
		return got, tx.Commit(ctx)
	case 1:
		err = p.WithConn(ctx, func(c *conn.Conn) error { return c.QueryRow(ctx, insert, id).Scan(&got) })
		return got, err
	case 2, 3:
		_, err = p.Exec(ctx, insert, id)
		return id, err
	case 4, 5:
		return conn.One[int](p.Query(ctx, insert, id))
	default:
		err = p.QueryRow(ctx, insert, id).Scan(&got)
		return got, err
	}
}

func TestUnderFaultsEachStatementRunsAsOftenAsItsResultSays(t *testing.T) {
	for _, share := range []bool{false, true} {
		t.Run(fmt.Sprint("share=", share), func(t *testing.T) {
			dsn := pgtest.Schema(t)
			admin := connect(t, dsn)
			run(t, admin, "CREATE UNLOGGED TABLE runs (id int)")
			proxy := netfault.Start(t, pgtest.Server(t).Addr)
			name := fmt.Sprint("stress", admin.PID())
			p := open(t, proxy.DSN(dsn)+" application_name="+name, pool.Config{
				MaxConns: 3, MinConns: 2, Share: share, MaxLifetime: 300 * time.Millisecond, HealthCheckPeriod: 20 * time.Millisecond,
			})
			p.SetLeastSlow(10 * time.Millisecond)

			var next, succeeded atomic.Int64
			var results sync.Map
			var callers sync.WaitGroup
			for g := range 24 {
				callers.Go(func() {
					random := rand.New(rand.NewPCG(stressSeed, uint64(g)))
					for {
						id, limit := int(next.Add(1)), time.Minute
						if g < 4 {
							limit = time.Duration(random.Int64N(int64(5 * time.Millisecond)))
						}
						ctx, cancel := context.WithTimeout(context.Background(), limit)
						got, err := insertOnce(ctx, p, id)
						cancel()
						results.Store(id, err)
						switch {
						case err == nil:
							assert.Equal(t, id, got)
							succeeded.Add(1)
						case errors.Is(err, pool.ErrClosed):
							return
						case g >= 4:
							assert.NotErrorIs(t, err, context.DeadlineExceeded)
							assert.NotErrorIs(t, err, context.Canceled)
							assert.NotContains(t, err.Error(), "57014", "another caller's cancel")
						}
					}
				})
			}
			random := rand.New(rand.NewPCG(stressSeed, stressSeed))
			faults := []func(){
				func() { proxy.Cut(netfault.RST) },
				func() { proxy.CutAfter(netfault.ToServer, random.IntN(400), netfault.FIN) },
				func() { proxy.CutAfter(netfault.ToClient, random.IntN(400), netfault.RST) },
				func() {
					run(t, admin, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1", name)
				},
				p.Reset,
			}
			for i := range 8 * len(faults) {
				goal := succeeded.Load() + 100
				until(t, func() bool { return succeeded.Load() >= goal })
				faults[i%len(faults)]()
			}
			require.NoError(t, p.Close())
			callers.Wait()
			until(t, func() bool { s := p.Stats(); return s.Opened == s.Closed && s.InUse+s.Idle+s.Connecting+s.Waiting == 0 })
			until(t, func() bool {
				return !value[bool](t, admin, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = $1)", name)
			})

			ids, err := conn.Collect[int](admin.Query(t.Context(), "SELECT id FROM runs"))
			require.NoError(t, err)
			runs := map[int]int{}
			for _, id := range ids {
				runs[id]++
			}
			for id, result := range results.Range {
				switch err, _ := result.(error); {
				case err == nil:
					require.Equal(t, 1, runs[id.(int)])
				case conn.SafeToRetry(err):
					require.Zero(t, runs[id.(int)], err)
				default:
					require.LessOrEqual(t, runs[id.(int)], 1, err)
				}
			}
			assert.Equal(t, share, p.Stats().Shared > 0)
		})
	}
}
