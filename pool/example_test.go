package pool_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/pool"
)

func Example() {
	ctx := context.Background()
	p, err := pool.New(ctx, os.Getenv("DATABASE_URL"), pool.Config{MaxConns: 2, Share: true})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	squares := make([]int, 8)
	var wg sync.WaitGroup
	for i := range squares {
		wg.Go(func() {
			if err := p.QueryRow(ctx, "SELECT $1::int * $1", i).Scan(&squares[i]); err != nil {
				log.Print(err)
			}
		})
	}
	wg.Wait()
	fmt.Println(squares)
	// Output: [0 1 4 9 16 25 36 49]
}

func ExampleConnectConfig() {
	ctx := context.Background()
	config, err := conn.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	config.ApplicationName = "billing"
	p, err := pool.ConnectConfig(ctx, config, pool.Config{
		AfterConnect: func(ctx context.Context, c *conn.Conn) error {
			_, err := c.Exec(ctx, "SET statement_timeout = '5s'")
			return err
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	var timeout string
	if err := p.QueryRow(ctx, "SHOW statement_timeout").Scan(&timeout); err != nil {
		log.Fatal(err)
	}
	fmt.Println(timeout)
	// Output: 5s
}

func ExamplePool_Begin() {
	ctx := context.Background()
	p, err := pool.New(ctx, os.Getenv("DATABASE_URL"), pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	tx, err := p.Begin(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer tx.Rollback(ctx)
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", 1); err != nil {
		log.Fatal(err)
	}
	fmt.Println("in use:", p.Stats().InUse)
	if err := tx.Commit(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("in use:", p.Stats().InUse)
	// Output:
	// in use: 1
	// in use: 0
}

func ExamplePool_WithConn() {
	ctx := context.Background()
	p, err := pool.New(ctx, os.Getenv("DATABASE_URL"), pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	var batch pipeline.Batch
	batch.Add("SELECT generate_series(1, $1)", 2)
	batch.Add("SELECT generate_series(1, $1)", 3)
	err = p.WithConn(ctx, func(c *conn.Conn) error {
		tags, err := batch.Exec(ctx, c)
		fmt.Println(tags)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [SELECT 2 SELECT 3]
}

func ExamplePool_Acquire() {
	ctx := context.Background()
	p, err := pool.New(ctx, os.Getenv("DATABASE_URL"), pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	// The same function serves a pool, a connection and a transaction.
	type db interface {
		Acquire(context.Context) (*conn.Held, error)
	}
	runBatch := func(db db) error {
		held, err := db.Acquire(ctx)
		if err != nil {
			return err
		}
		defer held.Release()
		var batch pipeline.Batch
		batch.Add("SELECT generate_series(1, $1)", 3)
		tags, err := batch.Exec(ctx, held.Conn)
		fmt.Println(tags, held.TxStatus())
		return err
	}
	if err := runBatch(p); err != nil {
		log.Fatal(err)
	}
	if err := conn.InTx(ctx, p, conn.TxOptions{}, func(tx *conn.Tx) error { return runBatch(tx) }); err != nil {
		log.Fatal(err)
	}
	// Output:
	// [SELECT 3] idle
	// [SELECT 3] in a transaction
}
