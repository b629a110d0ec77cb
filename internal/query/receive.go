package query

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// Next reads the oldest written request's result into r, as far as its columns or
// else its end. It reports false if there is no such request. Finish is then owed,
// unless no other result will be taken.
func (q *Queue) Next(r *result.Result) bool {
	req := q.take()
	if req == nil {
		return false
	}
	*r = result.Result{Span: r.Span, Kind: req.kind, Weight: req.weight()}
	r.Attach(q.c, q.x, req.st)
	if req.dropped {
		r.Err, r.Unanswered = req.err, true
		return true
	}
	err := q.receiveBegin()
	if err == nil {
		r.Stale, err = q.receiveGuard(req.st)
	}
	switch {
	case err != nil && (req.kind != result.KindSync || q.c.session.Err() != nil):
		r.Fail(err)
	case req.kind == result.KindSync:
		q.skipping = false
		r.Fail(cmp.Or(err, receiveReady(q.x)))
	case q.skipping:
		r.Err = result.ErrAborted
		q.x.DropSkipped()
	case req.failsGroup:
		r.Fail(q.receiveRefusal(req.err))
	case req.err != nil:
		r.Err = req.err
	case req.st != nil:
		q.receiveHead(req, r)
	case q.c.session.Err() != nil:
		_, _, err := q.x.Receive() // says how it was lost
		r.Fail(err)
	}
	return true
}

// Finish drops the rows of r that are left, and lets the queue move on.
func (q *Queue) Finish(r *result.Result) {
	if !r.Live() {
		return
	}
	if r.Skip(); r.Err != nil && r.Kind != result.KindSync && !r.Unanswered {
		q.skipping = true
	}
	q.answered.Add(r.Weight)
	r.Weight = 0
}

// receiveBegin reads the replies to a held BEGIN, if one went in front.
func (q *Queue) receiveBegin() error {
	tx := q.unansweredBegin
	if tx == nil {
		return nil
	}
	q.unansweredBegin = nil
	err := q.skipReplies(repliesToCommand)
	if err == nil {
		q.x.MarkRetrySafe()
	}
	return tx.began(err)
}

// receiveRefusal reads the error that Refuse provoked, and puts refusal in its place.
func (q *Queue) receiveRefusal(refusal error) error {
	for {
		switch typ, _, err := q.x.Receive(); typ {
		case 0:
			return err
		case protocol.TypeErrorResponse:
			return refusal
		case protocol.TypeParseComplete:
			return q.x.Malformed(errors.New("the server accepted a text that is not SQL"))
		}
	}
}

// receiveHead reads the replies that come before a statement's rows. The ledger has
// vouched for their order.
func (q *Queue) receiveHead(req *request, r *result.Result) {
	c, x, st := q.c, q.x, req.st
	generation := c.state.Generation() // the statement's own changes come after its Parse
	if req.executes || req.simple {
		r.Settings = c.Starting(req.changes, st.Info.TxCommands)
	}
	if req.simple {
		r.FirstSet()
		return
	}
	d := description{complete: !req.describes}
	for bound := !req.binds; !bound || !d.complete; {
		typ, body, err := x.Receive()
		if err == nil {
			bound = bound || typ == protocol.TypeBindComplete
			if err = c.readDescription(x, &d, typ, body); d.complete && (typ == protocol.TypeRowDescription || typ == protocol.TypeNoData) {
				learnt := st.Learn(d.params, d.columns, generation)
				if r.Columns = learnt.Columns; req.parse != nil {
					req.parse.Described(learnt)
				}
				if req.kind != result.KindQuery {
					r.Params = learnt.Params
				}
			}
		}
		if err != nil {
			if r.Stale = req.mayBeStale && !bound && typ == protocol.TypeErrorResponse && mayMeanStale(err); r.Stale {
				st.MarkStale()
			}
			r.Columns = nil
			r.Fail(err)
			return
		}
	}
	st.Confirm(c.state.Utilities())
	switch {
	case req.formats != nil && req.describes:
		// The types may have changed since the formats were chosen, but not their number.
		r.Columns = slices.Clone(r.Columns)
		for i := range min(len(r.Columns), len(req.formats.Formats)) {
			r.Columns[i].Format = req.formats.Formats[i]
		}
	case req.formats != nil:
		r.Columns = req.formats.Columns
	case !req.describes && req.parse.Description() != nil:
		r.Columns = req.parse.Description().Columns
	}
	if req.executes {
		r.ExpectRows()
	}
}

// Starting says that the next replies answer a request with these effects, and
// returns the settings to read its rows under.
func (c *Conn) Starting(changes sqltext.Change, commands []sqltext.TxCommand) *types.Settings {
	if changes&sqltext.ChangesSetting != 0 {
		c.target.stale.Store(true)
	}
	return c.state.Starting(changes, commands)
}

// mayMeanStale reports whether the server's error can come from what was remembered:
// a missing name, a changed result type, or a parameter type that is wrong or dropped.
func mayMeanStale(err error) bool {
	e := session.ServerError(err)
	return e != nil && len(e.Code) == 5 && slices.Contains([]string{"08", "0A", "22", "26", "42", "XX"}, e.Code[:2])
}

// A description is the reply to a Describe. Its slices are the connection's scratch.
type description struct {
	params   []types.OID
	columns  []protocol.Column
	complete bool
}

// readDescription enters a reply in d, if it is a part of a description.
func (c *Conn) readDescription(x *session.Exchange, d *description, typ byte, body []byte) (err error) {
	switch typ {
	case protocol.TypeParameterDescription:
		if err = c.params.Decode(body); c.params.OIDs == nil {
			c.params.OIDs = []types.OID{}
		}
		d.params = c.params.OIDs
	case protocol.TypeRowDescription:
		d.columns, err = result.DecodeColumns(&c.columns, body)
		d.complete = err == nil
	case protocol.TypeNoData:
		d.complete = true
	}
	if err != nil {
		return x.Malformed(err)
	}
	return nil
}

// Annotate gives a server's error the SQL that it is about.
func (c *Conn) Annotate(err error, sql string) error {
	if err == nil {
		return nil
	}
	// An error that ended the session is shared by all later calls.
	if e := session.ServerError(err); e != nil && e.SQL == "" && c.session.Err() == nil && !session.SafeToRetry(err) {
		e.SQL = sql
		if e.Code == codeReadOnly {
			c.target.stale.Store(true)
		}
	}
	return err
}
