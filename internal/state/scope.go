package state

import (
	"slices"

	"github.com/pqwire/pqwire/internal/sqltext"
)

// A Scope is a transaction, or the part of one since a savepoint. Server-side
// handles, such as portals and large object descriptors, die with the scope
// that they were opened in.
type Scope struct {
	s         *State
	savepoint string

	// The rest is guarded by State.mu.
	heir      *Scope // took over the handles at RELEASE
	ended     bool
	successor *Scope // after a ROLLBACK TO that matched no known savepoint, the new scope of the whole transaction
	dropped   bool   // Drop was called on it, or on one that was set before it
}

// Scope returns the innermost scope, as of the replies received so far. Call it
// only inside a transaction block.
func (s *State) Scope() *Scope {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.innermost()
}

// Savepoint returns the scope of the newest savepoint with this name, or one that
// has ended if there is none.
func (s *State) Savepoint(name string) *Scope {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := s.find(name); at > 0 {
		s.held = append(s.held, s.scopes[at])
		return s.scopes[at]
	}
	return &Scope{s: s, ended: true}
}

func (s *State) innermost() *Scope {
	if len(s.scopes) == 0 {
		s.scopes = append(s.scopes, &Scope{s: s})
	}
	return s.scopes[len(s.scopes)-1]
}

// find returns the depth of the newest savepoint with this name, or 0.
func (s *State) find(name string) int {
	for at := len(s.scopes) - 1; at > 0 && name != ""; at-- {
		if s.scopes[at].savepoint == name {
			return at
		}
	}
	return 0
}

// owner returns the scope that holds c's handles now.
func (c *Scope) owner() *Scope {
	owner := c
	for owner.heir != nil {
		owner = owner.heir
	}
	for c.heir != nil { // shortens the way for the next call
		next := c.heir
		c.heir, c = owner, next
	}
	return owner
}

// Ended reports whether the scope's work may have been rolled back, or its
// transaction is over.
func (c *Scope) Ended() bool {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	return c.owner().ended
}

// Gone reports whether the scope's own savepoint is known not to exist any more.
// Where there is doubt it is false, so that a rollback is tried and the server decides.
func (c *Scope) Gone() bool {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	if c.dropped {
		return true
	}
	for c.successor != nil {
		c = c.successor
	}
	return c.ended || c.heir != nil
}

// Drop says that the savepoint, whose scope came from Savepoint, has been released.
// It and the later ones are then Gone, whatever names could not be read meanwhile.
func (c *Scope) Drop() {
	s := c.s
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, scope := range slices.Backward(s.held) {
		if scope == c {
			for _, later := range s.held[at:] {
				later.dropped = true
			}
			s.held = slices.Delete(s.held, at, len(s.held))
			return
		}
	}
}

// Savepoints names the savepoints that were set inside c and are still there,
// newest first. Rolling back to one of them would leave c's work in place.
func (c *Scope) Savepoints() (names []string) {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	if c = c.owner(); c.ended {
		return nil
	}
	for _, inner := range slices.Backward(c.s.scopes) {
		if inner == c {
			break
		}
		names = append(names, inner.savepoint)
	}
	return names
}

// apply enters a transaction command that has succeeded.
func (s *State) apply(command sqltext.TxCommand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := command.Savepoint
	switch command.Verb {
	case sqltext.TxEnd:
		s.endScopes(0)
		s.held, s.unsure = nil, false
		s.txEnds.Add(1)
	case sqltext.TxSavepoint:
		if name == "" {
			s.unsure = true
			return
		}
		s.innermost()
		s.scopes = append(s.scopes, &Scope{s: s, savepoint: name})
	case sqltext.TxRelease:
		at := s.findSurely(name)
		if at == 0 {
			s.unsure = true
			return
		}
		for _, scope := range s.scopes[at:] {
			scope.heir = s.scopes[at-1]
		}
		s.scopes = s.scopes[:at]
	case sqltext.TxRollbackTo:
		if at := s.findSurely(name); at > 0 {
			s.endScopes(at)
			s.scopes = append(s.scopes, &Scope{s: s, savepoint: name})
			return
		}
		successor := &Scope{s: s}
		for _, scope := range s.scopes {
			scope.ended, scope.successor = true, successor
		}
		s.scopes = append(s.scopes[:0], successor)
	}
}

// findSurely is find, unless a savepoint that is not on record may have the name too.
func (s *State) findSurely(name string) int {
	if s.unsure {
		return 0
	}
	return s.find(name)
}

func (s *State) endScopes(from int) {
	for _, scope := range s.scopes[from:] {
		scope.ended = true
	}
	clear(s.scopes[from:])
	s.scopes = s.scopes[:from]
}
