package pool

import (
	"context"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/stmt"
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
		if ready = allowsSharing(c) && c.TargetIsFresh() && c.Reusable(); ready {
			return true
		}
		return p.check(func(ctx context.Context) bool {
			if !c.Revalidate(ctx) {
				return false
			}
			if err := detectPooler(ctx, c); err != nil {
				return c.Reusable()
			}
			if ready = allowsSharing(c); !ready {
				p.sharing.Store(false)
			}
			return true
		})
	})
	return pc, ready, err
}

// allowsSharing is false where there may be a pooler, unless the statement mode
// vouches for it. An older one can hand the backend to another client between two
// sync groups while it is still forwarding the second.
func allowsSharing(c *query.Conn) bool {
	return c.Direct() || c.Options().StatementMode == stmt.Named
}

func detectPooler(ctx context.Context, c *query.Conn) error {
	if allowsSharing(c) {
		return nil
	}
	x, err := c.Borrow(ctx)
	if err != nil {
		return err
	}
	return x.Close(c.DetectPooler(x))
}
