package query

import (
	"cmp"
	"fmt"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/protocol"
)

// A named statement fails if another session has changed its types. Outside a
// transaction it is then simply sent again. Inside one that failure would take the
// caller's other work with it, so the statement is verified first, in the same write
// and under a savepoint: the server analyses it again, and takes the locks that keep it
// true. The savepoint is released before anything runs, so it gets no transaction id.

const (
	guardSavepoint Savepoint = "pqwire_guard"

	repliesToCommand = 3 // ParseComplete, BindComplete and CommandComplete
)

var setGuard, releaseGuard = guardSavepoint.SetSQL(), guardSavepoint.ReleaseSQL()

// A guardSupport says whether the server has savepoints.
type guardSupport int

const (
	guardUntried guardSupport = iota
	guardWanted               // untried, and a statement would have gained from it
	guardWorks
	guardRefused
)

// tryGuard finds out whether the server has savepoints, if that is wanted. It does
// so outside the caller's transactions, where a refusal does no harm.
func (c *Conn) tryGuard(x *session.Exchange) error {
	if c.guard != guardWanted || c.Status() != session.StatusIdle || !c.Direct() && c.options.StatementMode != stmt.Named {
		return nil
	}
	err := c.InternalQuery(x, "BEGIN; "+setGuard+"; "+releaseGuard+"; ROLLBACK", nil)
	switch {
	case err == nil:
		c.guard = guardWorks
	case c.Refused(x, err):
		c.guard, err = guardRefused, nil
	}
	if c.Status() != session.StatusIdle && c.InternalQuery(x, "ROLLBACK", nil) != nil {
		_ = c.session.Break(fmt.Errorf("a transaction of the driver's own could not be ended: %w", x.Err()))
	}
	return session.NotRun(err)
}

// canStartOver reports whether a lone statement's error now would undo nothing of the caller's.
func (q *Queue) canStartOver() bool {
	return q.began != nil || q.c.Status() == session.StatusIdle
}

// appendGuard appends the verification of a run. A Describe checks the statement, but
// only a Bind checks that the arguments still suit its parameters, at the price of
// planning twice.
func (q *Queue) appendGuard(plan *stmt.Plan) error {
	check := Messages{Statement: plan.Parse.Name, DescribeStatement: true}
	if q.guardReplies = 2; plan.Args.ServerParses {
		check = Messages{Statement: plan.Parse.Name, Bind: true, Params: plan.Args.Values, ParamFormats: plan.Args.Formats}
		q.guardReplies = 1
	}
	return cmp.Or(AppendCommand(q.x, setGuard), check.AppendTo(q.x), AppendCommand(q.x, releaseGuard))
}

// AppendCommand appends a transaction command that goes in front of the caller's statements.
func AppendCommand(x *session.Exchange, sql string) error {
	return (&Messages{Parse: true, SQL: sql, Bind: true, Execute: true}).AppendTo(x)
}

// receiveGuard reads the replies to the verification of st, if there was one. stale says
// that err may only come from what was remembered, which is now forgotten.
func (q *Queue) receiveGuard(st *stmt.Statement) (stale bool, err error) {
	replies := q.guardReplies
	if replies == 0 {
		return false, nil
	}
	q.guardReplies = 0
	q.c.state.Ignore(2)
	if err := q.skipReplies(repliesToCommand); err != nil {
		return false, err
	}
	if err := q.skipReplies(replies); err != nil {
		if q.inGuard = mayMeanStale(err) && q.c.session.Err() == nil; q.inGuard {
			st.MarkStale()
		}
		return q.inGuard, err
	}
	err = q.skipReplies(repliesToCommand)
	q.x.MarkRetrySafe()
	return false, err
}

// skipReplies reads replies whose order the ledger vouches for, not counting those to a Close.
func (q *Queue) skipReplies(count int) error {
	for count > 0 {
		typ, _, err := q.x.Receive()
		switch {
		case err != nil:
			return err
		case typ == protocol.TypeDataRow, result.CopyError(typ) != nil:
			return q.x.Malformed(fmt.Errorf("message %q came in the reply to a transaction command", typ))
		case typ != protocol.TypeCloseComplete:
			count--
		}
	}
	return nil
}

// startOver follows a lone statement whose result was Stale, once all its results
// are in. It undoes what that did to a transaction, and reports whether the group
// can be sent again. The queue must then be opened again.
func (q *Queue) startOver() (bool, error) {
	c := q.c
	var err error
	switch status := c.session.Status(); {
	case status == session.StatusIdle:
	case status != session.StatusFailed:
		return false, nil
	case q.inGuard:
		c.state.Ignore(2)
		err = c.InternalQuery(q.x, guardSavepoint.UndoSQL(), nil)
		c.state.Ignore(0) // in case it was never sent
	case q.began != nil: // nothing else has run in the transaction, so it is begun again
		q.began.held.Store(true)
		if err = c.InternalQuery(q.x, "ROLLBACK", nil); c.session.Status() != session.StatusIdle {
			q.began.held.Store(false)
		}
		q.began.endsBefore.Store(c.state.TxEnds())
	default:
		return false, nil
	}
	if c.Status() == session.StatusFailed { // as after any statement that is interrupted
		return false, session.MayHaveRun(err)
	}
	if err == nil {
		err = q.x.Err()
	}
	return err == nil, session.NotRun(err)
}
