package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
)

type listFlags struct {
	*loFlags
	format, query, owner string
	minSize              int64
}

func newListCommand(shared *loFlags) *cobra.Command {
	f := &listFlags{loFlags: shared}
	command := &cobra.Command{
		Use: "ls", Args: noArgs, RunE: f.run,
		Short: "List the objects, with their sizes, owners and comments",
	}
	command.Flags().StringVar(&f.format, "format", "table", "table, tsv, or json, which has the grants too")
	command.Flags().StringVar(&f.query, "query", "", "list only the objects whose OIDs this `SQL` returns")
	command.Flags().StringVar(&f.owner, "owner", "", "list only the objects of this `ROLE`")
	command.Flags().Int64Var(&f.minSize, "min-size", 0, "list only objects of at least this many `BYTES`")
	return command
}

func (f *listFlags) run(command *cobra.Command, _ []string) error {
	out := bufio.NewWriter(command.OutOrStdout())
	listing, err := newListing(f.format, out)
	if err != nil {
		return err
	}
	status := f.newStatus(command, false)
	status.silent = true
	err = f.connected(command, func(ctx context.Context, c *conn.Conn) error {
		for object, err := range largeobject.List(ctx, c, largeobject.Selection{Query: f.query}) {
			switch {
			case errors.Is(err, fs.ErrNotExist):
				status.skip(err)
			case err != nil:
				return err
			case f.admits(object):
				if err := listing.add(object); err != nil {
					return fmt.Errorf("writing the list: %w", err)
				}
			}
		}
		return errors.Join(listing.end(), out.Flush())
	})
	return status.finish(err, 0, "")
}

func (f *listFlags) admits(object largeobject.Info) bool {
	return (f.owner == "" || object.Owner == f.owner) && (f.minSize <= 0 || object.Size >= f.minSize)
}
