package session

import "github.com/pqwire/pqwire/internal/sqltext"

// A Scope is a transaction, or the part of one since a savepoint. Server-side
// handles, such as portals and large object descriptors, die with the scope
// that they were opened in.
type Scope struct {
	s         *Session
	savepoint string
	heir      *Scope // took over the handles at RELEASE; guarded by Session.mu
	ended     bool   // guarded by Session.mu
}

// scopes is the transaction and its savepoints, outermost first. It stays empty
// until something needs it.
type scopes []*Scope

// Scope returns the innermost scope, as of the replies received so far. Call it
// only inside a transaction block.
func (s *Session) Scope() *Scope {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.innermost()
}

func (s *Session) innermost() *Scope {
	if len(s.scopes) == 0 {
		s.scopes = append(s.scopes, &Scope{s: s})
	}
	return s.scopes[len(s.scopes)-1]
}

// Ended reports whether the scope was rolled back, or its transaction is over.
func (c *Scope) Ended() bool {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	for c.heir != nil {
		c = c.heir
	}
	return c.ended
}

func (s *Session) moveScopes(command sqltext.TxCommand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := len(s.scopes) - 1
	for at > 0 && (command.Savepoint == "" || s.scopes[at].savepoint != command.Savepoint) {
		at--
	}
	switch {
	case command.Verb == sqltext.TxSavepoint && command.Savepoint == "":
		// Nothing could name it later, and a server can send tags without end.
	case command.Verb == sqltext.TxSavepoint:
		s.innermost()
		s.scopes = append(s.scopes, &Scope{s: s, savepoint: command.Savepoint})
	case command.Verb == sqltext.TxRelease && at > 0:
		for _, scope := range s.scopes[at:] {
			scope.heir = s.scopes[at-1]
		}
		s.scopes = s.scopes[:at]
	case command.Verb == sqltext.TxRelease:
		// An unknown savepoint may have uncovered an older one of any name, so
		// no name can be trusted any more.
		for _, scope := range s.scopes {
			scope.savepoint = ""
		}
	case command.Verb == sqltext.TxRollbackTo && at > 0:
		s.endScopes(at)
		s.scopes = append(s.scopes, &Scope{s: s, savepoint: command.Savepoint})
	default:
		s.endScopes(0)
	}
}

func (s *Session) endScopes(from int) {
	for _, scope := range s.scopes[from:] {
		scope.ended = true
	}
	s.scopes = s.scopes[:from]
}
