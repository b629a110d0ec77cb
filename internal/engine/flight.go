package engine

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

	sent      bool
	bound     bool // the statement may have started
	trusting  bool // it relied on something remembered
	asideLost bool // one of the prelude's questions was refused
}

func (f *flight) run(r *result, args []any, wantRows bool) error {
	c, x, st := f.c, f.x, f.st
	remembered := st.hasParams
	err := c.encode(x, st, args)
	f.trusting = remembered && c.args.typed
	if err != nil {
		return err
	}
	how := c.choose(x, st)
	f.trusting = f.trusting || how == named
	f.appendPrelude(wantRows)
	// Describing the statement instead of the portal keeps remembered types fresh.
	describeStatement := how == naming || how == oneShot && st.hasParams
	if err := f.appendStatement(how, describeStatement); err != nil {
		return err
	}
	c.args.reset()
	f.sent, st.ran = true, true
	err = f.send()
	r.settings = c.Sending(&st.info)
	if err == nil {
		err = f.receiveHeader(how, describeStatement)
	}
	if err != nil {
		if how == naming && !f.bound {
			c.forget(st)
		}
		return err
	}
	if r.columns = st.columns; how == named {
		r.columns = st.boundColumns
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
	return st.explicit || mode != session.ModeOneShot && st.ran && st.info.Kind == sqltext.Plannable && !st.info.ReadsClock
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

func (f *flight) appendStatement(how method, describeStatement bool) error {
	c, x, st := f.c, f.x, f.st
	bind := protocol.Bind{ParamFormats: c.args.formats, Params: c.args.values}
	if how == naming {
		bind.Statement = c.names.next()
	}
	if how == named {
		st.chooseFormats(c.session.Settings())
		bind.Statement, bind.ResultFormats = st.name, st.formats
	} else if err := x.Parse(&protocol.Parse{Name: bind.Statement, SQL: st.sql, ParamOIDs: c.args.pinned}); err != nil {
		return err
	}
	if describeStatement {
		_ = x.Describe(protocol.KindStatement, bind.Statement)
	}
	if err := x.Bind(&bind); err != nil {
		return err
	}
	if how != named && !describeStatement {
		_ = x.Describe(protocol.KindPortal, "")
	}
	_ = x.Execute("", 0)
	x.Sync()
	if how == naming {
		st.knowledge = knowledge{epoch: st.epoch}
		st.name = bind.Statement
	}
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
		x.Harmless()
	}
	var err error
	if f.askBackend {
		err = receiveUntil(x, protocol.TypeCommandComplete, c.learnBackend)
		c.askedBackend(err)
		x.Harmless()
	}
	if f.askDigits && err == nil {
		err = receiveUntil(x, protocol.TypeCommandComplete, c.learnDigits)
		c.askedDigits(x, f.begin != nil || c.Status() != session.StatusIdle, err)
		x.Harmless()
	}
	f.asideLost = err != nil && isRefusal(err)
	return err
}

// receiveHeader reads the replies that come before the statement's rows.
func (f *flight) receiveHeader(how method, describeStatement bool) error {
	if describeStatement {
		if err := f.receiveDescription(); err != nil {
			return err
		}
	}
	if err := receiveUntil(f.x, protocol.TypeBindComplete, nil); err != nil {
		return err
	}
	f.bound = true
	if how != named && !describeStatement {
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
	// Missing statement, changed result type, or parameters typed for an older schema.
	stale := f.trusting && hasClass(err, "26", "0A", "42", "22")
	if stale {
		c.forget(f.st)
	}
	return (stale || f.asideLost) && receiveUntil(x, protocol.TypeReadyForQuery, nil) == nil &&
		c.Status() == session.StatusIdle && x.Err() == nil
}
