package pqwire_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
)

func Example() {
	db, err := sql.Open("pqwire", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	var greeting string
	err = db.QueryRow("SELECT 'hello, ' || $1", "world").Scan(&greeting)
	fmt.Println(greeting, err)
	// Output: hello, world <nil>
}

func ExampleWithConn() {
	ctx := context.Background()
	db, err := sql.Open("pqwire", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	err = pqwire.WithConn(ctx, db, func(c *conn.Conn) error {
		squares, err := conn.Collect[int](c.Query(ctx, "SELECT n * n FROM generate_series(1, 4) n"))
		fmt.Println(squares)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 4 9 16]
}
