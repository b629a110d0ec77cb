package pool

import (
	"slices"
	"sync"
	"time"
)

// A connSet keeps the idle connections and counts the others. It does no I/O and
// never waits for a connection.
type connSet struct {
	mu         sync.Mutex    // guards every field
	idle       []*pooledConn // the most recently used is last, and is taken first
	inUse      int
	connecting int
	generation int // rises at each reset; connections of an earlier one are not kept
	closed     bool
}

func (s *connSet) counts() (idle, inUse, connecting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.idle), s.inUse, s.connecting
}

// takeOrReserve returns an idle connection. If there is none it returns an unopened
// one, which counts as connecting until finishConnect.
func (s *connSet) takeOrReserve() *pooledConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.idle) - 1
	if last < 0 {
		return s.reserveLocked()
	}
	pc := s.idle[last]
	s.idle[last], s.idle = nil, s.idle[:last]
	s.inUse++
	return pc
}

// reserveIf returns an unopened connection, or nil if the counts do not call for one.
func (s *connSet) reserveIf(wanted func(idle, inUse, connecting int) bool) *pooledConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !wanted(len(s.idle), s.inUse, s.connecting) {
		return nil
	}
	return s.reserveLocked()
}

func (s *connSet) reserveLocked() *pooledConn {
	s.connecting++
	return &pooledConn{generation: s.generation}
}

// finishConnect ends a reservation. A connection that was opened counts as in use.
func (s *connSet) finishConnect(opened bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connecting--
	if opened {
		s.inUse++
	}
}

// put makes a connection idle, unless the pool was reset or closed since it was opened.
func (s *connSet) put(pc *pooledConn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || pc.generation != s.generation {
		return false
	}
	// One that was only pinged goes back to its old position, so that it can still age out.
	at := len(s.idle)
	for at > 0 && s.idle[at-1].lastUsed > pc.lastUsed {
		at--
	}
	s.idle = slices.Insert(s.idle, at, pc)
	s.inUse--
	return true
}

// forget stops counting a connection that was in use.
func (s *connSet) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inUse--
}

// takeWhere takes the idle connections that wanted accepts, given how long each has gone unused.
func (s *connSet) takeWhere(wanted func(pc *pooledConn, unused time.Duration) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, before := time.Since(epoch), len(s.idle)
	s.idle = slices.DeleteFunc(s.idle, func(pc *pooledConn) bool { return wanted(pc, now-pc.lastUsed) })
	s.inUse += before - len(s.idle)
}

// reset removes and returns the idle connections, and makes put refuse those now
// in use or connecting. With closing, put refuses all later ones too.
func (s *connSet) reset(closing bool) (idle []*pooledConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generation++
	s.closed = s.closed || closing
	idle, s.idle = s.idle, nil
	return idle
}
