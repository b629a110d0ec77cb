package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/types"
)

// maxPutBytes ends a transaction early, which bounds what a failure undoes.
const maxPutBytes = 64 << 20

type putFlags struct {
	*loFlags
	oid             types.OID
	exec, sparse    string
	batchSize       int
	paths, passOver bool
}

func newPutCommand(shared *loFlags) *cobra.Command {
	f := &putFlags{loFlags: shared}
	command := &cobra.Command{
		Use: "put [FILE | DIRECTORY]...", RunE: f.run,
		Short: "Store each file, or standard input, as a new object and print its OID",
		Example: `  pqwire lo put film.mp4
  pqwire lo put scans/ --exec 'INSERT INTO scans (data, path) VALUES ($1, $2)'`,
	}
	flags := command.Flags()
	flags.Uint32Var(&f.oid, "oid", 0, "give the object this `OID`")
	flags.BoolVar(&f.paths, "paths", false, "print a tab and the file's path after each OID")
	flags.StringVar(&f.exec, "exec", "", "run this `SQL` for each file, in the same transaction: $1 is the OID, $2 the path and $3 the size")
	flags.BoolVar(&f.passOver, "skip-no-rows", false, "do not store a file for which --exec reports no row, and go on")
	flags.IntVar(&f.batchSize, "batch", 0, "commit after every `N` files (default 1, or 1000 with a directory)")
	flags.StringVar(&f.sparse, "sparse", "auto", "`WHEN` long runs of zeros become holes: always, never, or auto for a file that has holes")
	return command
}

func (f *putFlags) run(command *cobra.Command, names []string) error {
	if len(names) == 0 {
		names = []string{standardStream}
	}
	directories := slices.ContainsFunc(names, isDirectory)
	switch f.sparse = strings.ToLower(f.sparse); {
	case (len(names) > 1 || directories) && f.oid != 0:
		return errors.New("--oid can name only one file's object")
	case f.passOver && f.exec == "":
		return errors.New("--skip-no-rows needs --exec")
	case f.batchSize < 1 && command.Flags().Changed("batch"):
		return errors.New("--batch must be at least 1")
	case f.sparse != "auto" && f.sparse != "always" && f.sparse != "never":
		return fmt.Errorf("--sparse is %q, not auto, always or never", f.sparse)
	}
	bulk := directories || f.batchSize > 0
	if !bulk {
		f.batchSize = 1
	}
	f.batchSize = cmp.Or(f.batchSize, defaultBatch)
	p := &putter{putFlags: f, command: command, status: f.newStatus(command, true), bars: !bulk}
	p.status.silent = f.quiet || !bulk
	next, stop := iter.Pull2(filesOf(names, p.status.warn))
	defer stop()
	p.nextFile = next
	err := f.connected(command, p.putAll)
	return p.status.finish(err, p.stored.Objects, "Stored "+amountOf(p.stored.Objects, p.stored.Bytes))
}

// A putter stores files, in transactions of many.
type putter struct {
	*putFlags
	command *cobra.Command
	status  *status
	bars    bool     // each file gets a bar, in place of the status
	bar     progress // for the current one
	params  int      // how many the user's statement has

	nextFile func() (string, error, bool)
	over     bool
	openErr  error // ends the job, once the files before it are stored

	stored largeobject.Progress // what is committed
	batch  largeobject.Progress // and what is not yet
}

func (p *putter) putAll(ctx context.Context, c *conn.Conn) error {
	if p.exec != "" {
		description, err := c.Describe(ctx, p.exec)
		if err != nil {
			return fmt.Errorf("--exec: %w", err)
		}
		if p.params = len(description.Params); p.params < 1 || p.params > 3 {
			return errors.New("--exec must use $1, the OID, and may use $2, the path, and $3, the size")
		}
	}
	put := p.putBatch
	if p.batchSize == 1 && p.exec == "" {
		put = p.putOne
	}
	for !p.over {
		p.batch = largeobject.Progress{}
		stored, err := put(ctx, c)
		if p.bar.clear(); err != nil {
			return err
		}
		if err := p.print(stored); err != nil {
			return err
		}
	}
	return p.openErr
}

// putOne is putBatch for a single file, in fewer round trips.
func (p *putter) putOne(ctx context.Context, c *conn.Conn) (stored []largeobject.Imported, err error) {
	for source := range p.sources {
		options := []largeobject.Option{largeobject.WithOID(source.OID), largeobject.WithProgress(p.advance)}
		if source.Holes {
			options = append(options, largeobject.WithHoles())
		}
		oid, err := largeobject.Import(ctx, c, source.Reader, options...)
		if err != nil {
			return nil, err
		}
		stored = append(stored, largeobject.Imported{Name: source.Name, OID: oid, Size: p.batch.Bytes})
	}
	return stored, nil
}

func (p *putter) putBatch(ctx context.Context, c *conn.Conn) (stored []largeobject.Imported, err error) {
	tx, err := c.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback(ctx)
	for object, err := range largeobject.ImportAll(ctx, c, p.sources, largeobject.WithProgress(p.advance)) {
		if err != nil {
			return nil, err
		}
		stored = append(stored, object)
	}
	if p.exec != "" && len(stored) > 0 {
		if stored, err = p.register(ctx, c, stored); err != nil {
			return nil, err
		}
	}
	if err = tx.Commit(ctx); errors.Is(err, conn.ErrOutcomeUnknown) && len(stored) > 0 {
		err = fmt.Errorf("perhaps stored as %s: %w", spanOf(stored), err)
	}
	return stored, err
}

func spanOf(stored []largeobject.Imported) string {
	if len(stored) == 1 {
		return fmt.Sprint("object ", stored[0].OID)
	}
	return fmt.Sprintf("%d objects from %d to %d", len(stored), stored[0].OID, stored[len(stored)-1].OID)
}

func (p *putter) advance(batch largeobject.Progress) {
	p.batch = batch
	p.bar.set(batch)
	p.status.progress(largeobject.Progress{Objects: p.stored.Objects + batch.Objects, Bytes: p.stored.Bytes + batch.Bytes})
}

// sources yields the files of one transaction.
func (p *putter) sources(yield func(largeobject.Source, error) bool) {
	for count, more := 0, true; more && count < p.batchSize && p.batch.Bytes < maxPutBytes; count++ {
		name, err, ok := p.nextFile()
		if ok && err == nil {
			err = p.withFile(name, func(in io.Reader) {
				more = yield(largeobject.Source{Reader: in, Name: name, OID: p.oid, Holes: p.wantsHoles(in)}, nil)
			})
		}
		if p.over, p.openErr = !ok || err != nil, err; p.over {
			return
		}
	}
}

func (p *putter) wantsHoles(in io.Reader) bool {
	file, ok := in.(*os.File)
	return p.sparse == "always" || p.sparse == "auto" && ok && hasHoles(file)
}

func (p *putter) withFile(name string, use func(io.Reader)) error {
	in := p.command.InOrStdin()
	if name != standardStream {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	if p.bars {
		p.bar = p.newProgress(p.command, in, regularSize(in))
	}
	use(in)
	return nil
}

func regularSize(in io.Reader) int64 {
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return unknownSize
}

// register runs the user's statement for each object. One for which it reports no row may
// be an orphan, or a trigger may have stored its OID elsewhere. Only the user can tell.
func (p *putter) register(ctx context.Context, c *conn.Conn, stored []largeobject.Imported) (kept []largeobject.Imported, err error) {
	var batch pipeline.Batch
	for _, object := range stored {
		batch.Add(p.exec, []any{object.OID, object.Name, object.Size}[:p.params]...)
	}
	tags, err := batch.Exec(ctx, c)
	if failed := new(pipeline.BatchError); errors.As(err, &failed) {
		return nil, fmt.Errorf("--exec for %q: %w", stored[failed.Index].Name, failed.Err)
	} else if err != nil {
		return nil, fmt.Errorf("--exec: %w", err)
	}
	var orphans []types.OID
	for i, object := range stored {
		if tags[i].RowsAffected() > 0 || tags[i] == "CALL" {
			kept = append(kept, object)
			continue
		}
		if !p.passOver {
			return nil, fmt.Errorf("--exec reported no row for %q, so its batch was rolled back: use --skip-no-rows if that means that the file is not wanted, "+
				"or else end the statement with a SELECT", object.Name)
		}
		orphans = append(orphans, object.OID)
		p.status.skip(fmt.Errorf("%q is not stored, as --exec reported no row for it", object.Name))
	}
	return kept, largeobject.Unlink(ctx, c, orphans...)
}

func (p *putter) print(stored []largeobject.Imported) error {
	var lines bytes.Buffer
	for _, object := range stored {
		p.stored.Objects++
		p.stored.Bytes += object.Size
		if fmt.Fprint(&lines, object.OID); p.paths {
			lines.WriteString("\t" + tsvField(object.Name))
		}
		lines.WriteByte('\n')
	}
	p.status.clear()
	if _, err := lines.WriteTo(p.command.OutOrStdout()); err != nil {
		return fmt.Errorf("stored as %s, but: %w", spanOf(stored), err)
	}
	return nil
}
