package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pqwire/pqwire/pool"
)

const (
	poolCallers = 64
	poolConns   = 4
	poolNap     = 50 * time.Millisecond
	poolNapSQL  = "SELECT pg_sleep($1)"
)

// pooled is what the workloads need of either pool.
type pooled struct {
	lookup func(ctx context.Context, id int, name *string, balance *int64) error
	exec   func(ctx context.Context, sql string, arg any) error
}

func init() {
	crowd := func(name, about string, round func(context.Context, *Env, pooled) error) Workload {
		return Workload{
			Name: name, About: fmt.Sprintf("%d goroutines on %d connections %s", poolCallers, poolConns, about),
			Unit: "query", N: 3200, RelayN: 640, Setup: createAccounts,
			Contenders: []Contender{
				using("pqwire shared", openPool(true), round),
				using("pqwire unshared", openPool(false), round),
				using("pgxpool", openPgxPool, round),
			},
		}
	}
	read := crowd("pool/read", "look up rows by primary key.", poolRead)
	read.Targets = []Target{
		{Of: "pqwire shared", Peer: "pgxpool", On: Loopback, Speedup: 2},
		{Of: "pqwire shared", Peer: "pgxpool", On: Relay, Speedup: 5},
		{Of: "pqwire unshared", Peer: "pgxpool", Speedup: 1},
	}
	register(read)

	write := crowd("pool/write", "update rows by primary key.", poolWrite)
	write.Reset = func(e *Env) error { return e.Exec("UPDATE accounts SET balance = 0", "VACUUM accounts") }
	write.Check = func(e *Env) error {
		var want int64
		for i := range e.N {
			want += int64(accountID(i) + 1)
		}
		return e.Expect(want, "SELECT sum((id + 1) * balance::int8) FROM accounts")
	}
	register(write)

	register(crowd("pool/slow", fmt.Sprintf("look up rows, while one more runs a query of %v over and over.", poolNap), poolReadBesideSlow))
}

func openPool(share bool) func(*Env) (pooled, error) {
	return func(e *Env) (pooled, error) {
		p, err := pool.New(e.Ctx, e.ownDSN(), pool.Config{MaxConns: poolConns, Share: share})
		if err != nil {
			return pooled{}, err
		}
		e.Defer(func() { _ = p.Close() })
		return pooled{
			lookup: func(ctx context.Context, id int, name *string, balance *int64) error {
				return p.QueryRow(ctx, lookupSQL, id).Scan(name, balance)
			},
			exec: func(ctx context.Context, sql string, arg any) error {
				_, err := p.Exec(ctx, sql, arg)
				return err
			},
		}, nil
	}
}

func openPgxPool(e *Env) (pooled, error) {
	p, err := pgxpool.New(e.Ctx, fmt.Sprintf("%s pool_max_conns=%d", e.DSN, poolConns))
	if err != nil {
		return pooled{}, err
	}
	e.Defer(p.Close)
	return pooled{
		lookup: func(ctx context.Context, id int, name *string, balance *int64) error {
			return p.QueryRow(ctx, lookupSQL, id).Scan(name, balance)
		},
		exec: func(ctx context.Context, sql string, arg any) error {
			_, err := p.Exec(ctx, sql, arg)
			return err
		},
	}, nil
}

// poolCrowd spreads N calls over the goroutines, and notes their latencies. Each
// goroutine gets its own function from newCaller, and its own context, as each
// request to a service has.
func poolCrowd(ctx context.Context, e *Env, newCaller func() func(ctx context.Context, id int) error) error {
	var (
		next      atomic.Int64
		callers   sync.WaitGroup
		errs      [poolCallers]error
		latencies = make([]time.Duration, e.N)
	)
	for g := range poolCallers {
		callers.Go(func() {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			call := newCaller()
			for errs[g] == nil {
				i := int(next.Add(1) - 1)
				if i >= e.N {
					return
				}
				start := time.Now()
				errs[g] = call(ctx, accountID(i))
				latencies[i] = time.Since(start)
			}
		})
	}
	callers.Wait()
	slices.Sort(latencies)
	e.Note("p50 ms", latencies[e.N/2].Seconds()*1e3)
	e.Note("p99 ms", latencies[e.N*99/100].Seconds()*1e3)
	e.Note("slowest ms", latencies[e.N-1].Seconds()*1e3)
	return errors.Join(errs[:]...)
}

// poolRead checks each row by itself: a checksum would miss an answer that went
// to the wrong caller.
func poolRead(ctx context.Context, e *Env, p pooled) error {
	return poolCrowd(ctx, e, func() func(context.Context, int) error {
		var name string
		var balance int64
		return func(ctx context.Context, id int) error {
			if err := p.lookup(ctx, id, &name, &balance); err != nil {
				return err
			}
			if balance != int64(3*id) || len(name) != len("account 00000000") {
				return fmt.Errorf("wrong result: account %d is %q with %d, want %d", id, name, balance, 3*id)
			}
			return nil
		}
	})
}

func poolWrite(ctx context.Context, e *Env, p pooled) error {
	credit := func(ctx context.Context, id int) error { return p.exec(ctx, creditSQL, id) }
	return poolCrowd(ctx, e, func() func(context.Context, int) error { return credit })
}

// poolReadBesideSlow lets the last slow query finish, since a cancel would cost
// pgxpool a connection. That adds up to one nap to the round, so the latencies
// say more than its time does.
func poolReadBesideSlow(ctx context.Context, e *Env, p pooled) error {
	var done atomic.Bool
	slowErr := make(chan error)
	go func() {
		var err error
		for err == nil && !done.Load() {
			err = p.exec(ctx, poolNapSQL, poolNap.Seconds())
		}
		slowErr <- err
	}()
	err := poolRead(ctx, e, p)
	done.Store(true)
	return errors.Join(err, <-slowErr)
}
