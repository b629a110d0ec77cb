package tracing_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/tracing"
)

func ExampleLog() {
	brief := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.MessageKey || a.Key == "sql" || a.Key == "tag" {
			return a
		}
		return slog.Attr{}
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: brief}))

	ctx := context.Background()
	config, err := conn.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	config.Tracer = tracing.Log(logger, tracing.LogOptions{})
	c, err := conn.ConnectConfig(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Exec(ctx, "SELECT $1::text", "not logged"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// msg=connect
	// msg=query sql="SELECT $1::text" tag="SELECT 1"
}

// failures prints the operations that fail.
type failures struct{}

func (failures) Start(_ context.Context, op tracing.Operation) func(tracing.Outcome) {
	return func(outcome tracing.Outcome) {
		if outcome.Err != nil {
			fmt.Printf("%s %q: %s\n", op.Kind, op.SQL, op.ErrorText(outcome.Err))
		}
	}
}

func ExampleTracer() {
	ctx := context.Background()
	config, err := conn.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	config.Tracer = failures{}
	c, err := conn.ConnectConfig(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	_, _ = c.Exec(ctx, "SELECT $1::int", "secret")
	// Output: query "SELECT $1::int": SQLSTATE 22P02
}
