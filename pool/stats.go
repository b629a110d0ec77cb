package pool

import "time"

// Stats describe a pool at one moment. The counts run from its start.
type Stats struct {
	MaxConns   int
	Idle       int
	InUse      int
	Connecting int

	Opened int64 // connections
	Closed int64

	Acquired int64         // times that a connection was taken
	Waited   int64         // of those, when none was idle
	WaitTime time.Duration // in all
	GaveUp   int64         // waits that a context ended

	Shared int64 // statements that were pipelined with others
}

// Stats returns the pool's present state.
func (p *Pool) Stats() Stats {
	s := p.members.Stat()
	return Stats{
		MaxConns:   p.config.MaxConns,
		Idle:       int(s.IdleResources()),
		InUse:      int(s.AcquiredResources()),
		Connecting: int(s.ConstructingResources()),
		Opened:     p.opened.Load(),
		Closed:     p.closed.Load(),
		Acquired:   s.AcquireCount(),
		Waited:     s.EmptyAcquireCount(),
		WaitTime:   s.EmptyAcquireWaitTime(),
		GaveUp:     s.CanceledAcquireCount(),
		Shared:     p.shared.Load(),
	}
}
