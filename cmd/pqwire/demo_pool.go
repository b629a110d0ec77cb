package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pqwire/pqwire/pool"
)

func (t *tour) sharedPool(ctx context.Context) (string, error) {
	const goroutines, each, connections = 32, 100, 2
	p, err := pool.New(ctx, t.dsn, pool.Config{MaxConns: connections, Share: true})
	if err != nil {
		return "", err
	}
	defer p.Close()
	errs := make([]error, goroutines)
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for i := 0; i < each && errs[g] == nil; i++ {
				_, errs[g] = p.Exec(ctx, "SELECT $1::int", i)
			}
		})
	}
	wg.Wait()
	return fmt.Sprintf("%d goroutines ran %d statements on %d connections, %d of them pipelined",
		goroutines, goroutines*each, connections, p.Stats().Shared), errors.Join(errs...)
}
