package pool

import (
	"context"
	"sync"
	"time"
)

// pingTimeout is how long an idle connection has to answer a health check.
const pingTimeout = 5 * time.Second

func (p *Pool) keepHealthy() {
	p.refill()
	if p.config.HealthCheckPeriod < 0 {
		return
	}
	ticker := time.NewTicker(p.config.HealthCheckPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-p.life.Done():
			return
		case <-ticker.C:
			p.checkIdle()
			p.refill()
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
			l.Destroy()
		case unused < p.config.HealthCheckPeriod: // its last user has checked it
			l.ReleaseUnused()
		default:
			pings.Go(func() { p.ping(l) })
		}
	}
	pings.Wait()
}

func (p *Pool) ping(l lease) {
	ctx, cancel := context.WithTimeout(p.life, pingTimeout)
	defer cancel()
	if m := l.Value(); m.conn.Ping(ctx) == nil && m.engine().Revalidate(ctx) {
		l.ReleaseUnused()
	} else {
		l.Destroy()
	}
}

// refill opens connections up to MinConns. After a failure, the next check tries again.
func (p *Pool) refill() {
	for int(p.members.Stat().TotalResources()) < p.config.MinConns {
		if p.members.CreateResource(p.life) != nil {
			return
		}
	}
}
