package pool

import "time"

// Stats describe a pool at one moment. The counts run from its start.
type Stats struct {
	MaxConns   int // the limit, with its default filled in
	Idle       int // connections
	InUse      int
	Connecting int
	Waiting    int // calls that have no connection yet because all are in use

	Opened     int64 // connections
	Closed     int64 // or detached
	ClosedOld  int64 // of those, for MaxLifetime
	ClosedIdle int64 // and for MaxIdleTime

	// Statements that share a write take one connection and make one wait.
	Acquired int64         // times that a connection was taken
	Waited   int64         // times that this had to wait because all were in use
	WaitTime time.Duration // of those waits, in all
	GaveUp   int64         // calls whose context ended while they were Waiting

	Shared int64 // statements that were pipelined with others
}

// A closeReason says which counter a closed connection goes to.
type closeReason int

const (
	closedOther closeReason = iota
	closedOld
	closedIdle
	closeReasons
)

// Stats returns the pool's present state.
func (p *Pool) Stats() Stats {
	idle, inUse, connecting := p.conns.counts()
	old, unused := p.closed[closedOld].Load(), p.closed[closedIdle].Load()
	return Stats{
		MaxConns:   p.config.MaxConns,
		Idle:       idle,
		InUse:      inUse,
		Connecting: connecting,
		Waiting:    int(p.blocked.Load()) + p.waiting.callers(),
		Opened:     p.opened.Load(),
		Closed:     p.closed[closedOther].Load() + old + unused,
		ClosedOld:  old,
		ClosedIdle: unused,
		Acquired:   p.acquired.Load(),
		Waited:     p.waited.Load(),
		WaitTime:   time.Duration(p.waitTime.Load()),
		GaveUp:     p.gaveUp.Load(),
		Shared:     p.shared.Load(),
	}
}
