// Command pqwire tours the driver, checks servers for conformance, and moves
// large objects.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// An exitError asks for an exit code other than 1.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "pqwire",
		Short:         "Tools built on the pqwire PostgreSQL driver",
		SilenceUsage:  true,
		SilenceErrors: true,
		Args:          noArgs,
		RunE:          func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	root.AddCommand(newDemoCommand(), newConformCommand(), newLOCommand())
	return root
}

// noArgs does not show a stray argument, as cobra would: it is likely to be a
// connection string, or its password.
func noArgs(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fmt.Errorf("unknown command or argument: see %s --help; a connection string goes, in quotes, after --dsn", command.CommandPath())
}

func addDSNFlag(command *cobra.Command, dsn *string) {
	command.PersistentFlags().StringVar(dsn, "dsn", "", "connection string; the PG* variables fill in the rest")
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the first signal starts the clean-up, a second one kills
	err := newRootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "pqwire:", err)
		exit := exitError{code: 1}
		errors.As(err, &exit)
		os.Exit(exit.code)
	}
}
