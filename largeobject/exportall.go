package largeobject

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/types"
)

const beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

// ExportAll yields the content of each object, in order. Small ones come by the set,
// and large ones are streamed as they are read.
//
// An object that is missing or forbidden is yielded with its OID and an error that
// matches [io/fs.ErrNotExist] or [io/fs.ErrPermission], and the loop may go on. Any other
// error comes last, with a nil Content.
//
// The loop's body may use the connection. If no transaction is open, the loop is a
// read-only one, with one snapshot for all the objects.
func ExportAll(ctx context.Context, c *conn.Conn, oids iter.Seq[types.OID], options ...Option) iter.Seq2[*Content, error] {
	return func(yield func(*Content, error) bool) {
		err := traced(ctx, c, func() error { return exportAll(ctx, c, oids, collect(options), yield) })
		if err != nil {
			yield(nil, fmt.Errorf("exporting large objects: %w", err))
		}
	}
}

func exportAll(ctx context.Context, c *conn.Conn, oids iter.Seq[types.OID], config *settings, yield func(*Content, error) bool) error {
	if e := (*query.Conn)(c); e.Status() == session.StatusIdle {
		tx, err := e.Begin(ctx, beginSnapshot)
		if err != nil {
			return err
		}
		defer tx.Rollback(ctx)
	}
	ex := &exporter{c: c, config: config, pages: &pageMap{c: c}, limit: firstSet, budget: budgetFor(1)}
	var page []Info
	flush := func() error {
		if err := measure(ctx, c, page); err != nil {
			return err
		}
		return ex.each(ctx, page, func(content *Content, err error) error {
			if !yield(content, err) {
				return errStopped
			}
			config.meter.add(1, 0)
			return nil
		})
	}
	for oid := range oids {
		if page = append(page, Info{OID: oid}); len(page) >= ex.limit {
			if err := flush(); err != nil {
				return err
			}
			page = page[:0]
		}
	}
	return flush()
}

var (
	measureSet = statement{
		`SELECT COALESCE((SELECT ` + sizeSQL + ` FROM pg_catalog.pg_largeobject_metadata m WHERE m.oid = o), -2)
		FROM pg_catalog.unnest($1::pg_catalog.oid[]) o`,
		[]int{8},
	}
	fetchSet = statement{
		`SELECT pg_catalog.lo_get(pg_catalog.unnest($1::pg_catalog.oid[]), 0, pg_catalog.unnest($2::int[]))`,
		[]int{anyLength},
	}
)

// measure fills in the objects' sizes.
func measure(ctx context.Context, c *conn.Conn, objects []Info) error {
	if len(objects) == 0 {
		return nil
	}
	oids, i := newArray(types.OIDOID), 0
	for _, object := range objects {
		oids.add(be32(object.OID))
	}
	return measureSet.run(ctx, c, [][]byte{oids.bytes}, len(objects), func(row [][]byte) {
		objects[i].Size = int64Of(row[0])
		i++
	})
}

// An exporter reads objects inside a transaction. No set is in flight while its
// caller has control, so a slow one cannot run the server into statement_timeout.
type exporter struct {
	c      *conn.Conn
	config *settings
	pages  *pageMap
	limit  int // objects in the next set
	budget setBudget

	data []byte // of the current set
	ends []int  // where each object ends in data
}

// each passes each object, whose size has been measured, to visit.
func (ex *exporter) each(ctx context.Context, objects []Info, visit func(*Content, error) error) error {
	for len(objects) > 0 {
		n, err := ex.fetch(ctx, objects)
		if err != nil {
			return err
		}
		start, ends := 0, ex.ends
		for _, object := range objects[:n] {
			content := newContent(ctx, ex.c, ex.config, ex.pages, object.OID)
			if ex.budget.admits(object) {
				// One that has grown since it was measured is streamed.
				if data := ex.data[start:ends[0]]; int64(len(data)) <= object.Size {
					content.hold(data)
				}
				start, ends = ends[0], ends[1:]
			}
			if err := lend(content, object.unreadable(), visit); err != nil {
				return err
			}
		}
		objects = objects[n:]
	}
	return nil
}

// fetch reads the small ones among the first n objects.
func (ex *exporter) fetch(ctx context.Context, objects []Info) (n int, err error) {
	oids, lengths := newArray(types.OIDOID), newArray(types.Int4OID)
	count, bytes := 0, int64(0)
	for ; n < len(objects) && count < ex.limit && bytes < int64(ex.budget.bytes); n++ {
		if object := objects[n]; ex.budget.admits(object) {
			oids.add(be32(object.OID))
			lengths.add(be32(uint32(object.Size + 1)))
			count, bytes = count+1, bytes+object.Size
		}
	}
	if count == 0 {
		return n, nil
	}
	ex.data, ex.ends, ex.limit = slices.Grow(ex.data[:0], int(bytes)), ex.ends[:0], nextSetSize(ex.limit)
	return n, fetchSet.run(ctx, ex.c, [][]byte{oids.bytes, lengths.bytes}, count, func(row [][]byte) {
		ex.data = append(ex.data, row[0]...)
		ex.ends = append(ex.ends, len(ex.data))
	})
}

// lend makes content readable for the length of visit, opening its object if need be.
func lend(content *Content, refusal error, visit func(*Content, error) error) (err error) {
	defer func() { content.reader = nil }()
	if refusal != nil || content.reader != nil {
		return visit(content, refusal)
	}
	if err := content.open(); err != nil {
		return err
	}
	defer func() {
		if closeErr := content.object.Close(); err == nil {
			err = closeErr
		}
	}()
	if content.Size, err = content.object.Size(); err != nil {
		return err
	}
	return visit(content, nil)
}
