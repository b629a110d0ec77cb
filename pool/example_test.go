package pool_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"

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
