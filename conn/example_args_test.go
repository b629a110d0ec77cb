package conn_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pqwire/pqwire/conn"
)

func ExampleArgs() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	const query = "SELECT @unit_price::int * @count"
	line := struct{ UnitPrice, Count int }{UnitPrice: 5, Count: 4}
	for _, args := range []conn.NamedArgs{conn.Args{"unit_price": 12, "count": 3}, conn.Fields(line)} {
		var total int
		if err := c.QueryRow(ctx, query, args).Scan(&total); err != nil {
			log.Fatal(err)
		}
		fmt.Println(total)
	}
	// Output:
	// 36
	// 20
}
