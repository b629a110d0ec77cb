package main

import (
	"context"
	"fmt"

	"github.com/pqwire/pqwire/pipeline"
)

func (t *tour) batch(ctx context.Context) (string, error) {
	tx, err := t.c.Begin(ctx)
	if err != nil {
		return "", err
	}
	defer tx.Rollback(ctx)

	var batch pipeline.Batch
	batch.Add("CREATE TEMP TABLE square (n int, square int8)")
	for n := range 10_000 {
		batch.Add("INSERT INTO square VALUES ($1, $2)", n, n*n)
	}
	batch.Add("SELECT count(*) FROM square")
	var count int
	err = batch.Query(ctx, t.c, func(_ int, result *pipeline.Result) error {
		if result.Next() {
			return result.Scan(&count)
		}
		return nil
	})
	return fmt.Sprintf("%d inserts without waiting for any, all or nothing", count), err
}
