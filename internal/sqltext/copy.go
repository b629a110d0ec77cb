package sqltext

import "strings"

// A Copy is a COPY statement that names a table. Table, Columns and Head are
// pieces of the text, with their quotes.
type Copy struct {
	Table   string
	Name    string // the table's own name, as the server spells it
	Columns string // what stands between the parentheses, if there are any
	Head    string // the statement up to and including STDIN or STDOUT
	Plain   bool   // nothing follows Head

	// Delimiter and Null are those of the text format, defaults filled in.
	Delimiter, Null string
	// Layout is the first option that lays rows out in some other way, or whose
	// value could not be read.
	Layout string
}

// ReadCopy takes apart the first statement of sql, if that copies a table from
// or to the client.
func ReadCopy(sql string, backslashEscapes bool) (Copy, bool) {
	c := Copy{Delimiter: "\t", Null: `\N`}
	l := lexer{sql: sql, backslashEscapes: backslashEscapes}
	t := l.next()
	for t.text == ";" {
		t = l.next()
	}
	if !t.is("copy") {
		return Copy{}, false
	}
	if ahead := l; ahead.next().is("binary") {
		c.Layout, l = "binary", ahead
	}
	l.skipBlanks()
	start, afterDot := l.at, false
	for t = l.next(); t.text != "(" && (afterDot || !t.is("from") && !t.is("to")); t = l.next() {
		if t.kind == endOfText {
			return Copy{}, false
		}
		if t.kind == word || t.kind == quotedName {
			c.Name = t.name()
		}
		c.Table, afterDot = sql[start:l.at], t.text == "."
	}
	if t.text == "(" {
		start = l.at
		for t = l.next(); t.text != ")" && t.kind != endOfText; t = l.next() {
			c.Columns = sql[start:l.at]
		}
		l.next()
	}
	if t = l.next(); c.Name == "" || !t.is("stdin") && !t.is("stdout") {
		return Copy{}, false
	}
	c.Head = sql[:l.at]
	c.readOptions(&l)
	return c, true
}

// readOptions reads both syntaxes, the list in parentheses and the older words.
func (c *Copy) readOptions(l *lexer) {
	t := l.next()
	c.Plain = t.kind == endOfText || t.text == ";"
	for ; c.Layout == "" && t.kind != endOfText && t.text != ";" && !t.is("where"); t = l.next() {
		readable := true
		option := t.name()
		switch option {
		case "format":
			option, _ = l.optionValue()
			if readable = option == "text"; !readable {
				option = "format " + option
			}
		case "delimiter", "delimiters":
			c.Delimiter, readable = l.optionValue()
			readable = readable && len(c.Delimiter) == 1
		case "null":
			c.Null, readable = l.optionValue()
		case "binary", "csv", "header", "encoding":
			readable = false
		}
		if !readable {
			c.Layout = option
		}
	}
}

var plainEscapes = strings.NewReplacer(`\\`, `\`, `\t`, "\t")

// optionValue reads a name or a string, unless that has an unusual form.
func (l *lexer) optionValue() (value string, ok bool) {
	t := l.next()
	if t.is("as") {
		t = l.next()
	}
	if t.kind == word || t.kind == quotedName {
		return t.name(), l.peek(0) != '&'
	}
	prefix, rest, _ := strings.Cut(t.text, "'")
	value, closed := strings.CutSuffix(rest, "'")
	if t.kind != literal || !closed || strings.HasPrefix(prefix, "$") || strings.Contains(strings.ReplaceAll(value, "''", ""), "'") {
		return "", false
	}
	if prefix != "" || l.backslashEscapes {
		if strings.Contains(strings.NewReplacer(`\\`, "", `\t`, "").Replace(value), `\`) {
			return "", false
		}
		value = plainEscapes.Replace(value)
	}
	return strings.ReplaceAll(value, "''", "'"), true
}
