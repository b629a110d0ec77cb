package session

import (
	"bytes"

	"github.com/pqwire/pqwire/internal/sqltext"
)

// History counts the events that can make remembered facts stale. It is read
// from command tags, so it covers every way of running a statement.
type History struct {
	// Definitions grows when a prepared statement may have been dropped, or may
	// now be analysed differently.
	Definitions uint64
	// Moves grows when a name that has no schema may have come to mean another
	// table, type or function.
	Moves uint64
	// Utilities grows with every command that is not a query or a data change,
	// those that start and end transactions included.
	Utilities uint64
	// BackslashEscapes is true while standard_conforming_strings is off.
	BackslashEscapes bool

	// The end of the transaction, or of a savepoint, may undo these.
	definedInTx, movedInTx bool
}

// Epoch changes whenever what is known about a statement may have gone stale.
func (h *History) Epoch() uint64 { return h.Definitions + h.Moves }

// NoteMove records that names may change their meaning, perhaps only until the
// transaction ends. It belongs to the receiver.
func (s *Session) NoteMove() {
	s.history.Moves++
	s.history.movedInTx = true
}

// History belongs to the receiver, and is valid until the exchange is released.
func (x *Exchange) History() *History { return &x.s.history }

func (x *Exchange) noteCommand(tag []byte) {
	h := &x.s.history
	verb, rest, _ := bytes.Cut(tag, []byte(" "))
	switch string(verb) {
	case "SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "COPY", "FETCH", "SHOW":
		return
	case "ALTER", "CREATE", "DROP", "DO", "IMPORT":
		h.Definitions++
		h.definedInTx = true
	case "DEALLOCATE", "DISCARD":
		h.Definitions++
	case "BEGIN", "START":
		// The ReadyForQuery that says so may be a whole result away.
		x.s.status.CompareAndSwap(StatusIdle, StatusInTx)
	case "PREPARE":
		if string(rest) == "TRANSACTION" {
			x.s.moveScopes(sqltext.TxCommand{Verb: sqltext.TxEnd})
		}
	case "COMMIT", "ROLLBACK":
		if h.definedInTx && string(verb) == "ROLLBACK" {
			h.Definitions++
		}
		if h.definedInTx || h.movedInTx { // SET LOCAL and ON COMMIT DROP end either way
			h.Moves++
		}
		x.noteTxCommand(sqltext.TxEnd)
	case "SAVEPOINT":
		x.noteTxCommand(sqltext.TxSavepoint)
	case "RELEASE":
		x.noteTxCommand(sqltext.TxRelease)
	}
	h.Utilities++
}

// Expect tells the exchange which transaction commands it is about to run, in
// order: a tag names neither the savepoint nor the kind of ROLLBACK. Without it
// every ROLLBACK is taken to end the whole transaction. It belongs to the receiver.
func (x *Exchange) Expect(commands []sqltext.TxCommand) { x.expected = commands }

func (x *Exchange) noteTxCommand(verb sqltext.TxVerb) {
	command := sqltext.TxCommand{Verb: verb}
	if len(x.expected) > 0 {
		if next := x.expected[0]; next.Verb == verb || next.Verb == sqltext.TxRollbackTo && verb == sqltext.TxEnd {
			command = next
		}
		x.expected = x.expected[1:]
	}
	x.s.moveScopes(command)
}

func (s *Session) noteStatus(status byte) {
	if h := &s.history; status == StatusIdle && (h.definedInTx || h.movedInTx) {
		h.Moves++ // a COMMIT that fails has no tag
		h.definedInTx, h.movedInTx = false, false
	}
	if s.Status() == status {
		return
	}
	s.status.Store(uint32(status))
	if status == StatusIdle {
		s.moveScopes(sqltext.TxCommand{Verb: sqltext.TxEnd})
	}
}
