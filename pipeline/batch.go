package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/valuer"
)

// A Batch is a list of statements that run in one round trip, all or nothing.
// Inside a transaction they are part of it, and a failure fails it. The zero
// value is an empty batch, and a batch can be run more than once.
//
// A batch cannot hold a transaction command, a COPY from or to the client, or a
// command that cannot run in a transaction.
type Batch struct {
	items []item
	args  []any // the block that the newest items' arguments are in
}

type item struct {
	sql  string
	args []any
}

// A BatchError is the failure of one statement of a batch. A failure that belongs
// to no statement, such as a deferred constraint's, is not one.
type BatchError struct {
	Index int // the statement's position, from 0
	Err   error
}

// Error names the statement, counting from 1, and the cause.
func (e *BatchError) Error() string {
	return fmt.Sprintf("statement %d of the batch: %v", e.Index+1, e.Err)
}

// Unwrap returns Err.
func (e *BatchError) Unwrap() error { return e.Err }

// Add appends one statement. The arguments are encoded when the batch runs, so
// what they refer to must not change before that.
func (b *Batch) Add(sql string, args ...any) {
	if len(args) > cap(b.args)-len(b.args) {
		b.args = make([]any, 0, max(len(args), 16, min(2*cap(b.args), 4096)))
	}
	b.args = append(b.args, args...)
	b.items = append(b.items, item{sql: sql, args: b.args[len(b.args)-len(args):]})
}

// Len is the number of statements.
func (b *Batch) Len() int { return len(b.items) }

// Exec runs the batch, drops any rows, and returns each statement's tag.
func (b *Batch) Exec(ctx context.Context, c *conn.Conn) ([]conn.CommandTag, error) {
	tags := make([]conn.CommandTag, len(b.items))
	err := b.run(ctx, (*query.Conn)(c), false, func(i int, r *Result) (err error) {
		tags[i], err = r.Finish()
		return err
	})
	if err != nil {
		return nil, err
	}
	return tags, nil
}

// Query runs the batch and, once it has succeeded as a whole, calls read with
// each statement's position and result. The connection is free by then. An
// error from read ends the calls and is returned, but undoes nothing.
func (b *Batch) Query(ctx context.Context, c *conn.Conn, read func(i int, r *Result) error) error {
	return b.run(ctx, (*query.Conn)(c), true, read)
}

// run binds the named arguments, in a copy of the items, and runs them.
func (b *Batch) run(ctx context.Context, c *query.Conn, wantRows bool, read func(int, *Result) error) (err error) {
	items := b.items
	for i, it := range b.items {
		if !valuer.HasNames(it.args) {
			continue
		}
		if &items[0] == &b.items[0] {
			items = slices.Clone(items)
		}
		if items[i].sql, items[i].args, err = valuer.Bind(it.sql, it.args, c.State().BackslashEscapes()); err != nil {
			return &BatchError{Index: i, Err: session.NotRun(err)}
		}
	}
	return runBatch(ctx, c, items, wantRows, read)
}
