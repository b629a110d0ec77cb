package main

import (
	"context"
	"fmt"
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

		PersistentPreRunE: refuseEmpty,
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

// refuseEmpty refuses these flags if they are given empty. That is likely to be a shell
// variable that was never set, and must not come to mean every object.
func refuseEmpty(command *cobra.Command, _ []string) error {
	for _, name := range []string{"query", "owner", "dir", "tar", "exec"} {
		flag := command.Flags().Lookup(name)
		if flag == nil || !flag.Changed {
			continue
		}
		if value := flag.Value.String(); value == "" || name == "query" && trimQuery(value) == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}
