package main

import (
	"context"
	"errors"
	"math"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
)

// standardStream stands for standard input or output in place of a file.
const standardStream = "-"

// loFlags are the flags that all of pqwire lo's commands have.
type loFlags struct {
	dsn   string
	quiet bool
}

func newLOCommand() *cobra.Command {
	flags := new(loFlags)
	command := &cobra.Command{
		Use:   "lo",
		Short: "Store, fetch, list, copy and remove large objects",
		Args:  noArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	addDSNFlag(command, &flags.dsn)
	command.PersistentFlags().BoolVarP(&flags.quiet, "quiet", "q", false, "show no progress and no summary")
	command.AddCommand(newPutCommand(flags), newGetCommand(flags), newListCommand(flags), newRemoveCommand(flags), newCopyCommand(flags))
	return command
}

// limitMemory has the garbage collector work harder rather than let the heap double,
// unless GOMEMLIMIT has set a limit.
func limitMemory() {
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(64 << 20)
	}
}

func (f *loFlags) connected(command *cobra.Command, work func(context.Context, *conn.Conn) error) error {
	c, err := conn.Connect(command.Context(), f.dsn)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(command.Context(), c)
}

// addQueryFlag adds --query. An empty one is refused: it is likely to be a shell
// variable that was never set, and must not come to mean every object.
func addQueryFlag(command *cobra.Command, query *string, usage string) {
	command.Flags().StringVar(query, "query", "", usage)
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		if *query = trimQuery(*query); *query == "" && command.Flags().Changed("query") {
			return errors.New("--query is empty: give it a SELECT that returns OIDs")
		}
		return nil
	}
}
