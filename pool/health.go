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
		case <-p.ctx.Done():
			return
		case <-p.shrunk:
		case <-due:
			p.checkIdle()
		}
	}
}

// checkIdle closes the idle connections that are too old or not needed, and pings
// those that have gone unused since the last check.
func (p *Pool) checkIdle() {
	surplus := p.conns.size() - p.config.MinConns
	var checks sync.WaitGroup
	p.conns.takeWhere(func(pc *pooledConn, unused time.Duration) bool {
		unwanted := pc.expired() || surplus > 0 && p.config.MaxIdleTime > 0 && unused > p.config.MaxIdleTime
		// If no slot is free, a caller is about to take this connection and check it.
		if !unwanted && unused < p.config.HealthCheckPeriod || !p.slots.tryAcquire() {
			return false
		}
		if unwanted {
			surplus--
		}
		checks.Go(func() {
			defer p.slots.release()
			if !unwanted && p.ping(pc) {
				p.putIdle(pc)
			} else {
				p.discard(pc)
			}
		})
		return true
	})
	checks.Wait()
}

func (p *Pool) ping(pc *pooledConn) bool {
	return p.check(func(ctx context.Context) bool { return pc.conn.Ping(ctx) == nil && pc.inner().Revalidate(ctx) })
}

// check reports whether a connection passes test, in time and without a panic.
func (p *Pool) check(test func(context.Context) bool) (passed bool) {
	ctx, cancel := context.WithTimeout(p.ctx, p.checkTimeout)
	defer cancel()
	_ = query.Contain(func() error {
		passed = test(ctx) && ctx.Err() == nil
		return nil
	})
	return passed
}

// refill opens connections up to MinConns. After a failure, the next check tries again.
func (p *Pool) refill() {
	for p.ctx.Err() == nil && p.conns.size() < p.config.MinConns && p.slots.acquire(nil, p.ctx.Done()) {
		err := p.addIdle(p.ctx, p.config.MinConns)
		p.slots.release()
		if err != nil {
			return
		}
	}
}

// addIdle opens an idle connection, unless the pool has limit connections already.
func (p *Pool) addIdle(ctx context.Context, limit int) error {
	pc := p.conns.reserveBelow(limit)
	if pc == nil {
		return nil
	}
	if err := p.connect(ctx, pc); err != nil {
		return err
	}
	p.putIdle(pc)
	return nil
}
