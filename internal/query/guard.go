package query

import (
	"fmt"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/protocol"
)

// A named statement fails if another session has changed its result type. A lone
// one outside a transaction is then simply sent again. Elsewhere that failure would
// take the caller's other work with it, so the statement is verified first, in the
// same write: a Describe makes the server analyse it again, and take the locks that
// keep it true. Inside a transaction that happens under a savepoint. The savepoint is
// released before anything runs, so it never gets a transaction id.

const (
	setGuard     = "SAVEPOINT pqwire_guard"
	releaseGuard = "RELEASE pqwire_guard"
	undoGuard    = "ROLLBACK TO pqwire_guard; " + releaseGuard

	repliesToCommand = 3 // ParseComplete, BindComplete and CommandComplete
)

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
	err := c.internalQuery(x, "BEGIN; "+setGuard+"; "+releaseGuard+"; ROLLBACK", nil)
	switch {
	case err == nil:
		c.guard = guardWorks
	case c.Refused(x, err):
		c.guard, err = guardRefused, nil
	}
	if c.Status() != session.StatusIdle && c.internalQuery(x, "ROLLBACK", nil) != nil {
		_ = c.session.Break(fmt.Errorf("a transaction of the driver's own could not be ended: %w", x.Err()))
	}
	return session.NotRun(err)
}

// A verification is the checks in front of a sync group's first request.
type verification struct {
	checks  []check // until their replies have been read
	guarded bool    // they are between a SAVEPOINT and its RELEASE

	failed      *stmt.Statement // whose check failed
	inSavepoint bool            // so the savepoint is still there
}

type check struct {
	st      *stmt.Statement
	replies int
}

// canStartOver reports whether an error now would undo nothing of the caller's.
func (q *Queue) canStartOver() bool {
	return !q.ran && (q.began != nil || q.c.Status() == session.StatusIdle)
}

// Verify appends checks of the named statements that the following runs can then use.
// next returns each run in turn, and nil after the last. Nothing may have been run yet.
func (q *Queue) Verify(next func() (*stmt.Statement, []any)) error {
	if err := q.startGroup(); err != nil {
		return err
	}
	q.usesNames = true
	at := q.place(false)
	first := at.StartsOver
	for st, args := next(); st != nil; st, args = next() {
		parse, encoded := q.c.cache.Verify(st, args, &at, first)
		if first = false; parse != nil {
			if err := q.appendCheck(st, parse, encoded); err != nil {
				return err
			}
		}
	}
	q.c.noteWants(&at)
	return q.endChecks()
}

// appendCheck has a statement described. One that returns no rows is bound to args
// instead, since describing it would check nothing.
func (q *Queue) appendCheck(st *stmt.Statement, parse *stmt.Parse, args *stmt.Arguments) error {
	v := &q.verification
	if len(v.checks) == 0 && !q.canStartOver() {
		if err := appendCommand(q.x, setGuard); err != nil {
			return err
		}
		v.guarded = true
	}
	m, replies := Messages{Statement: parse.Name, DescribeStatement: true}, 2
	if args != nil {
		m, replies = Messages{Statement: parse.Name, Bind: true, Params: args.Values, ParamFormats: args.Formats}, 1
	}
	v.checks = append(v.checks, check{st, replies})
	return m.AppendTo(q.x)
}

func (q *Queue) endChecks() error {
	if !q.verification.guarded {
		return nil
	}
	return appendCommand(q.x, releaseGuard)
}

// appendCommand appends a transaction command that goes in front of the caller's statements.
func appendCommand(x *session.Exchange, sql string) error {
	return (&Messages{Parse: true, SQL: sql, Bind: true, Execute: true}).AppendTo(x)
}

// receiveChecks reads the replies to the checks, if there were any. stale says that
// err may only come from what was remembered, which is now forgotten.
func (q *Queue) receiveChecks() (stale bool, err error) {
	v := &q.verification
	checks, guarded := v.checks, v.guarded
	if len(checks) == 0 {
		return false, nil
	}
	v.checks, v.guarded = checks[:0], false
	if guarded {
		q.c.state.Ignore(2)
		if err := q.skipReplies(repliesToCommand); err != nil {
			return false, err
		}
	}
	for _, check := range checks {
		if err := q.skipReplies(check.replies); err != nil {
			v.failed, v.inSavepoint = check.st, guarded
			if stale = mayMeanStale(err) && q.c.session.Err() == nil; stale {
				for _, check := range checks { // the same change may have hit the others
					check.st.MarkStale()
				}
			}
			return stale, q.c.Annotate(err, check.st.SQL)
		}
	}
	if guarded {
		err = q.skipReplies(repliesToCommand)
	}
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
		case typ == protocol.TypeDataRow, copyError(typ) != nil:
			return q.x.Malformed(fmt.Errorf("message %q came in the reply to a transaction command", typ))
		case typ != protocol.TypeCloseComplete:
			count--
		}
	}
	return nil
}

// FailedCheck returns the statement whose check failed, if one did.
func (q *Queue) FailedCheck() *stmt.Statement { return q.verification.failed }

// StartOver follows a sync group whose first result was Stale, once all its results
// are in. It undoes what that did to a transaction, and reports whether the group
// can be sent again. The queue must then be opened again.
func (q *Queue) StartOver() (bool, error) {
	c := q.c
	var err error
	switch status := c.session.Status(); {
	case status == session.StatusIdle:
	case status != session.StatusFailed:
		return false, nil
	case q.verification.inSavepoint:
		c.state.Ignore(2)
		err = c.internalQuery(q.x, undoGuard, nil)
	case q.began != nil: // nothing else has run in the transaction, so it is begun again
		q.began.held.Store(true)
		if err = c.internalQuery(q.x, "ROLLBACK", nil); c.session.Status() != session.StatusIdle {
			q.began.held.Store(false)
		}
	default:
		return false, nil
	}
	if err == nil {
		err = q.x.Err()
	}
	return err == nil, session.NotRun(err)
}
