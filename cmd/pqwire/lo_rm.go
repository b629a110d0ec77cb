package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/types"
)

const (
	// defaultBatch objects fit the locks of a server with default settings.
	defaultBatch = 1000

	unlinkExistingSQL = `SELECT pg_catalog.count(pg_catalog.lo_unlink(o)) FROM pg_catalog.unnest($1::pg_catalog.oid[]) o
	WHERE EXISTS (SELECT FROM pg_catalog.pg_largeobject_metadata WHERE oid = o OFFSET 0)`

	codeOutOfMemory = "53200"
)

type removeFlags struct {
	*loFlags
	query    string
	batch    int
	ifExists bool
}

func newRemoveCommand(shared *loFlags) *cobra.Command {
	f := &removeFlags{loFlags: shared}
	command := &cobra.Command{
		Use: "rm {OID... | - | --query SQL}", RunE: f.run,
		Short: "Remove objects, all or none unless --batch is given",
		Long: `Remove objects, all or none unless --batch is given. "-" reads OIDs from standard input.

To find the objects that no table refers to, use PostgreSQL's vacuumlo.`,
	}
	command.Flags().StringVar(&f.query, "query", "", "remove the objects whose OIDs this `SQL` returns")
	command.Flags().IntVar(&f.batch, "batch", 0, "commit after every `N` objects; 1000 fits the server's default locks")
	command.Flags().BoolVar(&f.ifExists, "if-exists", false, "pass over OIDs that have no object")
	return command
}

func (f *removeFlags) run(command *cobra.Command, args []string) error {
	switch {
	case len(args) == 0 && f.query == "":
		return errors.New("nothing to remove: give OIDs, - for those on standard input, or --query")
	case len(args) > 0 && f.query != "":
		return errOIDsAndQuery
	case f.batch < 1 && command.Flags().Changed("batch"):
		return errors.New("--batch must be at least 1")
	}
	listed, err := gatherOIDs(command.Context(), args, command.InOrStdin())
	if err != nil {
		return err
	}
	r := remover{removeFlags: f, status: f.newStatus(command, true), total: int64(len(listed))}
	r.status.silent = f.quiet || f.batch == 0 && f.query == "" && !slices.Contains(args, standardStream)
	err = f.connected(command, func(ctx context.Context, c *conn.Conn) error {
		r.c = c
		return r.removeAll(ctx, listed)
	})
	summary := "Removed " + countOf(r.removed)
	if absent := r.seen - r.removed; absent > 0 {
		summary += fmt.Sprintf(", and passed over %d that did not exist,", absent)
	}
	return r.status.finish(f.advise(err), r.removed, summary)
}

func (f *removeFlags) advise(err error) error {
	refusal := new(conn.Error)
	switch {
	case errors.As(err, &refusal) && refusal.Code == codeOutOfMemory:
		return fmt.Errorf("%w; the server locks each object until the commit, so use --batch %d or less", err, defaultBatch)
	case errors.Is(err, fs.ErrNotExist) && refusal.Code != "":
		return fmt.Errorf("%w; --if-exists passes over such OIDs", err)
	}
	return err
}

type remover struct {
	*removeFlags
	c      *conn.Conn
	status *status

	total, seen, removed int64
}

func (r *remover) removeAll(ctx context.Context, listed []types.OID) error {
	if r.batch > 0 {
		return r.removeInSteps(ctx, listed, r.batch)
	}
	tx, err := r.c.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	if err = r.removeInSteps(ctx, listed, defaultBatch); err == nil {
		err = tx.Commit(ctx)
	}
	if err != nil {
		r.removed = 0
	}
	return err
}

// removeInSteps runs a statement for each step, which outside a transaction commits.
func (r *remover) removeInSteps(ctx context.Context, listed []types.OID, size int) error {
	var step []types.OID
	for oid, err := range r.oids(ctx, listed) {
		if err != nil {
			return err
		}
		if step = append(step, oid); len(step) == size {
			if err := r.remove(ctx, step); err != nil {
				return err
			}
			step = step[:0]
		}
	}
	return r.remove(ctx, step)
}

func (r *remover) oids(ctx context.Context, listed []types.OID) iter.Seq2[types.OID, error] {
	if r.query != "" {
		return conn.All[types.OID](r.c.Query(ctx, withChosen(r.query, "pqwire_oid")+
			"SELECT DISTINCT pqwire_oid::pg_catalog.oid FROM pqwire_chosen WHERE pqwire_oid IS NOT NULL ORDER BY 1"))
	}
	return func(yield func(types.OID, error) bool) {
		for _, oid := range listed {
			if !yield(oid, nil) {
				return
			}
		}
	}
}

func (r *remover) remove(ctx context.Context, oids []types.OID) (err error) {
	removed := int64(len(oids))
	if r.ifExists && removed > 0 {
		err = r.c.QueryRow(ctx, unlinkExistingSQL, oids).Scan(&removed)
	} else {
		err = largeobject.Unlink(ctx, r.c, oids...)
	}
	if err == nil {
		r.seen, r.removed = r.seen+int64(len(oids)), r.removed+removed
		r.status.progress(largeobject.Progress{Objects: r.seen, TotalObjects: r.total})
	}
	return err
}
