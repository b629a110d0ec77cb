package query

import (
	"cmp"
	"errors"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// ErrNeedsLookup is a statement that cannot join others in a write, because the
// server has to be asked about it first.
var ErrNeedsLookup = errors.New("a parameter's type has to be asked for")

// Messages are the extended-protocol messages of one request. Every Parse and Bind
// of a statement is built here.
type Messages struct {
	Statement, Portal string // empty for the unnamed ones

	Parse     bool
	SQL       string
	ParamOIDs []types.OID

	DescribeStatement bool

	Bind                        bool
	Params                      [][]byte
	ParamFormats, ResultFormats []types.Format

	DescribePortal bool

	Execute bool
	MaxRows uint32 // 0 for no limit

	Sync bool // for a caller that has no Queue
}

// AppendTo appends the messages that are switched on, or after an error none of them.
func (m *Messages) AppendTo(x *session.Exchange) error {
	var list [6]protocol.Message
	n := 0
	if m.Parse {
		list[n], n = &protocol.Parse{Name: m.Statement, SQL: m.SQL, ParamOIDs: m.ParamOIDs}, n+1
	}
	if m.DescribeStatement {
		list[n], n = &protocol.Describe{Kind: protocol.KindStatement, Name: m.Statement}, n+1
	}
	if m.Bind {
		list[n], n = &protocol.Bind{
			Portal: m.Portal, Statement: m.Statement,
			ParamFormats: m.ParamFormats, Params: m.Params, ResultFormats: m.ResultFormats,
		}, n+1
	}
	if m.DescribePortal {
		list[n], n = &protocol.Describe{Kind: protocol.KindPortal, Name: m.Portal}, n+1
	}
	if m.Execute {
		list[n], n = &protocol.Execute{Portal: m.Portal, MaxRows: m.MaxRows}, n+1
	}
	if m.Sync {
		list[n], n = &protocol.Sync{}, n+1
	}
	return x.AppendAll(list[:n]...)
}

// The methods that append a request and return an error have appended none if
// they do. The caller then closes the exchange, or calls Refuse.

// Run appends a run of st. args must hold no Valuer of the application's.
func (q *Queue) Run(st *stmt.Statement, args []any) error { return q.run(st, args, "") }

// run appends a run of st, or if a portal is named only binds st to that.
func (q *Queue) run(st *stmt.Statement, args []any, portal string) error {
	if err := q.startGroup(); err != nil {
		return err
	}
	st = q.c.cache.Typed(st, args)
	plan, err := q.plan(st, args, portal != "")
	if err != nil {
		return err
	}
	if plan.Verifies {
		if err := q.appendGuard(&plan); err != nil {
			return err
		}
	}
	m := Messages{
		Parse: plan.Parses, SQL: st.SQL, ParamOIDs: plan.Args.ParamOIDs,
		DescribeStatement: plan.DescribesStatement, DescribePortal: plan.Parses && !plan.DescribesStatement,
		Bind: true, Portal: portal, Params: plan.Args.Values, ParamFormats: plan.Args.Formats,
		Execute: portal == "",
	}
	if plan.Parse != nil {
		m.Statement = plan.Parse.Name
	}
	if plan.Formats != nil {
		m.ResultFormats = plan.Formats.Codes
	}
	if plan.Replaces {
		q.x.Append(&protocol.Close{Kind: protocol.KindStatement, Name: m.Statement})
	}
	// On such a server, the Execute behind a failed Parse or Bind would run an earlier statement again.
	if q.c.runsOnAfterError {
		q.x.Append(&protocol.Close{Kind: protocol.KindPortal})
		if m.Parse && m.Statement == "" {
			q.x.Append(&protocol.Close{Kind: protocol.KindStatement})
		}
	}
	err = m.AppendTo(q.x)
	if plan.Args.Reset(); err != nil {
		return err
	}
	q.stage(request{
		st: st, parse: plan.Parse, formats: plan.Formats, changes: plan.Changes,
		describes: plan.Parses, binds: true, executes: m.Execute, mayBeStale: plan.MayBeStale,
	})
	if q.awaited = nil; !plan.Parses && len(args) > 0 {
		q.awaited = plan.Parse
	}
	q.noteEffects(&st.Info, plan.Changes)
	return nil
}

// noteEffects records what a statement that has been appended may do to those behind it.
func (q *Queue) noteEffects(info *sqltext.Info, changes sqltext.Change) {
	g := &q.group
	q.noteWork(result.KindQuery)
	if info.ControlsTx {
		g.controlsTx, q.controlledTx = true, true
	}
	if info.Redefines || changes&sqltext.ChangesMeaning != 0 || q.redefined && len(info.TxCommands) > 0 {
		g.redefines, q.redefined, q.redefinedAt = true, true, q.queued
	}
	q.encodingChanged = q.encodingChanged || changes&sqltext.ChangesEncoding != 0
}

// place describes where the next request will be.
func (q *Queue) place(once bool) stmt.Place {
	c, answered := q.c, q.answered.Load()
	at := stmt.Place{
		Settings: c.state.Settings(), Direct: c.Direct(),
		StartsOver: q.canStartOver(),
		CanGuard:   c.guard == guardWorks && c.Status() == session.StatusInTx, Unguarded: c.options.DisableStaleGuard,
		Pipelined: q.owner != nil,
		Once:      once, Busy: answered < q.queued, Redefining: answered < q.redefinedAt,
	}
	// A change is reported only at the end of its group. Until then the server judges the bytes.
	if q.encodingChanged = q.encodingChanged && (at.Busy || q.group.works); q.encodingChanged {
		at.Settings = at.Settings.With("client_encoding", "changing")
	}
	return at
}

// startGroup appends what waits for the start of a sync group, where the server
// cannot be skipping: the statements to close, and a BEGIN that was held back.
func (q *Queue) startGroup() error {
	if q.x.InGroup() {
		return nil
	}
	if q.closing == 0 {
		q.closing = q.c.appendCloses(q.x)
	}
	// BEGIN needs no Sync of its own. Should it fail, the server skips the statement
	// behind it, which therefore cannot run outside the transaction.
	if tx := q.c.heldBegin(); tx != nil && q.unansweredBegin == nil {
		q.unansweredBegin, q.began = tx, tx
		return AppendCommand(q.x, tx.beginSQL)
	}
	return nil
}

// appendCloses appends a Close for each statement that waits for one, and counts them.
func (c *Conn) appendCloses(x *session.Exchange) int {
	names := c.cache.ToClose()
	for _, name := range names {
		x.Append(&protocol.Close{Kind: protocol.KindStatement, Name: name})
	}
	return len(names)
}

// Skipped reports whether the group is known to have failed. If so it stages a request
// that is not sent and has ErrAborted as its result.
func (q *Queue) Skipped(kind result.Kind) bool {
	if q.group.failed {
		q.stage(request{kind: kind, err: result.ErrAborted})
		q.noteWork(kind)
	}
	return q.group.failed
}

func (q *Queue) noteWork(kind result.Kind) {
	if kind == result.KindQuery {
		q.group.works, q.unfinished = true, true
	}
}

// Query appends st as a simple query, which is a sync group by itself. A held BEGIN
// must have been sent.
func (q *Queue) Query(st *stmt.Statement) error {
	if err := q.c.state.Settings().CheckText(st.SQL); err != nil {
		return err
	}
	if err := q.x.AppendAll(&protocol.Query{SQL: st.SQL}); err != nil {
		return err
	}
	q.c.cache.ScriptRuns()
	q.stage(request{st: st, changes: st.Changes(nil), simple: true})
	return nil
}

// Describe appends a question about st. For KindPrepare, an explicit statement
// also gets its name, if it may have one.
func (q *Queue) Describe(kind result.Kind, st *stmt.Statement) error {
	if err := q.startGroup(); err != nil {
		return err
	}
	at := q.place(false)
	if err := at.Settings.CheckText(st.SQL); err != nil {
		return err
	}
	m := Messages{Parse: true, SQL: st.SQL, ParamOIDs: st.ParamOIDs, DescribeStatement: true}
	parse := q.c.cache.PlanPrepare(st, &at)
	if parse != nil {
		m.Statement = parse.Name
	}
	if err := m.AppendTo(q.x); err != nil {
		return err
	}
	q.stage(request{kind: kind, st: st, parse: parse, describes: true})
	return nil
}

// CloseStmt appends the end of an explicit statement. The Close is sent once more
// with a later group, in case the server skips this one.
func (q *Queue) CloseStmt(st *stmt.Statement) {
	name := q.c.cache.Release(st)
	q.c.cache.UnnamedReplaced() // which is what is closed if st has no name
	q.x.Append(&protocol.Close{Kind: protocol.KindStatement, Name: name})
	q.stage(request{kind: result.KindCloseStmt})
}

// Refuse appends a request whose result is err, and fails its group as an error of
// the server's would.
func (q *Queue) Refuse(kind result.Kind, err error) {
	// The group may have failed already, perhaps at the question about this very statement.
	// If that question ended with a Sync, the group is opened again, so that no other
	// call takes the connection for being between groups.
	r := request{kind: kind, err: err, failsGroup: !q.group.failed || !q.x.InGroup()}
	if r.failsGroup {
		r.err = cmp.Or(q.startGroup(), err)
		q.x.FailGroup()
	}
	q.stage(r)
	q.group.failed = true
	q.noteWork(kind)
}

// Sync ends the sync group.
func (q *Queue) Sync() {
	q.x.Append(&protocol.Sync{})
	q.stage(request{kind: result.KindSync})
	if q.lastSync = q.queued; q.group.redefines { // the group may be rolled back
		q.redefinedAt = q.queued
	}
	q.group = openGroup{}
	q.c.cache.EndGroup()
}
