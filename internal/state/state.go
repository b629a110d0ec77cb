// Package state is what the driver knows of its session on the server: the
// settings that values depend on, the savepoints that are alive, and whether what
// was remembered about statements may have gone stale.
//
// It learns from command tags, ParameterStatus and ReadyForQuery, and does no I/O.
package state

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/usertype"
	"github.com/pqwire/pqwire/types"
)

// A State belongs to one session. The methods that tell it of events are for
// whoever reads the session's replies; the others are safe from any goroutine.
type State struct {
	types *usertype.Catalog

	settings         atomic.Pointer[types.Settings]
	backslashEscapes atomic.Bool
	definitions      atomic.Uint64
	meanings         atomic.Uint64
	utilities        atomic.Uint64
	txEnds           atomic.Uint64

	mu     sync.Mutex
	scopes []*Scope // the transaction and its savepoints, outermost first; guarded by mu
	held   []*Scope // those that Savepoint has returned, until Drop; guarded by mu
	unsure bool     // a savepoint had a name that could not be read; guarded by mu

	// The rest belongs to the reader of replies.
	ignored     int                 // how many of the next tags say nothing of the caller's session
	expected    []sqltext.TxCommand // of the running request, whose tags are still to come
	unreported  sqltext.Change      // since the last ReadyForQuery
	changedInTx sqltext.Change      // which the end of the transaction or of a savepoint may undo
	definedInTx bool                // likewise
}

// New returns the state of a new session. registry may be nil.
func New(registry *types.Registry) *State {
	s := new(State)
	s.startTypes(registry)
	return s
}

// Settings are the session settings that values depend on, as last reported.
func (s *State) Settings() *types.Settings { return s.settings.Load() }

// BackslashEscapes reports whether standard_conforming_strings is off.
func (s *State) BackslashEscapes() bool { return s.backslashEscapes.Load() }

// Generation grows whenever the server may have dropped a prepared statement, or
// would now analyse its text differently.
func (s *State) Generation() uint64 { return s.definitions.Load() + s.meanings.Load() }

// Definitions grows whenever this session may have created, altered or dropped something.
func (s *State) Definitions() uint64 { return s.definitions.Load() }

// Utilities grows with every command that is not a query or a data change, those
// that start and end transactions included.
func (s *State) Utilities() uint64 { return s.utilities.Load() }

// TxEnds grows whenever a transaction block ends, even if another begins at once.
func (s *State) TxEnds() uint64 { return s.txEnds.Load() }

// TxEndRedefines reports whether the end of the open transaction, or of a
// savepoint in it, may advance the Generation. It is for the reader of replies.
func (s *State) TxEndRedefines() bool {
	return s.definedInTx || s.changedInTx&sqltext.ChangesMeaning != 0
}

// Starting says that the next replies answer a request with these effects. It
// returns the settings to read that request's rows under.
//
// The commands are needed because a tag names neither the savepoint nor the kind
// of ROLLBACK. Without them every ROLLBACK is taken to end the whole transaction.
func (s *State) Starting(changes sqltext.Change, commands []sqltext.TxCommand) *types.Settings {
	s.expected = commands
	s.changedInTx |= changes
	if s.unreported |= changes; len(commands) > 0 {
		s.unreported |= s.changedInTx
	}
	if changes&sqltext.ChangesMeaning != 0 {
		s.meanings.Add(1)
	}
	// From version 14 on, a change is reported only just before ReadyForQuery.
	if s.unreported&sqltext.ChangesDates != 0 {
		return s.Settings().Unsettled()
	}
	return s.Settings()
}

// Ignore says that the next tags, up to count or a ReadyForQuery, are those of a
// savepoint of the driver's own in which nothing runs.
func (s *State) Ignore(count int) { s.ignored = count }

// ParameterChanged takes a ParameterStatus whose value is new.
func (s *State) ParameterChanged(name, value string) {
	s.settings.Store(s.Settings().With(name, value))
	s.changedInTx |= sqltext.SettingChange(name)
	switch name {
	case "standard_conforming_strings":
		s.backslashEscapes.Store(value == "off")
		fallthrough
	case "DateStyle", "IntervalStyle", "TimeZone", "client_encoding", "search_path", "session_authorization":
		s.meanings.Add(1) // prepared statements were read under the old value
	}
}

// CommandCompleted takes the tag of a CommandComplete.
func (s *State) CommandCompleted(tag []byte) {
	if s.ignored > 0 {
		s.ignored--
		return
	}
	verb, rest, _ := bytes.Cut(tag, []byte(" "))
	switch string(verb) {
	case "SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "COPY", "FETCH", "SHOW":
		return
	case "ALTER", "CREATE", "DROP", "DO", "IMPORT":
		s.definitions.Add(1)
		s.definedInTx = true
	case "DEALLOCATE", "DISCARD":
		s.definitions.Add(1)
	case "PREPARE":
		if string(rest) == "TRANSACTION" {
			s.apply(s.takeExpected(sqltext.TxEnd))
		}
	case "COMMIT", "ROLLBACK":
		if s.definedInTx && string(verb) == "ROLLBACK" {
			s.definitions.Add(1)
		}
		if s.TxEndRedefines() { // SET LOCAL and ON COMMIT DROP end either way
			s.meanings.Add(1)
		}
		command := s.takeExpected(sqltext.TxEnd)
		if string(verb) == "COMMIT" {
			command.Verb = sqltext.TxEnd
		}
		s.apply(command)
	case "SAVEPOINT":
		s.apply(s.takeExpected(sqltext.TxSavepoint))
	case "RELEASE":
		s.apply(s.takeExpected(sqltext.TxRelease))
	}
	s.utilities.Add(1)
}

// takeExpected returns the command that a tag with this verb answers.
func (s *State) takeExpected(verb sqltext.TxVerb) sqltext.TxCommand {
	if len(s.expected) > 0 {
		next := s.expected[0]
		if s.expected = s.expected[1:]; next.Verb == verb || next.Verb == sqltext.TxRollbackTo && verb == sqltext.TxEnd {
			return next
		}
	}
	return sqltext.TxCommand{Verb: verb}
}

// Ready takes a ReadyForQuery. wasInTx and inTx say whether the session was in a
// transaction block before it, and is now.
func (s *State) Ready(wasInTx, inTx bool) {
	s.expected, s.unreported, s.ignored = nil, 0, 0
	if inTx {
		return
	}
	if s.TxEndRedefines() { // an implicit transaction, or a COMMIT that fails, has no tag
		s.meanings.Add(1)
	}
	s.changedInTx, s.definedInTx = 0, false
	if wasInTx {
		s.apply(sqltext.TxCommand{Verb: sqltext.TxEnd})
	}
}
