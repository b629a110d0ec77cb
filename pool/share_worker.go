package pool

import (
	"context"
	"errors"

	"github.com/pqwire/pqwire/internal/query"
)

// work serves waiting requests until there are none. It gives its connection back
// after each round trip, so callers who need one to themselves cannot starve, and
// nothing is ever queued behind a running statement.
func (p *Pool) work() {
	for {
		pc, ready, err := p.takeForWorker()
		q := p.newQueue()
		switch {
		case err != nil:
			q.fail(err)
		case ready && len(q.requests) > 1:
			q.run(pc)
		case !q.give(pc):
			pc.release()
		}
		if !p.finishQueue(q) {
			return
		}
	}
}

// takeForWorker returns a connection, and whether statements can share it. It
// prepares the connection first, so that no request waits on a check that fails.
func (p *Pool) takeForWorker() (pc *pooledConn, ready bool, err error) {
	if !p.slots.tryAcquire() && !p.waitForSlot(nil) {
		return nil, false, errClosed
	}
	pc, err = p.takeIf(p.ctx, func(pc *pooledConn) bool {
		c := pc.inner()
		ready = c.ReadyToShare()
		return ready || p.check(func(ctx context.Context) bool {
			if !c.Revalidate(ctx) {
				return false
			}
			err := c.PrepareToShare(ctx)
			if errors.Is(err, query.ErrCannotShare) {
				p.sharing.Store(false)
			}
			ready = err == nil
			return ready || c.Reusable()
		})
	})
	return pc, ready, err
}
