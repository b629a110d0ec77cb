package pgcopy_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
)

func Example() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Exec(ctx, "CREATE TEMP TABLE fruit (name text, grams int)"); err != nil {
		log.Fatal(err)
	}

	csv := pgcopy.Statement{Table: pgcopy.Table{Name: "fruit"}, Format: pgcopy.CSV, Header: true}
	if _, err := pgcopy.From(ctx, c, csv.FromStdin(), strings.NewReader("name,grams\nfig,50\nplum,70\n")); err != nil {
		log.Fatal(err)
	}
	if _, err := pgcopy.To(ctx, c, "COPY fruit TO STDOUT (DELIMITER '|')", os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// fig|50
	// plum|70
}

func ExampleWriter() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Exec(ctx, "CREATE TEMP TABLE fruit (name text, grams int)"); err != nil {
		log.Fatal(err)
	}
	basket := []struct {
		name  string
		grams int
	}{{"fig", 50}, {"plum", 70}}

	w, err := pgcopy.NewWriter(ctx, c, pgcopy.Table{Name: "fruit"})
	if err != nil {
		log.Fatal(err)
	}
	defer w.Abort()
	for i := range basket {
		if err := w.Write(&basket[i].name, &basket[i].grams); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(w.Close())
	// Output: 2 <nil>
}

func ExampleReader() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	r, err := pgcopy.NewReader(ctx, c, "SELECT n, n * n FROM generate_series(2, 3) n")
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	var n, square int
	for r.Next() {
		if err := r.Scan(&n, &square); err != nil {
			log.Fatal(err)
		}
		fmt.Println(n, square)
	}
	if err := r.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 2 4
	// 3 9
}
