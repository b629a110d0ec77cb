package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/types"
)

const allObjectsSQL = "SELECT oid FROM pg_catalog.pg_largeobject_metadata ORDER BY oid"

// namesSQL has the server find the names that are repeated, so that they need not be
// remembered here. It gives each file the OID that came first with its name, and
// then its last argument.
const namesSQL = `SELECT oid, name, pg_catalog.first_value(oid) OVER (PARTITION BY name ORDER BY place), %[3]s FROM (
	SELECT pqwire_oid::pg_catalog.oid AS oid, COALESCE(%[1]s::text, pqwire_oid::pg_catalog.oid::text) COLLATE "C" AS name, pg_catalog.min(place) AS place
	FROM (SELECT *, pg_catalog.row_number() OVER () FROM (SELECT %[2]s FROM pqwire_chosen) given) numbered(%[2]s, place)
	WHERE pqwire_oid IS NOT NULL GROUP BY 1, 2
) files ORDER BY place`

// isParentSQL finds a name that another has as a directory. A file system refuses one of
// the two, but a tar stream would hold both, and unpacking it may replace one by the other.
const isParentSQL = `COALESCE(pg_catalog.starts_with(
	pg_catalog.lead(name) OVER (ORDER BY pg_catalog.string_to_array(name, '/'), place DESC), name || '/'), false)`

// A fileSink takes the files of one job.
type fileSink interface {
	put(name string, content *largeobject.Content) error
	// close finishes the files that were put. complete says that there are no more.
	close(complete bool) error
}

// A getter writes many objects to a sink.
type getter struct {
	*getFlags
	status *status
	listed []types.OID // nil unless the arguments choose the objects

	names   []string // of the objects that were asked for and have not come yet
	listErr error
	written tally
}

func (f *getFlags) getMany(command *cobra.Command, args []string) (err error) {
	g := &getter{getFlags: f}
	if g.listed, err = gatherOIDs(command.Context(), args, command.InOrStdin()); err != nil {
		return err
	}
	if len(args) == 0 && f.query == "" {
		f.query = allObjectsSQL
	}
	if f.tar == standardStream && isTerminal(command.OutOrStdout()) {
		return errors.New("a tar stream would garble the terminal: redirect it, or give --tar a file")
	}
	g.status = f.newStatus(command, true)
	err = f.inSnapshot(command, func(ctx context.Context, c *conn.Conn) error {
		toTar := func(out io.Writer, _ bool) error { return g.export(ctx, c, newTarSink(ctx, out, &g.written)) }
		switch f.tar {
		case "":
			sink, err := newDirSink(f.dir, &g.written, g.status.skip)
			if err != nil {
				return err
			}
			return g.export(ctx, c, sink)
		case standardStream:
			return toTar(command.OutOrStdout(), false)
		}
		return writeWhole(ctx, f.tar, toTar)
	})
	objects := g.written.objects.Load()
	if err != nil && f.tar != "" {
		objects = 0 // there is no archive
	}
	return g.status.finish(err, objects, "Wrote "+amountOf(objects, g.written.bytes.Load()))
}

func (g *getter) export(ctx context.Context, c *conn.Conn, sink fileSink) (err error) {
	defer func() {
		if closeErr := sink.close(err == nil); err == nil {
			err = closeErr
		}
	}()
	oids := func(yield func(types.OID) bool) {
		g.listErr = g.eachFile(ctx, c, func(oid types.OID, name string) bool {
			g.names = append(g.names, name)
			return yield(oid)
		})
	}
	for content, err := range largeobject.ExportAll(ctx, c, oids, largeobject.WithHoles(), largeobject.WithProgress(g.status.progress)) {
		if content == nil {
			return cmp.Or(g.listErr, err)
		}
		name := g.names[0]
		if g.names = g.names[1:]; err != nil {
			g.status.skip(err)
		} else if err := sink.put(name, content); err != nil {
			return err
		}
	}
	return g.listErr
}

// eachFile passes on the OID and name of each file that can be written.
func (g *getter) eachFile(ctx context.Context, c *conn.Conn, visit func(types.OID, string) bool) error {
	if g.query == "" {
		for _, oid := range g.listed {
			if !visit(oid, strconv.FormatUint(uint64(oid), 10)) {
				break
			}
		}
		return nil
	}
	rows, err := g.queryFiles(ctx, c)
	if err != nil {
		return fmt.Errorf("--query: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var oid, first types.OID
		var name string
		var isParent bool
		switch err := rows.Scan(&oid, &name, &first, &isParent); {
		case err != nil:
			return err
		case !staysInside(name):
			g.status.skip(fmt.Errorf(`object %d: the name %q is not a relative path without empty, "." or ".." parts`, oid, name))
		case oid != first:
			g.status.skip(fmt.Errorf("object %d: the name %q is taken by object %d; make the query's names unique", oid, name, first))
		case isParent:
			g.status.skip(fmt.Errorf("object %d: the name %q is a directory in another object's name", oid, name))
		case !visit(oid, name):
			return nil
		}
	}
	return rows.Err()
}

func (g *getter) queryFiles(ctx context.Context, c *conn.Conn) (*conn.Rows, error) {
	description, err := c.Describe(ctx, g.query)
	if err != nil {
		return nil, err
	}
	columns, name, isParent := "pqwire_oid", "NULL", "false"
	switch len(description.Columns) {
	case 1:
	case 2:
		columns, name = "pqwire_oid, pqwire_name", "pqwire_name"
		if g.tar != "" {
			isParent = isParentSQL
		}
	default:
		return nil, fmt.Errorf("it returns %d columns, not an OID and perhaps a name", len(description.Columns))
	}
	return c.Query(ctx, withChosen(g.query, columns)+fmt.Sprintf(namesSQL, name, columns, isParent))
}

// staysInside admits one spelling of each path, so that no two names are one file. A
// tar stream may be unpacked where a backslash separates too.
func staysInside(name string) bool {
	return name != "." && fs.ValidPath(strings.ReplaceAll(name, `\`, "/")) && filepath.IsLocal(name)
}
