package sqltext

// A TxVerb is what a statement does to a transaction and its savepoints.
type TxVerb int

// The transaction verbs.
const (
	TxEnd TxVerb = iota // COMMIT, ROLLBACK or PREPARE TRANSACTION
	TxSavepoint
	TxRelease
	TxRollbackTo
)

// A TxCommand is a statement that ends a transaction or works on a savepoint.
type TxCommand struct {
	Verb      TxVerb
	Savepoint string // empty if the name could not be read
}

// maxName is the length at which the server cuts a name off.
const maxName = 63

// readTxCommand looks ahead on its own copy of the lexer.
func (info *Info) readTxCommand(first token, l lexer) {
	var command TxCommand
	t := l.next()
	switch {
	case first.isAny("begin", "start"):
		info.ControlsTx = true
		return
	case first.is("savepoint"):
		command.Verb = TxSavepoint
	case first.is("release"):
		command.Verb = TxRelease
	case first.is("prepare") && t.is("transaction") && l.next().kind == literal:
	case first.isAny("commit", "end", "abort", "rollback"):
		if t.isAny("work", "transaction") {
			t = l.next()
		}
		if t.is("to") {
			command.Verb, t = TxRollbackTo, l.next()
		}
	default:
		return
	}
	if command.Verb != TxEnd {
		command.Savepoint = readSavepoint(t, l)
	}
	info.ControlsTx, info.TxCommands = true, append(info.TxCommands, command)
}

// readSavepoint returns the name that starts at t. It gives up on one that has
// Unicode escapes, or that the server would cut off.
func readSavepoint(t token, l lexer) string {
	after := l.next()
	// The word SAVEPOINT is optional, and may itself be the name.
	if t.is("savepoint") && (after.kind == word || after.kind == quotedName) {
		t, after = after, l.next()
	}
	if name := t.name(); len(name) <= maxName && after.text != "&" {
		return name
	}
	return ""
}
