package pool

import (
	"context"
	"sync"
	"time"

	"github.com/pqwire/pqwire/internal/query"
)

// checkTimeout is how long a connection has to answer a question of the pool's
// own, which no caller's deadline bounds.
const checkTimeout = 5 * time.Second

func (p *Pool) keepHealthy() {
	var due <-chan time.Time
	if period := p.config.HealthCheckPeriod; period > 0 {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		due = ticker.C
	}
	for {
		p.refill()
		select {
		case <-p.life.Done():
			return
		case <-p.shrunk:
		case <-due:
			p.checkIdle()
		}
	}
}

func (p *Pool) checkIdle() {
	surplus := int(p.members.Stat().TotalResources()) - p.config.MinConns
	var pings sync.WaitGroup
	for _, l := range p.members.AcquireAllIdle() {
		unused := l.IdleDuration()
		switch {
		case l.Value().expired(), surplus > 0 && p.config.MaxIdleTime > 0 && unused > p.config.MaxIdleTime:
			surplus--
			p.discard(l)
		case unused < p.config.HealthCheckPeriod: // its last user has checked it
			l.ReleaseUnused()
		default:
			pings.Go(func() { p.ping(l) })
		}
	}
	pings.Wait()
}

func (p *Pool) ping(l lease) {
	m := l.Value()
	if p.check(func(ctx context.Context) bool { return m.conn.Ping(ctx) == nil && m.inner().Revalidate(ctx) }) {
		l.ReleaseUnused()
	} else {
		p.discard(l)
	}
}

// check reports whether a connection passes test, in time and without a panic.
func (p *Pool) check(test func(context.Context) bool) (passed bool) {
	ctx, cancel := context.WithTimeout(p.life, p.checkTimeout)
	defer cancel()
	_ = query.Contain(func() error {
		passed = test(ctx) && ctx.Err() == nil
		return nil
	})
	return passed
}

// refill opens connections up to MinConns. After a failure, the next check tries again.
func (p *Pool) refill() {
	for p.life.Err() == nil && int(p.members.Stat().TotalResources()) < p.config.MinConns {
		if p.members.CreateResource(p.life) != nil {
			return
		}
	}
}
