package pool

import (
	"hash/maphash"
	"sync/atomic"
	"time"
)

// A statement is slow if it takes leastSlow and slowRoundTrips round trips. It
// then loses little by having a connection to itself, and the others gain much.
const (
	leastSlow      = 10 * time.Millisecond
	slowRoundTrips = 4
)

var (
	textSeed = maphash.MakeSeed()
	epoch    = time.Now() // time.Since reads one clock, and time.Now two
)

// The slowList remembers which statements were slow the last time that they ran,
// by a hash of their text. One may push another out, which costs only a wait.
type slowList struct {
	least  time.Duration
	hashes [256]atomic.Uint64
}

func (s *slowList) slot(sql string) (*atomic.Uint64, uint64) {
	hash := maphash.String(textSeed, sql)
	return &s.hashes[hash%uint64(len(s.hashes))], hash
}

func (s *slowList) has(sql string) bool {
	slot, hash := s.slot(sql)
	return slot.Load() == hash
}

// note records how long a statement took on pc. withRoundTrip says that the time
// includes the network, which holds only for the first statement of a write.
func (s *slowList) note(pc *pooledConn, sql string, took time.Duration, withRoundTrip bool, err error) {
	if withRoundTrip && err == nil {
		// The estimate creeps up, so that sharing resumes when it is the network or
		// the client that has slowed every statement down.
		if crept := pc.roundTrip + pc.roundTrip/8; pc.roundTrip > 0 && crept < took {
			pc.roundTrip = crept
		} else {
			pc.roundTrip = took
		}
	}
	slot, hash := s.slot(sql)
	switch slow := took >= max(s.least, slowRoundTrips*pc.roundTrip); {
	case slow:
		slot.Store(hash)
	case err == nil && slot.Load() == hash: // a quick failure says nothing of a full run
		slot.CompareAndSwap(hash, 0)
	}
}
