package query

import (
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// Two things matter that the server does not report. Each is asked for in front
// of the first statement that needs it, in the same flight.
const (
	backendSQL = "SELECT pg_catalog.pg_backend_pid()"
	digitsSQL  = "SHOW extra_float_digits"
)

type route int

const (
	routeUnknown route = iota
	routeDirect
	routePooled // the backend is not the process that BackendKeyData named
)

type facts struct {
	route route

	// Below 1, extra_float_digits makes the server round floats that it sends as text.
	digitsKnown bool
	// digitsTouched means that a statement may have changed it, perhaps only
	// until its transaction or savepoint ends. digitsAt is then the
	// History.Utilities for which it is known.
	digitsTouched bool
	digitsAt      uint64
	digitsNamed   bool // some statement has named it, so there may be another value to revert to

	targetChecked atomic.Int64
}

func (c *Conn) learnBackend(row [][]byte) {
	if string(slices.Concat(row...)) == strconv.FormatUint(uint64(c.session.PID()), 10) {
		c.facts.route = routeDirect
	}
}

func (c *Conn) learnDigits(row [][]byte) {
	value := string(slices.Concat(row...))
	if _, err := strconv.Atoi(value); err == nil {
		c.session.Learn("extra_float_digits", value)
	}
}

// askedBackend records the end of the question. A server that refuses it is
// treated as a pooler, which is always safe.
func (c *Conn) askedBackend(err error) {
	if c.facts.route == routeUnknown && (err == nil || isRefusal(err)) {
		c.facts.route = routePooled
	}
}

func (c *Conn) askedDigits(x *session.Exchange, inTx bool, err error) {
	if err == nil || isRefusal(err) {
		c.facts.digitsKnown, c.facts.digitsAt = true, x.History().Utilities
		c.facts.digitsTouched = c.facts.digitsTouched && inTx
	}
}

// isRefusal tells a server that lacks a feature from one that was interrupted.
func isRefusal(err error) bool {
	return hasClass(err, "0A", "42", "08", "XX")
}

func hasClass(err error, classes ...string) bool {
	e := session.ServerError(err)
	return e != nil && len(e.Code) == 5 && slices.Contains(classes, e.Code[:2])
}

func (c *Conn) needsDigits(x *session.Exchange) bool {
	f := &c.facts
	return (!f.digitsKnown || f.digitsTouched && f.digitsAt != x.History().Utilities) &&
		c.session.Status() != session.StatusFailed
}

// LearnFloatDigits makes the session's Settings fit for reading floats as text,
// with a round trip if need be. Nothing may be in flight or appended.
func (c *Conn) LearnFloatDigits(x *session.Exchange) error {
	if !c.needsDigits(x) {
		return nil
	}
	err := aside(x, digitsSQL, c.learnDigits)
	c.askedDigits(x, c.Status() != session.StatusIdle, err)
	return c.tolerate(err)
}

// LearnRoute finds out whether there is a pooler, with a round trip if need be.
// Nothing may be in flight or appended.
func (c *Conn) LearnRoute(x *session.Exchange) error {
	if c.facts.route != routeUnknown || c.session.Status() == session.StatusFailed {
		return nil
	}
	err := aside(x, backendSQL, c.learnBackend)
	c.askedBackend(err)
	return c.tolerate(err)
}

// tolerate drops the refusal of one of our own questions if it did no damage.
func (c *Conn) tolerate(err error) error {
	if isRefusal(err) && c.session.Err() == nil && c.session.Status() == session.StatusIdle {
		return nil
	}
	return err
}

// mayHoldFloats is false if every column is of a common type with no float in it.
func mayHoldFloats(columns []protocol.Column) bool {
	return slices.ContainsFunc(columns, func(column protocol.Column) bool {
		switch column.TypeOID {
		case types.BoolOID, types.ByteaOID, types.Int2OID, types.Int4OID, types.Int8OID, types.TextOID,
			types.VarcharOID, types.NumericOID, types.UUIDOID, types.DateOID, types.TimestampOID,
			types.TimestamptzOID, types.JSONOID, types.JSONBOID:
			return false
		}
		return true
	})
}

// Sending notes that a statement is about to run, and returns the Settings to
// read its rows under.
func (c *Conn) Sending(info *sqltext.Info) *types.Settings {
	settings := c.session.Settings()
	if info.MovesNames {
		c.session.NoteMove()
	}
	if info.RevertsSettings {
		if c.facts.digitsNamed {
			settings = settings.With("extra_float_digits", "0")
		}
		settings = settings.Unsettled()
	}
	if !info.ChangesSettings && !info.NamesFloatDigits {
		return settings
	}
	c.facts.digitsNamed = c.facts.digitsNamed || info.NamesFloatDigits
	c.facts.digitsKnown, c.facts.digitsTouched = false, true
	c.unchecked.Store(true)
	if info.NamesFloatDigits && (info.ChangesSettings || info.Statements > 1) {
		settings = settings.With("extra_float_digits", "0") // assume the worst
	}
	if info.NamesEncoding && info.ChangesSettings {
		settings = settings.With("client_encoding", "changing") // no encoding: only ASCII is trusted
	}
	// From version 14 on, a change is reported only after the request's rows.
	return settings.Unsettled()
}
