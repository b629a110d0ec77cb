package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pipeline"
)

func connectWithFruit(ctx context.Context) *conn.Conn {
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err == nil {
		_, err = c.Exec(ctx, "CREATE TEMP TABLE fruit (name text PRIMARY KEY)")
	}
	if err != nil {
		log.Fatal(err)
	}
	return c
}

func ExampleBatch() {
	ctx := context.Background()
	c := connectWithFruit(ctx)
	defer c.Close()

	var batch pipeline.Batch
	batch.Add("INSERT INTO fruit VALUES ($1), ($2)", "fig", "plum")
	batch.Add("DELETE FROM fruit WHERE name = $1", "fig")
	fmt.Println(batch.Exec(ctx, c))

	_, err := batch.Exec(ctx, c)
	var failed *pipeline.BatchError
	if errors.As(err, &failed) {
		fmt.Println("failed at index", failed.Index)
	}
	// Output:
	// [INSERT 0 2 DELETE 1] <nil>
	// failed at index 0
}

func ExampleStart() {
	ctx := context.Background()
	c := connectWithFruit(ctx)
	defer c.Close()

	p, err := pipeline.Start(ctx, c)
	if err != nil {
		fmt.Println(err)
		return
	}
	// These calls fail only once the pipeline has ended, which Close reports too.
	for _, name := range []string{"fig", "fig", "plum"} {
		_ = p.Query("INSERT INTO fruit VALUES ($1)", name)
		_ = p.Sync()
	}
	for p.Next() {
		if result := p.Result(); result.Kind() == pipeline.KindSync {
			_, err := result.Finish()
			fmt.Println("committed:", err == nil)
		}
	}
	fmt.Println(p.Close())
	// Output:
	// committed: true
	// committed: false
	// committed: true
	// <nil>
}

func ExampleStream() {
	ctx := context.Background()
	c := connectWithFruit(ctx)
	defer c.Close()

	send := func(_ context.Context, s *pipeline.Sender) error {
		for n := range 1000 {
			if err := s.Query("SELECT $1::int * 2", n); err != nil {
				return err
			}
		}
		return s.Sync()
	}
	sum := 0
	receive := func(r *pipeline.Receiver) error {
		for r.Next() {
			result := r.Result()
			for n := 0; result.Next(); sum += n {
				if err := result.Scan(&n); err != nil {
					return err
				}
			}
			if _, err := result.Finish(); err != nil {
				return err
			}
		}
		return nil
	}
	err := pipeline.Stream(ctx, c, send, receive)
	fmt.Println(sum, err)
	// Output: 999000 <nil>
}
