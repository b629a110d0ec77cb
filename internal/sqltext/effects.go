package sqltext

// Effects is what a pipeline has to know of a statement before it has run.
type Effects struct {
	ControlsTx    bool // it starts or ends a transaction, or works on a savepoint
	MayReturnRows bool // of a kind that can hold floats
	MayRedefine   bool // it may change how other statements are analysed
}

// ReadEffects reads the first statement of sql, which Analyze made info of.
func ReadEffects(sql string, info *Info, backslashEscapes bool) Effects {
	e := Effects{ControlsTx: len(info.TxCommands) > 0}
	l := lexer{sql: sql, backslashEscapes: backslashEscapes}
	first := l.next()
	for first.text == ";" {
		first = l.next()
	}
	switch {
	case first.is("insert"), first.is("update"), first.is("delete"), first.is("merge"):
		for t := first; t.kind != endOfText && !e.MayReturnRows; t = l.next() {
			e.MayReturnRows = t.is("returning")
		}
	case first.is("begin"), first.is("start"):
		e.ControlsTx = true
	case first.is("prepare"):
		e.ControlsTx = l.next().is("transaction")
	case first.is("fetch"), first.is("execute"):
		e.MayReturnRows = true
	default:
		e.MayReturnRows = info.Kind == Plannable || info.Kind == Call
		e.MayRedefine = !e.ControlsTx && (info.Kind == Utility || info.Kind == Call)
	}
	return e
}
