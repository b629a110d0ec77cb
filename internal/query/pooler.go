package query

import (
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
)

// A poolerState says whether a pooler lies between the driver and the server.
type poolerState int

const (
	poolerUnknown poolerState = iota
	noPooler
	behindPooler // or the server would not say, and assuming a pooler is always safe
)

// DetectPooler asks whether the backend is the process that BackendKeyData named,
// unless it has asked before. In a transaction a refusal would do harm, so there
// it only notes that the answer is wanted. Nothing may be in flight or appended.
func (c *Conn) DetectPooler(x *session.Exchange) error {
	if c.pooler != poolerUnknown {
		return nil
	}
	if c.wantsDirect = true; c.Status() != session.StatusIdle {
		return nil
	}
	found := behindPooler
	err := c.InternalQuery(x, "SELECT pg_catalog.pg_backend_pid()", func(row *result.Record) error {
		var pid uint32
		if row.Scan([]any{&pid}) == nil && pid == c.session.PID() {
			found = noPooler
		}
		return nil
	})
	if err != nil && !c.Refused(x, err) {
		return session.NotRun(err)
	}
	c.pooler = found
	return nil
}

// noteWants records what a plan had to do without.
func (c *Conn) noteWants(at *stmt.Place) {
	c.wantsDirect = c.wantsDirect || at.WantsDirect
	if at.WantsGuard && c.guard == guardUntried {
		c.guard = guardWanted
	}
}

// LearnFor asks, outside a transaction, what decides whether st gets a name, and what
// earlier statements had to do without. Nothing may be in flight or appended.
func (c *Conn) LearnFor(x *session.Exchange, st *stmt.Statement, args []any) error {
	if mode := c.options.StatementMode; c.pooler == poolerUnknown && mode != stmt.Named &&
		(c.cache.WantsName(st, st.Changes(args)) || mode == stmt.Auto && c.wantsDirect) {
		if err := c.DetectPooler(x); err != nil {
			return err
		}
	}
	return c.tryGuard(x)
}

// Direct reports whether there is known to be no pooler. It is for whoever holds
// the exchange, or has the connection to itself.
func (c *Conn) Direct() bool { return c.pooler == noPooler }

// StaysOnBackend reports whether requests sent now are sure to reach the same
// backend: the session is in a transaction block, or there is no pooler. It may
// take a round trip. Nothing may be in flight or appended.
func (c *Conn) StaysOnBackend(x *session.Exchange) (bool, error) {
	if c.session.Status() != session.StatusIdle {
		return true, nil
	}
	err := c.DetectPooler(x)
	return c.Direct(), err
}
