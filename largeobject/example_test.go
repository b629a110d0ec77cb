package largeobject_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/types"
)

func Example() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	oid, err := largeobject.Import(ctx, c, strings.NewReader("a very long film\n"),
		largeobject.WithProgress(func(p largeobject.Progress) { fmt.Println(p.Bytes, "bytes so far") }))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := largeobject.Export(ctx, c, oid, os.Stdout); err != nil {
		log.Fatal(err)
	}
	if err := largeobject.Unlink(ctx, c, oid); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 17 bytes so far
	// a very long film
}

func ExampleOpen() {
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

	oid, err := largeobject.Create(ctx, c, 0)
	if err != nil {
		log.Fatal(err)
	}
	object, err := largeobject.Open(ctx, c, oid, largeobject.ReadWrite)
	if err != nil {
		log.Fatal(err)
	}
	defer object.Close()
	if _, err := io.WriteString(object, "hello, world"); err != nil {
		log.Fatal(err)
	}

	// The write is still in a buffer, but any statement sends it first.
	var start []byte
	if err := tx.QueryRow(ctx, "SELECT lo_get($1, 0, 5)", oid).Scan(&start); err != nil {
		log.Fatal(err)
	}
	end := make([]byte, 5)
	if _, err := object.ReadAt(end, 7); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %s\n", start, end)
	// Output: hello world
}

func ExampleImportAll() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	words := func(yield func(largeobject.Source, error) bool) {
		for _, word := range []string{"one", "two", "three"} {
			if !yield(largeobject.Source{Reader: strings.NewReader(word + "\n")}, nil) {
				return
			}
		}
	}
	var oids []types.OID
	for object, err := range largeobject.ImportAll(ctx, c, words) {
		if err != nil {
			log.Fatal(err)
		}
		oids = append(oids, object.OID)
	}

	for content, err := range largeobject.ExportAll(ctx, c, slices.Values(oids)) {
		if err == nil {
			_, err = io.Copy(os.Stdout, content)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// one
	// two
	// three
}
