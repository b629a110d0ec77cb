package query

import (
	"context"
	"errors"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/tracing"
)

var errTxInBatch = errors.New("a batch is atomic, so it cannot hold a transaction command: run it inside a transaction, or use a pipeline")

// A BatchItem is one statement of a batch.
type BatchItem struct {
	SQL  string
	Args []any
}

// A Blame makes the error for a batch that failed at a statement, counted from 0.
type Blame func(index int, err error) error

// RunBatch runs the items as one sync group. If that succeeds it calls read
// with each result, while the connection is free.
func (c *Conn) RunBatch(ctx context.Context, items []BatchItem, wantRows bool, blame Blame, read func(int, *PipeResult) error) error {
	span := c.Trace(ctx, tracing.Pipeline, "", nil)
	defer span.End("", errEncoderPanicked) //nolint:errcheck // counts only if nothing below has ended it
	x, err := c.session.Begin(ctx)
	if err != nil {
		return span.End("", err)
	}
	p := &Pipe{c: c, ctx: ctx, batch: true}
	p.shelf.skipRows = !wantRows
	p.adopt(x)
	defer p.shelf.free()
	if err := span.End("", p.runBatch(items, blame)); err != nil {
		return err
	}
	for i := range items {
		if !p.advance() {
			return p.shelf.err
		}
		if err := read(i, &p.result); err != nil {
			return err
		}
	}
	return p.shelf.err
}

func (p *Pipe) runBatch(items []BatchItem, blame Blame) (err error) {
	c := p.c
	plain, err := p.checkBatch(items, blame)
	if err != nil || len(items) == 0 {
		return p.x.Close(err)
	}
	// Outside a transaction block, a procedure may commit what came before it and
	// a command such as VACUUM commits by itself.
	wrap := !plain && c.Status() == session.StatusIdle
	defer func() { // an argument's encoder may panic
		p.EndSending()
		p.shelveAll()
		p.detach(nil)
		p.retireNames()
		if wrap && c.session.Err() == nil && c.Status() != session.StatusIdle {
			p.rollBack()
		}
		err = p.batchOutcome(len(items), blame)
	}()
	p.closeRetired()
	if tx := c.heldBegin(); tx != nil {
		p.addOwn(tx.beginSQL, func(err error) { _ = tx.began(err) })
	} else if wrap {
		p.addOwn("BEGIN", func(error) {})
	}
	for i := 0; i < len(items) && p.send.err == nil && !p.send.doomed; i++ {
		item := &items[i]
		p.queueHeld(PipeQuery, func() error { return p.addQuery(p.textFor(item.SQL), "", item.Args) })
	}
	if p.send.err == nil {
		if wrap {
			p.addOwn("COMMIT", func(error) {})
		}
		p.appendSync(nil)
		_ = p.flush() // if it fails, the results say so
	}
	return nil
}

// rollBack ends the transaction that a failed batch opened. It cannot travel
// with the batch, since after a COMMIT it would draw a warning from the server.
func (p *Pipe) rollBack() {
	s := p.c.session
	defer s.LimitCleanup(p.ctx)()
	if x, err := s.Begin(context.Background()); err == nil {
		_ = x.Close(aside(x, "ROLLBACK", nil)) // fails only if the session is closed
	}
}

func (p *Pipe) addOwn(sql string, done func(error)) {
	p.appendOwn(sql)
	p.stage(pipeOp{kind: PipeQuery, detail: &pipeDetail{done: done}})
}

// checkBatch refuses what can be seen from the texts, and reports whether all
// of them are plannable.
func (p *Pipe) checkBatch(items []BatchItem, blame Blame) (plain bool, err error) {
	plain = true
	for i := range items {
		t := p.textFor(items[i].SQL)
		if err = p.admit(t, len(items[i].Args)); err == nil && t.ControlsTx {
			err = errTxInBatch
		}
		if err != nil {
			return false, blame(i, session.NotRun(err))
		}
		plain = plain && t.info.Kind == sqltext.Plannable
	}
	return plain, nil
}

func (p *Pipe) batchOutcome(size int, blame Blame) error {
	s := &p.shelf
	switch {
	case s.failure == nil && s.ends <= size:
		return p.send.err
	case s.failure == nil:
		return nil
	case s.failedKind == PipeSync, errors.Is(s.failure, session.ErrClosed), s.failure == p.send.err: //nolint:errorlint // the very error that stopped the sender
		return s.failure
	default:
		return blame(s.failedAt, s.failure)
	}
}
