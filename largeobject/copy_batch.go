package largeobject

import (
	"context"
	"fmt"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/session"
)

const (
	// Setting an object's owner, grants or comment locks it until the commit. A server
	// with default settings has 6,400 locks for all its sessions.
	maxBatch, maxLocks = 1000, 4000

	// maxBatchBytes bounds what a failure undoes, and spreads large objects over the jobs.
	maxBatchBytes = 32 << 20
)

// A batcher lists the source's objects, and cuts the list into batches of one
// transaction each. It shares the first job's connection, so only that job calls refill.
type batcher struct {
	source *conn.Conn
	size   int
	ready  chan []Info // closed after the last batch

	listed   []Info // and not yet in a batch
	listOver bool
	closed   bool
}

func newBatcher(ctx context.Context, source *conn.Conn, chosen Selection, jobs int) (*batcher, error) {
	b := &batcher{source: source, size: max(1, min(maxBatch, maxLocks/jobs)), ready: make(chan []Info, 2*jobs-1)}
	return b, execute(ctx, source, "DECLARE pqwire_objects NO SCROLL CURSOR FOR "+chosen.infoSQL(), chosen.Args...)
}

// refill makes batches until enough are ready.
func (b *batcher) refill(ctx context.Context) error {
	for !b.closed && len(b.ready) < cap(b.ready) {
		switch {
		case len(b.listed) > 0:
			b.ready <- b.cut()
		case b.listOver:
			close(b.ready)
			b.closed = true
		default:
			if err := b.list(ctx); err != nil {
				return fmt.Errorf("listing them on the source: %w", err)
			}
		}
	}
	return nil
}

func (b *batcher) list(ctx context.Context) error {
	b.listed = make([]Info, 0, b.size)
	err := eachInfo(ctx, b.source, fmt.Sprintf("FETCH %d FROM pqwire_objects", b.size), nil, func(info Info) bool {
		b.listed = append(b.listed, info)
		return true
	})
	b.listOver = len(b.listed) < b.size
	return err
}

func (b *batcher) cut() (batch []Info) {
	n := 0
	for bytes := int64(0); n < len(b.listed) && bytes < maxBatchBytes; n++ {
		bytes += max(0, b.listed[n].Size) + int64(len(b.listed[n].Comment))
	}
	batch, b.listed = b.listed[:n], b.listed[n:]
	return batch
}

// next returns a batch, or nil after the last. lists says that the caller is the first job.
func (b *batcher) next(ctx context.Context, lists bool) ([]Info, error) {
	for lists {
		select {
		case batch := <-b.ready:
			return batch, nil
		default:
		}
		if err := b.refill(ctx); err != nil {
			return nil, err
		}
	}
	select {
	case batch := <-b.ready:
		return batch, nil
	case <-ctx.Done():
		return nil, session.ContextError(ctx)
	}
}
