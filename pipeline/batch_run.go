package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/tracing"
)

var errTxInBatch = errors.New("a batch is atomic, so it cannot hold a transaction command: run it inside a transaction, or use a pipeline")

// A batchRun is one run of a batch, as one sync group. Every result is set aside.
type batchRun struct {
	*pipe
	steps []step
	tx    *query.Tx // opened for the batch, if it needs one

	results  int   // set aside so far
	failure  error // of the first of them that failed
	failedAt int
}

// A step is an item that is ready to be sent.
type step struct {
	statement *stmt.Statement
	args      []any
}

// runBatch runs the items. If that succeeds it calls read with each result, while
// the connection is free.
func runBatch(ctx context.Context, c *query.Conn, items []item, wantRows bool, read func(int, *Result) error) error {
	span := c.Trace(ctx, tracing.Pipeline, "", nil)
	defer span.End("", query.ErrPanicked) //nolint:errcheck // counts only if nothing below has ended it
	steps, err := resolve(items)
	if err != nil {
		return span.End("", err)
	}
	x, err := c.Borrow(ctx)
	if err != nil {
		return span.End("", err)
	}
	b := &batchRun{pipe: newPipe(ctx, c), steps: steps}
	defer b.buffer.Free()
	if b.onSetAside = b.note; !wantRows {
		b.wantRows = func() bool { return false }
	}
	if err := span.End("", b.send(x, items)); err != nil {
		return err
	}
	for i := 0; i < len(items) && b.advance(); i++ {
		if err := read(i, &b.result); err != nil {
			return err
		}
	}
	return b.buffer.Err()
}

func (b *batchRun) note(err error) {
	if err != nil && b.failure == nil {
		b.failure, b.failedAt = err, b.results
	}
	b.results++
}

// send runs the batch to its end, and closes x.
func (b *batchRun) send(x *session.Exchange, items []item) (err error) {
	b.adopt(x)
	defer func() { // an argument's encoder may panic
		b.endSending()
		b.setAsideDownTo(0)
		b.detach(nil)
		if b.tx != nil {
			_ = b.tx.Rollback(b.ctx) // does nothing after the COMMIT, and fails only if the session is closed
		}
		if err == nil && len(items) > 0 {
			err = b.outcome()
		}
	}()
	if err := b.admit(items); err != nil || len(items) == 0 {
		return err
	}
	needsTx, err := b.lookUpTypes()
	if err == nil {
		err = b.detectPooler()
	}
	if err != nil {
		return err
	}
	if needsTx && !b.beganInTx {
		if b.tx, err = b.c.BeginOn(b.x, "BEGIN", true); err != nil {
			return session.NotRun(err)
		}
	}
	for i := 0; i < len(b.steps) && b.err == nil; i++ {
		b.addHeld(result.KindQuery, func() error { return b.queue.Run(b.steps[i].statement, b.steps[i].args) })
	}
	if b.queue.Sync(); b.tx != nil {
		// It has a group of its own, and rolls back if the batch has failed.
		b.addHeld(result.KindQuery, func() error { return b.queue.Run(b.c.Statements().Get("COMMIT"), nil) })
		b.queue.Sync()
	}
	_ = b.flush() // if it fails, the results say so
	return nil
}

// resolve makes the steps. It calls the Valuers, which may be slow, before the
// connection is held.
func resolve(items []item) (steps []step, err error) {
	steps = make([]step, len(items))
	for i, item := range items {
		if steps[i].args, err = valuer.ResolveAll(item.args); err != nil {
			return nil, &BatchError{Index: i, Err: session.NotRun(err)}
		}
	}
	return steps, nil
}

// admit finds each step's statement, and refuses what can be seen from the texts.
func (b *batchRun) admit(items []item) error {
	for i, item := range items {
		st := b.c.Statements().Get(item.sql)
		err := query.Admit(st)
		if st.Info.ControlsTx {
			err = errTxInBatch
		}
		if err != nil {
			return &BatchError{Index: i, Err: session.NotRun(err)}
		}
		b.steps[i].statement = st
	}
	return nil
}

// detectPooler asks whether statements may be named, if the batch would gain from that.
func (b *batchRun) detectPooler() error {
	if b.c.Options().DisableStaleGuard {
		return b.c.LearnFor(b.x, b.steps[0].statement, b.steps[0].args)
	}
	if b.c.Options().StatementMode == stmt.Auto && !b.c.Direct() && b.takesTurns() {
		return b.c.DetectPooler(b.x)
	}
	return nil
}

// lookUpTypes asks for the types that can be asked for ahead of the group.
//
// It reports whether the batch needs a transaction block. Outside one, a procedure
// may commit what came before it, a command such as VACUUM commits by itself, and a
// question about a type would commit with its Sync.
func (b *batchRun) lookUpTypes() (needsTx bool, _ error) {
	dependent := false // a statement may mean something else once the earlier ones have run
	for i, step := range b.steps {
		st, args := step.statement, step.args
		switch {
		case !b.queue.NeedsLookup(st, args):
		case dependent, b.beganInTx && len(args) == st.Info.Params:
			needsTx = true
		default:
			err := b.queue.LookUp(st, args)
			if err != nil && (b.beganInTx || !b.c.Refused(b.x, err)) {
				return false, &BatchError{Index: i, Err: session.NotRun(err)}
			} else if err != nil {
				// It may only lack what an earlier statement makes, so it is asked again in its place.
				needsTx, dependent = true, true
				b.adopt(b.x)
			}
		}
		plannable := st.Info.Kind == sqltext.Plannable
		needsTx = needsTx || !plannable
		dependent = dependent || !plannable || st.Changes(args)&^sqltext.ChangesSetting != 0
	}
	return needsTx, nil
}

// takesTurns reports whether texts alternate so often that naming them is worth the
// round trip which shows, once for each connection, whether they may be named.
func (b *batchRun) takesTurns() bool {
	const enough = 16
	turns := 0
	for i := 2; i < len(b.steps) && turns < enough; i++ {
		if st := b.steps[i].statement; st != b.steps[i-1].statement && slices.ContainsFunc(b.steps[max(0, i-enough):i], func(s step) bool { return s.statement == st }) {
			turns++
		}
	}
	return turns == enough
}

func (b *batchRun) outcome() error {
	switch {
	case b.failure == nil && b.results <= len(b.steps):
		return b.err
	case b.failure == nil:
		return nil
	case b.failedAt >= len(b.steps), errors.Is(b.failure, session.ErrClosed), b.failure == b.err: //nolint:errorlint // the very error that stopped the sender
		return b.failure
	default:
		return &BatchError{Index: b.failedAt, Err: b.failure}
	}
}
