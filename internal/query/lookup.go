package query

import (
	"cmp"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/internal/usertype"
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

// A question is what one look-up asks.
type question struct {
	stmt.Need
	st     *stmt.Statement // may be nil, unless Description is true
	shapes []types.OID     // the types that Shape stands for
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
	ask := question{Need: need, st: st, shapes: q.c.cache.StaleShapes(st, need.Shape)}
	g, inTx := &q.group, q.c.Status() != session.StatusIdle
	maySync := !g.works || inTx && !g.controlsTx
	if !maySync && !inTx && !g.redefines {
		// The question may fail because the group's earlier statements have not run. It is
		// then asked again behind them.
		var err error
		if q.x.Ahead(func() { err = q.askAhead(ask) }) && !q.c.Refused(q.x, err) {
			return err
		}
	}
	return q.askBehind(ask, maySync)
}

// awaitSynced returns once every request up to the last Sync has been answered.
func (q *Queue) awaitSynced() error {
	if q.Load() <= q.Unsynced() {
		return nil
	}
	return q.owner.AwaitLoad(q.Unsynced())
}

// askAhead asks in a sync group that overtakes the caller's open one.
func (q *Queue) askAhead(ask question) error {
	if err := q.appendQuestion(ask, true); err != nil {
		return err
	}
	if err := q.x.FlushInternal(); err != nil {
		return err
	}
	return q.receiveAnswer(ask)
}

// askBehind asks behind all that is queued. A refusal fails the caller's group.
func (q *Queue) askBehind(ask question, sync bool) (err error) {
	if err := q.appendQuestion(ask, sync); err != nil {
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
	if answer := q.receiveAnswer(ask); err == nil || q.c.session.Err() != nil {
		err = answer
	}
	q.group.failed = err != nil
	return err
}

// appendQuestion has a statement described. No catalog is needed for a domain, as
// a RowDescription names the type under it.
func (q *Queue) appendQuestion(ask question, sync bool) error {
	var err error
	describe := func(sql string, params ...types.OID) {
		if err == nil {
			err = (&Messages{Parse: true, SQL: sql, ParamOIDs: params, DescribeStatement: true}).AppendTo(q.x)
		}
	}
	q.c.cache.UnnamedReplaced()
	if ask.Description {
		err = q.place(false).Settings.CheckText(ask.st.SQL)
		describe(ask.st.SQL, ask.st.ParamOIDs...)
	} else if ask.BaseType != 0 {
		describe("SELECT $1", ask.BaseType)
	}
	for _, oid := range ask.shapes {
		describe(usertype.ShapeSQL, oid)
	}
	switch {
	case err != nil:
	case sync:
		q.x.Append(&protocol.Sync{})
	default:
		q.x.Append(&protocol.Flush{})
	}
	return err
}

// receiveAnswer reads all that is owed, which is the reply to appendQuestion.
func (q *Queue) receiveAnswer(ask question) (first error) {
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
		if first = cmp.Or(first, err); d.complete {
			c.takeDescription(&ask, &d)
			d = description{}
		}
	}
	switch {
	case !ask.Description && ask.BaseType == 0 && len(ask.shapes) == 0:
		return first
	case first == nil: // the server skipped the question
		return result.ErrAborted
	case ask.Description:
		return c.Annotate(first, ask.st.SQL)
	case !c.Refused(x, first) || c.Status() != session.StatusIdle || x.InGroup():
		return first
	case ask.BaseType != 0:
		c.cache.LearnBaseType(ask.BaseType, ask.BaseType) // a server that will not say has no domains
	default:
		c.setShape(ask.shapes[0], nil)
	}
	return nil
}

// takeDescription records the answer to the first part of a question, and removes that part.
func (c *Conn) takeDescription(ask *question, d *description) {
	switch {
	case ask.Description:
		ask.st.Learn(d.params, d.columns, c.state.Generation())
		c.cache.LookedUp(ask.st)
		ask.Description = false
	case ask.BaseType != 0:
		base := ask.BaseType
		if len(d.columns) == 1 {
			base = d.columns[0].TypeOID
		}
		c.cache.LearnBaseType(ask.BaseType, base)
		ask.BaseType = 0
	case len(ask.shapes) > 0:
		c.setShape(ask.shapes[0], d.columns)
		ask.shapes = ask.shapes[1:]
	}
}
