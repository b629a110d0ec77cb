package pgxcompat

import (
	"time"

	"github.com/pqwire/pqwire/pool"
)

// A Stat is [pool.Stats] under the names of pgxpool's Stat.
type Stat struct{ stats pool.Stats }

// AcquireCount is how often a connection was taken.
func (s *Stat) AcquireCount() int64 { return s.stats.Acquired }

// AcquireDuration is the time spent waiting while all connections were in use.
func (s *Stat) AcquireDuration() time.Duration { return s.stats.WaitTime }

// AcquiredConns is the number of connections in use.
func (s *Stat) AcquiredConns() int32 { return int32(s.stats.InUse) }

// CanceledAcquireCount is how many calls gave up waiting.
func (s *Stat) CanceledAcquireCount() int64 { return s.stats.GaveUp }

// ConstructingConns is the number of connections being opened.
func (s *Stat) ConstructingConns() int32 { return int32(s.stats.Connecting) }

// EmptyAcquireCount is how often all connections were in use.
func (s *Stat) EmptyAcquireCount() int64 { return s.stats.Waited }

// EmptyAcquireWaitTime is the same as AcquireDuration.
func (s *Stat) EmptyAcquireWaitTime() time.Duration { return s.stats.WaitTime }

// IdleConns is the number of idle connections.
func (s *Stat) IdleConns() int32 { return int32(s.stats.Idle) }

// MaxConns is the limit on connections.
func (s *Stat) MaxConns() int32 { return int32(s.stats.MaxConns) }

// MaxIdleDestroyCount is how many connections were closed for being idle.
func (s *Stat) MaxIdleDestroyCount() int64 { return s.stats.ClosedIdle }

// MaxLifetimeDestroyCount is how many connections were closed for their age.
func (s *Stat) MaxLifetimeDestroyCount() int64 { return s.stats.ClosedOld }

// NewConnsCount is how many connections were opened.
func (s *Stat) NewConnsCount() int64 { return s.stats.Opened }

// TotalConns is the number of connections that are idle, in use or being opened.
func (s *Stat) TotalConns() int32 { return int32(s.stats.Idle + s.stats.InUse + s.stats.Connecting) }
