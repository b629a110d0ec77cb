package largeobject

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/types"
)

// A job copies one batch after another over its pair of connections. It needs only one
// goroutine: the target stores a set, or a window of writes, while the source reads the next.
type job struct {
	*copier
	CopyJob
	lists bool // its source connection is the batcher's too

	reader      exporter
	writer      importer
	targetPages pageMap
}

func newJob(cp *copier, pair CopyJob, lists bool) *job {
	budget := budgetFor(1 + len(cp.options.MoreJobs))
	return &job{
		copier: cp, CopyJob: pair, lists: lists,
		reader:      exporter{c: pair.Source, config: new(settings), pages: &pageMap{c: pair.Source}, budget: budget},
		writer:      importer{c: pair.Target, advance: cp.advance, stored: func(Imported) bool { return true }, limit: firstSet, budget: budget},
		targetPages: pageMap{c: pair.Target, live: true},
	}
}

func (j *job) run(ctx context.Context) error {
	for {
		batch, err := j.batches.next(ctx, j.lists)
		if batch == nil {
			return err
		}
		// The server may still be committing batches of a copy that was killed. An
		// object of theirs shows only once the attempt to make it again has failed.
		err = j.copyBatch(ctx, batch)
		for retries := 0; retries < 3 && isDuplicate(err); retries++ {
			err = j.copyBatch(ctx, batch)
		}
		if err != nil {
			return err
		}
	}
}

func isDuplicate(err error) bool {
	e := session.ServerError(err)
	return e != nil && errorKinds[e.Code] == fs.ErrExist //nolint:errorlint // the table holds it bare
}

// keepOthersBusy tops up the batches. The source connection must have no set in flight.
func (j *job) keepOthersBusy(ctx context.Context) error {
	if !j.lists {
		return nil
	}
	return j.batches.refill(ctx)
}

func (j *job) copyBatch(ctx context.Context, batch []Info) error {
	tx, err := (*query.Conn)(j.Target).Begin(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED")
	if err != nil {
		return fmt.Errorf("on the target: %w", err)
	}
	defer tx.Rollback(ctx)
	plan, err := j.plan(ctx, batch)
	if err != nil {
		return err
	}
	if len(plan.skips) > 0 && j.options.OnSkip == nil {
		return plan.skips[0].why
	}
	if len(plan.copy) > 0 {
		if err := j.write(ctx, plan); err != nil {
			return err
		}
	}
	if err := tx.Commit(ctx); err != nil {
		return fmt.Errorf("on the target: %w", err)
	}
	j.record(plan)
	return nil
}

// A batchPlan says what is to become of each object of a batch.
type batchPlan struct {
	copy    []Info
	replace []types.OID // those of copy that the target has
	present int64
	skips   []skip
}

func (j *job) plan(ctx context.Context, batch []Info) (*batchPlan, error) {
	held, err := describe(ctx, j.Target, batch)
	if err != nil {
		return nil, fmt.Errorf("on the target: %w", err)
	}
	var alike []Info
	for i, object := range batch {
		if object.Size >= 0 && object.Size == held[i].Size {
			alike = append(alike, object)
		}
	}
	unequal, err := j.compare(ctx, alike)
	if err != nil {
		return nil, err
	}
	plan := new(batchPlan)
	for i, object := range batch {
		if err := object.unreadable(); err != nil {
			plan.skips = append(plan.skips, skip{object, fmt.Errorf("on the source: %w", err)})
			continue
		}
		if held[i].Size == missingSize {
			plan.copy = append(plan.copy, object)
			continue
		}
		switch difference := j.difference(object, held[i], unequal); {
		case difference == "":
			plan.present++
		case j.options.Overwrite:
			plan.copy, plan.replace = append(plan.copy, object), append(plan.replace, object.OID)
		default:
			err := fmt.Errorf("the target already has a large object %d, with %s", object.OID, difference)
			plan.skips = append(plan.skips, skip{object, objectError{err, fs.ErrExist}})
		}
	}
	return plan, nil
}

// difference says how the target's object differs from the source's, if it does.
func (j *job) difference(object, held Info, unequal []types.OID) string {
	switch {
	case held.Size == forbiddenSize:
		return "content that this role may not read"
	case held.Size != object.Size || slices.Contains(unequal, object.OID):
		return "other content"
	}
	return metadataDifference(&j.options, object, held)
}

func (j *job) write(ctx context.Context, plan *batchPlan) error {
	if err := Unlink(ctx, j.Target, plan.replace...); err != nil {
		return fmt.Errorf("on the target: %w", err)
	}
	if err := j.moveData(ctx, plan.copy); err != nil {
		return err
	}
	// The content is checked first, as the role may not read what it has given away.
	if j.options.Verify {
		unequal, err := j.compare(ctx, plan.copy)
		if err != nil {
			return err
		}
		if len(unequal) > 0 {
			return errVerification(unequal[0], "other content")
		}
	}
	if script := metadataScript(&j.options, j.roles, plan.copy); script != "" {
		if err := execute(ctx, j.Target, script); err != nil {
			return fmt.Errorf("setting owners, grants and comments on the target: %w", err)
		}
	}
	if j.options.Verify {
		return j.verifyMetadata(ctx, plan.copy)
	}
	return nil
}

func (j *job) moveData(ctx context.Context, objects []Info) error {
	defer j.writer.abandon()
	j.reader.limit = firstSet
	err := j.reader.each(ctx, objects, func(content *Content, err error) error {
		if err != nil {
			return err
		}
		from := pump{from: content, skipHole: content.skipper()}
		if content.object != nil && len(j.options.MoreJobs) > 0 {
			from.from = readerFunc(func(p []byte) (int, error) {
				if err := j.keepOthersBusy(ctx); err != nil {
					return 0, err
				}
				return content.Read(p)
			})
		}
		return j.writer.add(ctx, Imported{OID: content.OID}, from, func() (bool, error) {
			return j.reader.pages.mayHaveHoles(ctx, content.OID, content.Size)
		})
	})
	if err == nil {
		err = j.writer.send(ctx)
	}
	if err == nil {
		err = cmp.Or(j.keepOthersBusy(ctx), j.writer.receive()) // the source lists while the target stores
	}
	if err != nil {
		return fmt.Errorf("moving objects %d to %d: %w", objects[0].OID, objects[len(objects)-1].OID, err)
	}
	return nil
}

func (j *job) verifyMetadata(ctx context.Context, objects []Info) error {
	held, err := describe(ctx, j.Target, objects)
	if err != nil {
		return fmt.Errorf("on the target: %w", err)
	}
	for i, object := range objects {
		if difference := metadataDifference(&j.options, object, held[i]); difference != "" {
			return errVerification(object.OID, difference)
		}
	}
	return nil
}

func errVerification(oid types.OID, difference string) error {
	return fmt.Errorf("verification failed: object %d arrived with %s, so its batch was rolled back", oid, difference)
}
