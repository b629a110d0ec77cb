package sqltext

import (
	"cmp"
	"strings"
)

// A Copy is a COPY statement that names a table. Table, Columns and Head are
// pieces of the text, with their quotes.
type Copy struct {
	Table   string
	Name    string // the table's own name, as the server spells it
	Columns string // what stands between the parentheses, if there are any
	Head    string // the statement up to and including STDIN or STDOUT
	Plain   bool   // nothing follows Head

	// The marks of the text format or of CSV, defaults filled in.
	CSV                      bool
	Delimiter, Quote, Escape byte
	Null                     string
	// Layout is the first option that lays rows out in some other way, or whose
	// value could not be read.
	Layout string
}

// ReadCopy takes apart the first statement of sql, if that copies a table from
// or to the client.
func ReadCopy(sql string, backslashEscapes bool) (Copy, bool) {
	var c Copy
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
	hasNull := false
	for depth := 0; c.Layout == "" && t.kind != endOfText && t.text != ";" && !t.is("where"); t = l.next() {
		switch {
		case t.text == "(":
			depth++
		case t.text == ")":
			depth--
		case depth <= 1: // deeper are the names of columns
			c.Layout = c.readOption(t.name(), l, &hasNull)
		}
	}
	delimiter, null := byte('\t'), `\N`
	if c.CSV {
		delimiter, null = ',', ""
		c.Quote = cmp.Or(c.Quote, '"')
		c.Escape = cmp.Or(c.Escape, c.Quote)
	}
	if c.Delimiter = cmp.Or(c.Delimiter, delimiter); !hasNull {
		c.Null = null
	}
}

// readOption returns what belongs in Layout, if anything does.
func (c *Copy) readOption(option string, l *lexer, hasNull *bool) (layout string) {
	readable := true
	switch option {
	case "format":
		format, _ := l.optionValue()
		c.CSV = format == "csv"
		option, readable = "format "+format, c.CSV || format == "text"
	case "csv":
		c.CSV = true
	case "delimiter", "delimiters":
		c.Delimiter, readable = l.optionByte()
	case "quote":
		c.Quote, readable = l.optionByte()
	case "escape":
		c.Escape, readable = l.optionByte()
	case "null":
		c.Null, readable = l.optionValue()
		*hasNull = true
	case "force":
		l.skipForcedColumns()
	case "binary", "header", "encoding":
		readable = false
	}
	if readable {
		return ""
	}
	return option
}

// skipForcedColumns passes the rest of FORCE [NOT] NULL a, b.
func (l *lexer) skipForcedColumns() {
	if l.next().is("not") {
		l.next()
	}
	for {
		l.next()
		if l.skipBlanks(); l.peek(0) != ',' {
			return
		}
		l.next()
	}
}

func (l *lexer) optionByte() (byte, bool) {
	value, ok := l.optionValue()
	if !ok || len(value) != 1 {
		return 0, false
	}
	return value[0], true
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
