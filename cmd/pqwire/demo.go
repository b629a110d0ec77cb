package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
)

// A tour is one run of the demo. It works in temporary tables and in
// transactions that it rolls back, so it leaves nothing on the server.
type tour struct {
	dsn string
	c   *conn.Conn
}

// A step does one thing and says what came of it.
type step struct {
	title string
	run   func(*tour, context.Context) (string, error)
}

var steps = []step{
	{"Connect", (*tour).connect},
	{"Query with arguments", (*tour).query},
	{"Stream rows", (*tour).stream},
	{"Roll back to a savepoint", (*tour).savepoint},
	{"Point at an error", (*tour).syntaxError},
	{"Use database/sql", (*tour).databaseSQL},
	{"Miss a deadline", (*tour).deadline},
	{"Call by fastpath", (*tour).fastpath},
	{"Store a large object", (*tour).largeObject},
	{"Store thousands of them", (*tour).manyObjects},
	{"Load rows with COPY", (*tour).copyRows},
	{"Pipeline a batch", (*tour).batch},
	{"Share a pool", (*tour).sharedPool},
	{"Check the protocol", (*tour).conform},
}

func newDemoCommand() *cobra.Command {
	var dsn string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Tour the driver against a server, leaving nothing behind",
		Args:  noArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return runDemo(command.Context(), command.OutOrStdout(), dsn)
		},
	}
	addDSNFlag(command, &dsn)
	return command
}

func runDemo(ctx context.Context, out io.Writer, dsn string) error {
	t := &tour{dsn: dsn}
	defer func() {
		if t.c != nil {
			_ = t.c.Close()
		}
	}()
	for i, s := range steps {
		start := time.Now()
		outcome, err := s.run(t, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", s.title, err)
		}
		took := float64(time.Since(start)) / float64(time.Millisecond)
		if _, err := fmt.Fprintf(out, "%2d. %-28s %8.1f ms  %s\n", i+1, s.title, took, outcome); err != nil {
			return err
		}
	}
	return nil
}
