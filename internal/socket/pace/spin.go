package pace

import "sync/atomic"

// What each reply adds to a spinner's credit. Spinning goes on while about nine
// tries in ten succeed.
const (
	quickReply = 1 // it came in time, though nobody spun for it
	wonSpin    = 5
	lostSpin   = -50
	maxCredit  = 500
)

var (
	lastID     atomic.Uint64
	lastWriter atomic.Uint64 // the id of the socket that sent the process's latest request
)

// A spinner says whether the next reply is worth a busy wait.
type spinner struct {
	id     uint64
	alone  atomic.Bool // no other socket wrote between this one's last two writes
	quick  bool        // the last reply came in time
	credit int
}

// wrote is safe beside the reader's calls.
func (s *spinner) wrote() {
	alone := lastWriter.Load() == s.id
	if !alone {
		lastWriter.Store(s.id)
	}
	s.alone.Store(alone)
}

// undisturbed reports whether this is the process's only active connection.
// With several, the processor has better things to do than to spin.
func (s *spinner) undisturbed() bool { return s.alone.Load() && lastWriter.Load() == s.id }

func (s *spinner) worthwhile() bool { return s.quick && s.credit > 0 }

func (s *spinner) record(spun, inTime bool) {
	s.quick = inTime
	switch {
	case spun && inTime:
		s.credit += wonSpin
	case spun:
		s.credit += lostSpin
	case inTime:
		s.credit += quickReply
	}
	s.credit = min(s.credit, maxCredit)
}
