package notify_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pqwire/pqwire/notify"
	"github.com/pqwire/pqwire/pool"
)

func Example() {
	ctx := context.Background()
	p, err := pool.New(ctx, os.Getenv("DATABASE_URL"), pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	l, err := notify.Listen(ctx, p.ConnConfig(), notify.Options{}, "orders")
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	if _, err := p.Exec(ctx, "SELECT pg_notify($1, $2)", "orders", "42"); err != nil {
		log.Fatal(err)
	}
	for event := range l.Events(ctx) {
		switch event := event.(type) {
		case notify.Notification:
			fmt.Println(event.Channel, event.Payload)
			return
		case notify.Gap:
			fmt.Println("reading every order again, after:", event.Err)
		}
	}
	// Output: orders 42
}
