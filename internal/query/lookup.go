package query

import (
	"cmp"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/state"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// plan has the cache decide how to send a run, and asks the server what that takes.
func (q *Queue) plan(st *stmt.Statement, args []any, once bool) (stmt.Plan, error) {
	if q.owner != nil && q.c.cache.AwaitsDescription(st, args) {
		if err := q.awaitSynced(); err != nil {
			return stmt.Plan{}, err
		}
	}
	for {
		if err := q.refreshNamedTypes(st); err != nil {
			return stmt.Plan{}, err
		}
		at := q.place(once)
		plan, err := q.c.cache.Plan(st, args, &at)
		if q.c.noteWants(&at); err != nil || plan.Need == (stmt.Need{}) {
			return plan, err
		}
		if err := q.lookUp(st, plan.Need); err != nil {
			return plan, err
		}
	}
}

// NeedsLookup reports whether a run of st would have to ask the server first, or has
// the wrong number of arguments.
func (q *Queue) NeedsLookup(st *stmt.Statement, args []any) bool {
	at := q.place(false)
	need, err := q.c.cache.Needs(q.c.cache.Typed(st, args), args, &at)
	return need != stmt.Need{} || err != nil
}

// LookUp asks now what a run of st in the next sync group would have to ask. It
// also refuses a wrong number of arguments.
func (q *Queue) LookUp(st *stmt.Statement, args []any) error {
	for st = q.c.cache.Typed(st, args); ; {
		at := q.place(false)
		need, err := q.c.cache.Needs(st, args, &at)
		if need == (stmt.Need{}) {
			return err
		}
		if err := q.lookUp(st, need); err != nil {
			return err
		}
	}
}

// BaseType returns oid itself, or for a domain the type under it. It learns that one's
// shape too, as the caller may come to write a struct as it.
func (q *Queue) BaseType(oid types.OID) (base types.OID, err error) {
	if _, known := q.c.cache.BaseType(oid); !known {
		err = q.lookUp(nil, stmt.Need{BaseType: oid})
	}
	if base, _ = q.c.cache.BaseType(oid); err == nil {
		err = q.LearnShapes(base)
	}
	return base, err
}

// lookUp asks the server for a parameter's type, and waits for the answer.
//
// Some poolers drop Flush, so the question ends with a Sync wherever that cannot
// commit a part of the caller's group.
func (q *Queue) lookUp(st *stmt.Statement, need stmt.Need) error {
	if q.noLookups {
		return ErrNeedsLookup
	}
	if err := q.awaitSynced(); err != nil {
		return err
	}
	g, inTx := &q.group, q.c.Status() != session.StatusIdle
	maySync := !g.works || inTx && !g.controlsTx
	if !maySync && !inTx && !g.redefines {
		// The question may fail because the group's earlier statements have not run. It is
		// then asked again behind them.
		var err error
		if q.x.Ahead(func() { err = q.askAhead(st, need) }) && !q.c.Refused(q.x, err) {
			return err
		}
	}
	return q.askBehind(st, need, maySync)
}

// awaitSynced returns once every request up to the last Sync has been answered.
func (q *Queue) awaitSynced() error {
	if q.Load() <= q.Unsynced() {
		return nil
	}
	return q.owner.AwaitLoad(q.Unsynced())
}

// askAhead asks in a sync group that overtakes the caller's open one.
func (q *Queue) askAhead(st *stmt.Statement, need stmt.Need) error {
	if err := q.appendQuestion(st, need, true); err != nil {
		return err
	}
	if err := q.x.FlushInternal(); err != nil {
		return err
	}
	return q.receiveAnswer(st, need)
}

// askBehind asks behind all that is queued. A refusal fails the caller's group.
func (q *Queue) askBehind(st *stmt.Statement, need stmt.Need, sync bool) (err error) {
	if err := q.appendQuestion(st, need, sync); err != nil {
		return err
	}
	if q.answered.Load() == q.queued {
		if err = q.x.FlushInternal(); err == nil {
			q.flushed()
			err = q.receiveBegin()
		}
	} else if err = q.Flush(); err == nil {
		err = q.owner.AwaitLoad(0)
	}
	if err != nil && !q.c.Refused(q.x, err) {
		return err
	}
	// The receiver is idle now, so its side of the queue and of the exchange is free.
	if q.skipping {
		err = result.ErrAborted
	}
	if answer := q.receiveAnswer(st, need); err == nil || q.c.session.Err() != nil {
		err = answer
	}
	q.group.failed = err != nil
	return err
}

// appendQuestion has a statement described. No catalog is needed for a domain, as
// a RowDescription names the type under it.
func (q *Queue) appendQuestion(st *stmt.Statement, need stmt.Need, sync bool) error {
	m := Messages{Parse: true, DescribeStatement: true, Sync: sync}
	if need.Description {
		m.SQL, m.ParamOIDs = st.SQL, st.ParamOIDs
	} else if need.Shape != 0 {
		m.SQL, m.ParamOIDs = state.ShapeSQL, []types.OID{need.Shape}
	} else {
		m.SQL, m.ParamOIDs = "SELECT $1", []types.OID{need.BaseType}
	}
	q.c.cache.UnnamedReplaced()
	if err := q.place(false).Settings.CheckText(m.SQL); err != nil {
		return err
	}
	if err := m.AppendTo(q.x); err != nil {
		return err
	}
	if !sync {
		q.x.Append(&protocol.Flush{})
	}
	return nil
}

// receiveAnswer reads all that is owed, which is the reply to appendQuestion.
func (q *Queue) receiveAnswer(st *stmt.Statement, need stmt.Need) (first error) {
	c, x := q.c, q.x
	var d description
	for x.Owed() {
		typ, body, err := x.Receive()
		if err == nil {
			err = c.readDescription(x, &d, typ, body)
		}
		if err != nil && typ != protocol.TypeErrorResponse {
			return err
		}
		first = cmp.Or(first, err)
	}
	switch {
	case need.Shape != 0:
		return q.learnShape(need.Shape, &d, first)
	case need.Description && d.complete:
		st.Learn(d.params, d.columns, c.state.Generation())
		c.cache.LookedUp(st)
	case need.Description:
		if first == nil { // the server skipped the question
			return result.ErrAborted
		}
		return c.Annotate(first, st.SQL)
	case len(d.columns) == 1:
		c.cache.LearnBaseType(need.BaseType, d.columns[0].TypeOID)
	case d.complete, c.Refused(x, first) && c.Status() == session.StatusIdle && !x.InGroup():
		c.cache.LearnBaseType(need.BaseType, need.BaseType) // a server that will not say has no domains
		return nil
	case first == nil:
		return result.ErrAborted
	}
	return first
}
