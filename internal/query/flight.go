package query

import (
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
)

// A method is how a flight sends its statement.
type method int

const (
	oneShot method = iota // Parse, Bind, Describe, Execute of the unnamed statement
	naming                // Parse under a new name, Describe, Bind, Execute
	named                 // Bind, Execute
)

// A flight is one write of extended messages: a prelude of the driver's own
// requests, which saves them a round trip, and then the caller's statement.
type flight struct {
	c  *Conn
	x  *session.Exchange
	st *statement

	closes                int
	begin                 *Tx
	askBackend, askDigits bool

	how       method
	describes bool              // the statement, rather than the portal
	columns   []protocol.Column // that a named statement was bound for

	sent      bool
	bound     bool // the statement may have started
	trusting  bool // it relied on something remembered
	asideLost bool // one of the prelude's questions was refused
}

func (f *flight) run(r *result, args []any, wantRows bool) error {
	remembered := f.st.hasParams
	err := f.c.encode(f.x, f.st, args)
	f.trusting = remembered && f.c.args.typed
	if err != nil {
		return err
	}
	f.appendPrelude(wantRows)
	if err := f.appendStatement(); err != nil {
		return err
	}
	return f.receive(r, f.send())
}

// receive reads up to the statement's first row, unless sending failed with err.
func (f *flight) receive(r *result, err error) error {
	r.settings = f.c.Sending(&f.st.info)
	if err == nil {
		err = f.receiveHeader()
	}
	if err != nil {
		if f.how == naming && !f.bound {
			f.c.forget(f.st)
		}
		return err
	}
	if r.columns = f.st.columns; f.how == named {
		r.columns = f.columns
	}
	r.inSet = true
	return r.peek()
}

// choose applies the statement mode.
func (c *Conn) choose(x *session.Exchange, st *statement) method {
	if st.name == "" {
		if c.mayName(st) {
			return naming
		}
		return oneShot
	}
	if !st.hasColumns { // it is being named further ahead in the same write
		return oneShot
	}
	// A named statement fails if its result type has changed, and in a
	// transaction that cannot be retried. Once it has run there, though, its
	// locks keep other sessions from changing it.
	if st.columns != nil && c.Status() != session.StatusIdle &&
		(!st.explicit || c.heldBegin() != nil || st.checked != x.History().Utilities+1) {
		return oneShot
	}
	return named
}

func (c *Conn) mayName(st *statement) bool {
	mode := c.session.Options().StatementMode
	if mode != session.ModeNamed && c.facts.route != routeDirect {
		return false
	}
	// For anything else, such as FETCH, the server does not check that the
	// columns are still those that it described.
	if st.info.Kind != sqltext.Plannable {
		return false
	}
	return st.explicit || mode != session.ModeOneShot && st.ran && !st.info.ReadsClock && !st.info.MovesNames
}

func (f *flight) appendPrelude(wantRows bool) {
	c, x, st := f.c, f.x, f.st
	f.closes = c.appendRetired(x)
	f.appendBegin()
	if st.info.Kind != sqltext.Plannable {
		return
	}
	if c.facts.route == routeUnknown && c.session.Options().StatementMode == session.ModeAuto && c.session.Status() != session.StatusFailed {
		f.askBackend = true
		appendUnnamed(x, backendSQL)
	}
	if wantRows && c.needsDigits(x) && (!st.hasColumns || mayHoldFloats(st.columns)) {
		f.askDigits = true
		appendUnnamed(x, digitsSQL)
	}
}

// appendBegin needs no Sync after BEGIN: should it fail, the server skips the
// statement behind it, which therefore cannot run outside the transaction.
func (f *flight) appendBegin() {
	if f.begin = f.c.heldBegin(); f.begin != nil {
		appendUnnamed(f.x, f.begin.beginSQL)
	}
}

// appendStatement appends the statement, with the arguments last encoded, and a Sync.
func (f *flight) appendStatement() error {
	c, x, st := f.c, f.x, f.st
	f.how = c.choose(x, st)
	f.trusting = f.trusting || f.how == named
	// Describing the statement instead of the portal keeps remembered types fresh.
	f.describes = f.how == naming || f.how == oneShot && st.hasParams
	bind := protocol.Bind{ParamFormats: c.args.formats, Params: c.args.values}
	if f.how == naming {
		bind.Statement = c.names.next()
	}
	if f.how == named {
		st.chooseFormats(c.session.Settings())
		bind.Statement, bind.ResultFormats, f.columns = st.name, st.formats, st.boundColumns
	} else if err := x.Parse(&protocol.Parse{Name: bind.Statement, SQL: st.sql, ParamOIDs: c.args.pinned}); err != nil {
		return err
	}
	if f.describes {
		_ = x.Describe(protocol.KindStatement, bind.Statement)
	}
	if err := x.Bind(&bind); err != nil {
		return err
	}
	if f.how != named && !f.describes {
		_ = x.Describe(protocol.KindPortal, "")
	}
	_ = x.Execute("", 0)
	x.Sync()
	if f.how == naming {
		st.knowledge = knowledge{epoch: st.epoch, name: bind.Statement}
	}
	c.args.reset()
	f.sent, st.ran = true, true
	return nil
}

// send flushes and reads the replies to the prelude.
func (f *flight) send() error {
	c, x := f.c, f.x
	if err := x.Flush(); err != nil {
		return err
	}
	c.closed(f.closes)
	if f.begin != nil {
		if err := f.begin.began(receiveUntil(x, protocol.TypeCommandComplete, nil)); err != nil {
			return err
		}
		x.MarkRetrySafe()
	}
	var err error
	if f.askBackend {
		err = receiveUntil(x, protocol.TypeCommandComplete, c.learnBackend)
		c.askedBackend(err)
		x.MarkRetrySafe()
	}
	if f.askDigits && err == nil {
		err = receiveUntil(x, protocol.TypeCommandComplete, c.learnDigits)
		c.askedDigits(x, f.begin != nil || c.Status() != session.StatusIdle, err)
		x.MarkRetrySafe()
	}
	f.asideLost = err != nil && isRefusal(err)
	return err
}

// receiveHeader reads the replies that come before the statement's rows.
func (f *flight) receiveHeader() error {
	if f.describes {
		if err := f.receiveDescription(); err != nil {
			return err
		}
	}
	if err := receiveUntil(f.x, protocol.TypeBindComplete, nil); err != nil {
		return err
	}
	f.bound = true
	if f.how != named && !f.describes {
		return f.receiveDescription()
	}
	return nil
}

// receiveDescription reads the reply to a Describe into the statement.
func (f *flight) receiveDescription() error {
	c, x, st := f.c, f.x, f.st
	var params *protocol.ParameterDescription
	for {
		typ, body, err := x.Receive()
		if err != nil {
			return err
		}
		var columns []protocol.Column
		switch typ {
		case protocol.TypeParameterDescription:
			params = new(protocol.ParameterDescription)
			if err := params.Decode(body); err != nil {
				return x.Malformed(err)
			}
			continue
		case protocol.TypeRowDescription:
			if columns, err = decodeColumns(&c.description, body, st.columns); err != nil {
				return x.Malformed(err)
			}
		case protocol.TypeNoData:
		default:
			continue // the ledger has vouched for it
		}
		if st.hasColumns && !slices.Equal(st.columns, columns) || st.hasParams && params != nil && !slices.Equal(st.params, params.OIDs) {
			c.forget(st)
		}
		st.columns, st.hasColumns = columns, true
		if params != nil {
			st.params, st.hasParams, st.checked = params.OIDs, true, x.History().Utilities+1
		}
		return nil
	}
}

// decodeColumns returns the columns of a RowDescription, never nil. The result
// is never written to again, so it is known itself if they are the same.
func decodeColumns(scratch *protocol.RowDescription, body []byte, known []protocol.Column) ([]protocol.Column, error) {
	if err := scratch.Decode(body); err != nil {
		return nil, err
	}
	if known != nil && slices.Equal(known, scratch.Columns) {
		return known, nil
	}
	for _, column := range scratch.Columns {
		if column.Format != 0 && column.Format != 1 {
			return nil, fmt.Errorf("column %q has the unknown format %d", column.Name, column.Format)
		}
	}
	return append(make([]protocol.Column, 0, len(scratch.Columns)), scratch.Columns...), nil
}

// mayRetry reports whether err came only from the driver's own shortcuts, with
// nothing of the statement run. If so it clears the way for another flight.
func (f *flight) mayRetry(err error) bool {
	c, x := f.c, f.x
	if f.bound || c.session.Err() != nil {
		return false
	}
	if !f.sent {
		if !f.trusting || session.ServerError(err) != nil {
			return false
		}
		x.Discard()
		c.forget(f.st)
		return true
	}
	return (f.dropIfStale(err) || f.asideLost) && receiveUntil(x, protocol.TypeReadyForQuery, nil) == nil &&
		c.Status() == session.StatusIdle && x.Err() == nil
}

// dropIfStale forgets the statement if err may have come from what was
// remembered: a missing name, a changed result type, or outdated parameter types.
func (f *flight) dropIfStale(err error) bool {
	stale := f.trusting && !f.bound && hasClass(err, "26", "0A", "42", "22")
	if stale {
		f.c.forget(f.st)
	}
	return stale
}
