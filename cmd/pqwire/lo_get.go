package main

import (
	"context"
	"database/sql"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
)

type getFlags struct {
	*loFlags
	query, dir, tar string
}

func newGetCommand(shared *loFlags) *cobra.Command {
	f := &getFlags{loFlags: shared}
	command := &cobra.Command{
		Use: "get {OID [FILE] | {--dir DIRECTORY | --tar FILE} [OID... | - | --query SQL]}", RunE: f.run,
		Short: "Write an object to a file or standard output, or many to a directory or a tar stream",
		Example: `  pqwire lo get 16400 film.mp4
  pqwire lo get --dir scans --query 'SELECT data, path FROM scans'
  pqwire lo get --tar - | gzip >all.tar.gz`,
	}
	command.Flags().StringVar(&f.dir, "dir", "", "write the objects, by default all, to new files in this `DIRECTORY`")
	command.Flags().StringVar(&f.tar, "tar", "", "write the objects, by default all, as a tar stream to this `FILE`, or - for standard output")
	command.Flags().StringVar(&f.query, "query", "", "`SQL` that returns the OIDs, and if it has a second column the files' names")
	return command
}

func (f *getFlags) run(command *cobra.Command, args []string) error {
	switch {
	case f.dir != "" && f.tar != "":
		return errors.New("give --dir or --tar, not both")
	case f.query != "" && len(args) > 0:
		return errOIDsAndQuery
	case f.dir != "" || f.tar != "":
		return f.getMany(command, args)
	case len(args) < 1 || len(args) > 2:
		return errors.New("give one OID and perhaps a file, or for many objects --dir or --tar")
	}
	return f.getOne(command, args)
}

// inSnapshot runs work in a transaction that only reads, and ends with the connection.
func (f *getFlags) inSnapshot(command *cobra.Command, work func(context.Context, *conn.Conn) error) error {
	return f.connected(command, func(ctx context.Context, c *conn.Conn) error {
		if _, err := c.BeginTx(ctx, conn.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}); err != nil {
			return err
		}
		return work(ctx, c)
	})
}

func (f *getFlags) getOne(command *cobra.Command, args []string) error {
	oid, err := parseOID(args[0])
	if err != nil {
		return err
	}
	return f.inSnapshot(command, func(ctx context.Context, c *conn.Conn) error {
		o, err := largeobject.Open(ctx, c, oid, largeobject.Snapshot)
		if err != nil {
			return err
		}
		size, err := o.Size()
		if err != nil {
			return err
		}
		export := func(out io.Writer, isNew bool) error {
			bar := f.newProgress(command, out, size)
			defer bar.clear()
			options := []largeobject.Option{largeobject.WithProgress(bar.set)}
			if isNew {
				options = append(options, largeobject.WithHoles())
			}
			_, err := largeobject.Export(ctx, c, oid, out, options...)
			return err
		}
		if len(args) == 1 || args[1] == standardStream {
			return export(command.OutOrStdout(), false)
		}
		return writeWhole(ctx, args[1], export)
	})
}
