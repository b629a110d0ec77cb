package query

import (
	"slices"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
)

const (
	maxPipeTexts = 256
	maxPipeNames = 32
)

// A pipeText is an SQL text in one pipeline.
//
// A pipeline cannot retry a statement that has gone stale, since later ones are
// already behind it. So a Parse serves only one era: a run of plannable
// statements in one sync group. There the transaction's locks keep it true, a
// pooler keeps the backend, and if the Parse fails its users are skipped.
type pipeText struct {
	// Fixed.
	sql  string
	info sqltext.Info
	st   *statement // its contents are the sender's
	sqltext.Effects

	// The sender's.
	era    uint64   // of its last Parse
	name   string   // that it was given then
	pinned []uint32 // and the types that were stated
	schema uint64   // the pipeSender.schema that st's types hold for

	runsEra uint64
	runs    int
	sure    *sureTypes

	// The receiver's: what the last description said.
	columns []protocol.Column
}

func (t *pipeText) mayMoveCharset() bool { return t.info.ChangesSettings && t.info.NamesEncoding }

func (p *Pipe) newText(st *statement) *pipeText {
	s := &p.send
	p.c.refresh(st, &s.history)
	t := &pipeText{sql: st.sql, info: st.info, st: st, schema: s.schema}
	t.Effects = sqltext.ReadEffects(st.sql, &st.info, s.history.BackslashEscapes)
	if s.redefined {
		p.c.forget(st)
	}
	return t
}

func (p *Pipe) textFor(sql string) *pipeText {
	s := &p.send
	if s.last != nil && s.last.sql == sql {
		return s.last
	}
	t := s.texts[sql]
	if t == nil {
		if s.texts == nil || len(s.texts) >= maxPipeTexts || s.textBytes > maxCacheBytes {
			s.texts, s.textBytes = map[string]*pipeText{}, 0
		}
		t = p.newText(p.c.lookup(sql, &s.history))
		s.texts[sql], s.textBytes = t, s.textBytes+len(sql)
	}
	s.last = t
	return t
}

// admit refuses what cannot work, before the server sees it.
func (p *Pipe) admit(t *pipeText, args int) error {
	switch {
	case t.info.CopyIn:
		return ErrCopyIn
	case t.info.CopyOut:
		return ErrCopyOut
	}
	return checkArgumentCount(&t.info, args)
}

// isParsed reports whether the server holds t in a form that suits these types.
func (p *Pipe) isParsed(t *pipeText, pinned []uint32) bool {
	s := &p.send
	if t.era != s.era+1 || t.name == "" && s.unnamed != t {
		return false
	}
	for i, oid := range pinned {
		if oid != 0 && (i >= len(t.pinned) || t.pinned[i] != oid) {
			return false
		}
	}
	return true
}

// parse appends the Parse for t. A text that takes turns with others gets a
// name, unless it returns rows: a function that ran in between could have
// changed their type, which only fails a statement that was parsed before.
func (p *Pipe) parse(t *pipeText, pinned []uint32) error {
	s := &p.send
	if err := p.sendSettings().CheckText(t.sql); err != nil {
		return err
	}
	repeats := t.era == s.era+1
	if !repeats {
		t.name = ""
	}
	if repeats && t.name == "" && s.unnamed != t && !t.MayReturnRows && s.namesUsed < maxPipeNames && p.mayNameUnasked() {
		if s.namesUsed == len(s.names) {
			s.names = append(s.names, p.c.names.next())
		}
		t.name = s.names[s.namesUsed]
		s.namesUsed++
	}
	if t.name == "" {
		s.unnamed = t
	} else {
		// A Close at the end of the last era would have been skipped after an error.
		_ = p.x.Release(protocol.KindStatement, t.name)
	}
	t.era, t.pinned = s.era+1, append(t.pinned[:0], pinned...)
	return p.x.Parse(&protocol.Parse{Name: t.name, SQL: t.sql, ParamOIDs: pinned})
}

func (p *Pipe) mayNameUnasked() bool {
	mode := p.c.session.Options().StatementMode
	return mode == session.ModeNamed || mode == session.ModeAuto && p.direct.Load()
}

// endEra makes every text be parsed again.
func (s *pipeSender) endEra() {
	s.era++
	s.namesUsed = 0
	if s.digitsTouched {
		s.digitsEra++
	}
}

// queued notes what a statement may do to those behind it.
func (s *pipeSender) queued(t *pipeText) {
	if t.info.ChangesSettings || t.info.NamesFloatDigits {
		s.digitsTouched = true
		s.encodingMoved = s.encodingMoved || t.mayMoveCharset()
	} else if t.info.Kind == sqltext.Plannable && !t.info.MovesNames {
		return
	}
	s.endEra()
	// A rollback can undo a definition, one from before the pipeline too.
	if t.MayRedefine || t.info.MovesNames || slices.ContainsFunc(t.info.TxCommands, func(c sqltext.TxCommand) bool {
		return c.Verb == sqltext.TxRollbackTo || c.Verb == sqltext.TxEnd && (s.redefined || s.joinedTx)
	}) {
		s.schema++
		s.redefined, s.groupRedefined = true, true
	}
}

func (p *Pipe) retireNames() {
	for _, name := range p.send.names {
		p.c.retire(name)
	}
	for stmt := range p.send.prepared {
		p.c.retire(stmt.name)
	}
}
