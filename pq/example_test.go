package pq_test

import (
	"database/sql"
	"fmt"
	"log"
	"os"

	"github.com/pqwire/pqwire/pq"
	"github.com/pqwire/pqwire/pq/pqerror"
)

func Example() {
	db, err := sql.Open("postgres", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	var words []string
	if err := db.QueryRow(`SELECT $1::text[] || 'c'::text`, pq.Array([]string{"a", "b"})).Scan(pq.Array(&words)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(words)

	_, err = db.Exec(`SELECT 1/0`)
	fmt.Println(pq.As(err, pqerror.DivisionByZero))
	// Output:
	// [a b c]
	// pq: division by zero (22012)
}
