package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/types"
)

// standardStream stands for standard input or output in place of a file.
const standardStream = "-"

// loFlags are the flags of pqwire lo.
type loFlags struct {
	dsn   string
	quiet bool
	oid   types.OID
}

func newLOCommand() *cobra.Command {
	var flags loFlags
	command := &cobra.Command{
		Use:   "lo",
		Short: "Store, fetch, list and remove large objects",
		Args:  noArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	addDSNFlag(command, &flags.dsn)
	command.PersistentFlags().BoolVarP(&flags.quiet, "quiet", "q", false, "show no progress bar")
	put := &cobra.Command{
		Use: "put [FILE...]", RunE: flags.put,
		Short: "Store each file, or standard input, as a new object and print its OID",
	}
	put.Flags().Uint32Var(&flags.oid, "oid", 0, "give the object this `OID`")
	command.AddCommand(put,
		&cobra.Command{
			Use: "get OID [FILE]", Args: cobra.RangeArgs(1, 2), RunE: flags.get,
			Short: "Write an object to a file, or to standard output",
		},
		&cobra.Command{
			Use: "ls", Args: noArgs, RunE: flags.list,
			Short: "List the objects, with their sizes, owners and comments",
		},
		&cobra.Command{
			Use: "rm OID...", Args: cobra.MinimumNArgs(1), RunE: flags.remove,
			Short: "Remove objects, all or none",
		})
	return command
}

func (f *loFlags) connected(command *cobra.Command, work func(context.Context, *conn.Conn) error) error {
	c, err := conn.Connect(command.Context(), f.dsn)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(command.Context(), c)
}

func parseOID(text string) (types.OID, error) {
	oid, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not an OID: pqwire lo ls lists them", text)
	}
	return types.OID(oid), nil
}

func (f *loFlags) put(command *cobra.Command, names []string) error {
	if len(names) == 0 {
		names = []string{standardStream}
	} else if len(names) > 1 && f.oid != 0 {
		return errors.New("--oid can name only one file's object")
	}
	return f.connected(command, func(ctx context.Context, c *conn.Conn) error {
		for _, name := range names {
			oid, err := f.putFile(ctx, c, command, name)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(command.OutOrStdout(), oid); err != nil {
				return fmt.Errorf("stored as object %d, but: %w", oid, err)
			}
		}
		return nil
	})
}

func (f *loFlags) putFile(ctx context.Context, c *conn.Conn, command *cobra.Command, name string) (types.OID, error) {
	in := command.InOrStdin()
	if name != standardStream {
		file, err := os.Open(name)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		in = file
	}
	size := int64(unknownSize)
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
	}
	bar := f.newProgress(command, in, size)
	defer bar.clear()
	return largeobject.Import(ctx, c, in, largeobject.WithOID(f.oid), largeobject.WithProgress(bar.set))
}

func (f *loFlags) get(command *cobra.Command, args []string) error {
	oid, err := parseOID(args[0])
	if err != nil {
		return err
	}
	return f.connected(command, func(ctx context.Context, c *conn.Conn) error {
		// The transaction only reads, and ends with the connection.
		if _, err := c.Begin(ctx); err != nil {
			return err
		}
		o, err := largeobject.Open(ctx, c, oid, largeobject.Snapshot)
		if err != nil {
			return err
		}
		size, err := o.Size()
		if err != nil {
			return err
		}
		export := func(out io.Writer) error {
			bar := f.newProgress(command, out, size)
			defer bar.clear()
			_, err := largeobject.Export(ctx, c, oid, out, largeobject.WithProgress(bar.set))
			return err
		}
		if len(args) == 1 || args[1] == standardStream {
			return export(command.OutOrStdout())
		}
		return writeWhole(args[1], export)
	})
}

// listSQL opens only what the user may read, as one refusal would end the list.
// It closes each at once: the server's search for a free descriptor is linear.
const listSQL = `SELECT m.oid,
	CASE WHEN current_setting('is_superuser')::bool OR EXISTS (
		SELECT FROM aclexplode(COALESCE(lomacl, acldefault('L', lomowner)))
		WHERE privilege_type = 'SELECT' AND (grantee = 0 OR pg_has_role(grantee, 'USAGE'))
	) THEN (
		SELECT size::text FROM (SELECT fd, lo_lseek64(fd, 0, 2) AS size FROM lo_open(m.oid, x'40000'::int) fd OFFSET 0) opened
		WHERE lo_close(fd) = 0
	) ELSE '?' END,
	pg_get_userbyid(lomowner), COALESCE(obj_description(m.oid, 'pg_largeobject'), '')
FROM pg_largeobject_metadata m ORDER BY m.oid`

func (f *loFlags) list(command *cobra.Command, _ []string) error {
	return f.connected(command, func(ctx context.Context, c *conn.Conn) error {
		if _, err := c.Exec(ctx, "BEGIN; SET LOCAL search_path = pg_catalog, pg_temp"); err != nil {
			return err
		}
		rows, err := c.Query(ctx, listSQL)
		if err != nil {
			return err
		}
		defer rows.Close()
		table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "OID\tSIZE\tOWNER\tCOMMENT")
		for rows.Next() {
			var oid, size, owner, comment string
			if err := rows.Scan(&oid, &size, &owner, &comment); err != nil {
				return err
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", oid, size, printable(owner), printable(comment))
		}
		if err := rows.Err(); err != nil {
			return err
		}
		return table.Flush()
	})
}

// printable keeps another user's text from breaking the table or steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

func (f *loFlags) remove(command *cobra.Command, args []string) (err error) {
	oids := make([]types.OID, len(args))
	for i, arg := range args {
		if oids[i], err = parseOID(arg); err != nil {
			return err
		}
	}
	return f.connected(command, func(ctx context.Context, c *conn.Conn) error {
		return largeobject.Unlink(ctx, c, oids...)
	})
}
