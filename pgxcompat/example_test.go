package pgxcompat_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/pgxcompat"
)

func Example() {
	ctx := context.Background()
	pool, err := pgxcompat.New(ctx, os.Getenv("DATABASE_URL")) // was pgxpool.New
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	type square struct{ Side, Area int }
	rows, _ := pool.Query(ctx, "SELECT n AS side, n * n AS area FROM generate_series(1, @last::int) n", pgx.NamedArgs{"last": 3})
	fmt.Println(pgx.CollectRows(rows, pgx.RowToStructByName[square]))
	// Output: [{1 1} {2 4} {3 9}] <nil>
}
