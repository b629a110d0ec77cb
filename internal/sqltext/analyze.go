// Package sqltext reads just enough of SQL text to choose how to send it. It
// never changes the text, and leaves syntax errors to the server.
package sqltext

import (
	"math"
	"strconv"
	"strings"
)

// A Kind classifies a text by its first statement.
type Kind int

// The kinds of text.
const (
	// Foreign is empty, or no SQL command: one for a walsender or a pooler's console.
	Foreign Kind = iota
	// Plannable is a query or a data change, the only kinds that gain from being prepared.
	Plannable
	// Setting is SET, SHOW or RESET, whose effect ends with the session.
	Setting
	// Call is CALL or EXPLAIN, which take parameters though they are not Plannable.
	Call
	// Utility is any other SQL command.
	Utility
)

// A TxVerb is what a statement does to the transaction's scopes.
type TxVerb int

// The transaction verbs.
const (
	TxEnd TxVerb = iota // COMMIT or ROLLBACK
	TxSavepoint
	TxRelease
	TxRollbackTo
)

// A TxCommand is a statement that ends a transaction or works on a savepoint.
type TxCommand struct {
	Verb      TxVerb
	Savepoint string
}

// Info is what Analyze finds.
type Info struct {
	Kind       Kind
	Statements int // not counting empty ones; a BEGIN ATOMIC body counts as several
	Params     int // the highest $n

	CopyIn, CopyOut bool // some statement is a COPY from or to the client

	// ChangesSettings is true if the text may change settings before it returns rows.
	ChangesSettings bool
	// RevertsSettings is true if a statement follows one that may restore earlier
	// settings: RESET, DISCARD, or the end of a transaction or savepoint.
	RevertsSettings bool
	// MovesNames is true if the text may change which table a name means, with no
	// command tag to show it: by search_path, the role, or SELECT INTO and its like.
	MovesNames bool
	// NamesFloatDigits is true if the text mentions extra_float_digits.
	NamesFloatDigits bool
	// NamesEncoding is true if the text mentions client_encoding, or is SET NAMES.
	NamesEncoding bool
	// UsesSession is true if the text visibly sets or reads state that outlasts its
	// transaction, other than a setting: an advisory lock, a temporary table, currval.
	UsesSession bool
	// ReadsClock is true if a literal such as 'now' would be frozen by preparing.
	ReadsClock bool

	TxCommands []TxCommand
}

// Analyze reads sql. backslashEscapes says that standard_conforming_strings is off.
func Analyze(sql string, backslashEscapes bool) Info {
	var info Info
	l := lexer{sql: sql, backslashEscapes: backslashEscapes}
	for reverted := false; ; {
		first := l.next()
		if first.kind == endOfText {
			return info
		}
		if first.text == ";" {
			continue
		}
		kind := kindOf(first)
		if info.Statements++; info.Statements == 1 {
			info.Kind = kind
		}
		if kind == Setting && !first.is("show") || first.is("discard") {
			info.ChangesSettings = true
		}
		if kind == Utility {
			info.readTxCommand(first, l)
		}
		if kind == Setting && !first.is("show") {
			info.MovesNames = info.MovesNames || setsNameLookup(l)
		}
		info.RevertsSettings = reverted
		reverted = reverted || first.is("reset") || first.is("discard") || len(info.TxCommands) > 0
		info.readStatement(first, &l)
	}
}

var kinds = func() map[string]Kind {
	m := map[string]Kind{}
	for kind, keywords := range map[Kind]string{
		Plannable: "select insert update delete merge with values table",
		Setting:   "set show reset",
		Call:      "call explain",
		Utility: `abort alter analyse analyze begin checkpoint close cluster comment commit copy create deallocate
			declare discard do drop end execute fetch grant import listen load lock move notify prepare reassign
			refresh reindex release revoke rollback savepoint security start truncate unlisten vacuum`,
	} {
		for _, keyword := range strings.Fields(keywords) {
			m[keyword] = kind
		}
	}
	return m
}()

func kindOf(first token) Kind {
	var lower [16]byte
	if first.text == "(" {
		return Plannable
	}
	if first.kind != word || len(first.text) > len(lower) {
		return Foreign
	}
	for i := range len(first.text) {
		lower[i] = first.text[i] | 0x20
	}
	return kinds[string(lower[:len(first.text)])]
}

// readStatement consumes the rest of the statement that starts with first.
func (info *Info) readStatement(first token, l *lexer) {
	isCopy, updates, depth := first.is("copy"), false, 0
	for before, t := (token{}), first; t.kind != endOfText; before, t = t, l.next() {
		switch t.kind {
		case symbol:
			switch t.text[0] {
			case '(':
				depth++
			case ')':
				depth--
			case ';':
				if depth <= 0 {
					return
				}
			}
		case placeholder:
			n, err := strconv.Atoi(t.text[1:])
			if err != nil {
				n = math.MaxInt32
			}
			info.Params = max(info.Params, n)
		case literal:
			info.readQuoted(t.text)
		case quotedName:
			info.readQuoted(t.text)
			info.readName(token{word, strings.Trim(t.text, `"`)}, updates, *l)
		case word:
			info.readName(t, updates, *l)
			updates = t.is("update") || updates && !t.is("set")
			if t.is("into") && !before.is("insert") && !before.is("merge") || t.is("as") && first.is("create") {
				info.MovesNames = true // the new table is announced as "SELECT n"
			}
			info.NamesFloatDigits = info.NamesFloatDigits || t.is(floatDigits)
			info.NamesEncoding = info.NamesEncoding || t.is(clientEncoding) || t.is("names") && first.is("set")
			info.UsesSession = info.UsesSession ||
				(t.is("temp") || t.is("temporary")) && (before.is("into") || before.is("local") || before.is("global"))
			// The grammar takes either word for either direction.
			if isCopy && depth == 0 && (t.is("stdin") || t.is("stdout")) {
				info.CopyIn = info.CopyIn || before.is("from")
				info.CopyOut = info.CopyOut || before.is("to")
			}
		}
	}
}

// steersNameLookup reports whether a setting, or a word of SET's or RESET's grammar
// that stands for one, decides what names mean. The role does through "$user".
func steersNameLookup(setting string) bool {
	switch strings.ToLower(setting) {
	case "search_path", "schema", "role", "session_authorization", "authorization", "all":
		return true
	}
	return false
}

// setsNameLookup looks ahead from a SET or RESET.
func setsNameLookup(l lexer) bool {
	t := l.next()
	for t.is("session") || t.is("local") {
		t = l.next()
	}
	return steersNameLookup(t.name())
}

// configuresNameLookup looks ahead from set_config. A name that is not a plain
// literal may be any.
func configuresNameLookup(l lexer) bool {
	_, name, comma := l.next(), l.next(), l.next()
	return name.kind != literal || name.text[0] != '\'' || comma.text != "," || steersNameLookup(strings.Trim(name.text, "'"))
}

// readName looks for the functions, views and schemas that reach into the session.
// updates says that t lies between an UPDATE and its SET, and l is what follows t.
func (info *Info) readName(t token, updates bool, l lexer) {
	switch {
	case t.is("set_config"):
		info.ChangesSettings, info.MovesNames = true, info.MovesNames || configuresNameLookup(l)
	case t.is("pg_settings") && updates: // a rule turns this into set_config
		info.ChangesSettings, info.MovesNames = true, true
	case t.is("currval"), t.is("lastval"), t.is("setseed"):
		info.UsesSession = true
	case len(t.text) > 3 && strings.EqualFold(t.text[:3], "pg_"):
		name := t.name()
		info.UsesSession = info.UsesSession || name == "pg_temp" || strings.HasPrefix(name, "pg_temp_") ||
			strings.Contains(name, "_advisory_") && !strings.Contains(name, "_xact_")
	}
}

const floatDigits, clientEncoding = "extra_float_digits", "client_encoding"

func (info *Info) readQuoted(text string) {
	info.NamesFloatDigits = info.NamesFloatDigits || containsWord(text, floatDigits)
	info.NamesEncoding = info.NamesEncoding || containsWord(text, clientEncoding)
	if len(text) <= 64 { // a date, a time and a zone, at most
		for _, moment := range [...]string{"now", "today", "tomorrow", "yesterday"} {
			info.ReadsClock = info.ReadsClock || containsWord(text, moment)
		}
	}
}

// containsWord looks for a lower-case word in any case.
func containsWord(text, word string) bool {
	for i := 1; i+len(word) < len(text); i++ {
		if text[i]|0x20 == word[0] && !isLetter(text[i-1]) && !isLetter(text[i+len(word)]) &&
			strings.EqualFold(text[i:i+len(word)], word) {
			return true
		}
	}
	return false
}

// readTxCommand looks ahead on its own copy of the lexer.
func (info *Info) readTxCommand(first token, l lexer) {
	var command TxCommand
	t := l.next()
	switch {
	case first.is("savepoint"):
		command.Verb = TxSavepoint
	case first.is("release"):
		command.Verb = TxRelease
	case first.is("commit"), first.is("end"), first.is("abort"), first.is("rollback"):
		if t.is("work") || t.is("transaction") {
			t = l.next()
		}
		if t.is("to") {
			command.Verb, t = TxRollbackTo, l.next()
		}
	default:
		return
	}
	if command.Verb != TxEnd {
		// The word SAVEPOINT is optional, and may itself be the name.
		if after := l.next(); t.is("savepoint") && (after.kind == word || after.kind == quotedName) {
			t = after
		}
		command.Savepoint = t.name()
	}
	info.TxCommands = append(info.TxCommands, command)
}
