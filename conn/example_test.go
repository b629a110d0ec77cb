package conn_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/pqwire/pqwire/conn"
)

func ExampleConn_Query() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	rows, err := c.Query(ctx, "SELECT n, n * n FROM generate_series(1, $1::int) n", 3)
	if err != nil {
		log.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var n, square int
		if err := rows.Scan(&n, &square); err != nil {
			log.Fatal(err)
		}
		fmt.Println(n, square)
	}
	if err := rows.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1 1
	// 2 4
	// 3 9
}

func ExampleCollect() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	type Planet struct {
		Name      string
		MoonCount int
	}
	planets, err := conn.Collect[Planet](c.Query(ctx,
		"SELECT * FROM (VALUES ('Earth', 1), ('Mars', 2)) AS planets (name, moon_count)"))
	fmt.Println(planets, err)
	// Output: [{Earth 1} {Mars 2}] <nil>
}

func ExampleConn_Begin() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	tx, err := c.Begin(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer tx.Rollback(ctx)
	tag, err := tx.Exec(ctx, "CREATE TEMP TABLE fruit AS SELECT unnest($1::text[])", []string{"fig", "plum"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tag.RowsAffected(), tx.Commit(ctx))
	// Output: 2 <nil>
}

func ExampleError() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var e *conn.Error
	if _, err := c.Exec(ctx, "SELECT 1,\n  nothing"); errors.As(err, &e) {
		fmt.Println(e.SQLState(), e.Message)
		fmt.Println(e.Excerpt())
	}
	// Output:
	// 42703 column "nothing" does not exist
	// LINE 2:   nothing
	//           ^
}
