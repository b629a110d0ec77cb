package pool

import (
	"context"
	"errors"

	"github.com/pqwire/pqwire/internal/query"
)

// carry serves waiting requests until there are none. It takes a connection for
// one round trip at a time, in turn with those who want one to themselves, so
// they cannot starve, and nothing is ever queued behind a running statement.
func (p *Pool) carry() {
	for {
		m, ready, err := p.lendToCarrier()
		q := p.load()
		switch {
		case err != nil:
			q.fail(err)
		case ready && len(q.requests) > 1:
			q.run(m)
		case !q.give(m):
			m.release()
		}
		if !p.unload(q) {
			return
		}
	}
}

// lendToCarrier returns a connection, and whether statements can share it. It
// asks the server what that takes before any request depends on the answer.
func (p *Pool) lendToCarrier() (m *member, ready bool, err error) {
	if !p.line.tryEnter() && !p.line.wait(nil, p.life.Done()) {
		return nil, false, errClosed
	}
	m, err = p.lendIf(p.life, func(m *member) bool {
		c := m.inner()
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
	return m, ready, err
}
