package query

import (
	"context"
	"time"

	"github.com/pqwire/pqwire/internal/session"
)

const (
	codeReadOnly = "25006"

	// targetInterval is how long an answer about the server's role is trusted.
	// An idle session is not told of a change, and before version 14 none is.
	targetInterval = time.Second

	targetSQL = "SELECT pg_catalog.pg_is_in_recovery(), pg_catalog.current_setting('default_transaction_read_only')"
)

var processStart = time.Now()

func monotonic() int64 { return int64(time.Since(processStart)) }

// Reusable reports, without any I/O, whether the connection can go to a pool's
// next user: it is open, idle, and not known to miss its target_session_attrs.
func (c *Conn) Reusable() bool {
	s := c.session
	if s.Err() != nil || c.Status() != session.StatusIdle || s.Held() {
		return false
	}
	if !c.hasTarget() {
		return true
	}
	standby, readOnly := s.Parameter("in_hot_standby"), s.Parameter("default_transaction_read_only")
	return standby == "" || readOnly == "" || c.meetsTarget(standby == "on", readOnly == "on")
}

// Revalidate is Reusable for a connection that is being taken from a pool. It
// asks the server about its role if the last answer is old or in doubt.
func (c *Conn) Revalidate(ctx context.Context) bool {
	if !c.Reusable() {
		return false
	}
	if !c.hasTarget() || !c.unchecked.Swap(false) && c.targetIsFresh() {
		return true
	}
	x, err := c.session.Begin(ctx)
	if err != nil {
		return c.Reusable()
	}
	meets := true
	err = x.Close(aside(x, targetSQL, func(row [][]byte) {
		meets = len(row) == 2 && c.meetsTarget(string(row[0]) == "t", string(row[1]) == "on")
	}))
	if err == nil {
		c.facts.targetChecked.Store(monotonic())
	}
	return meets && c.Reusable()
}

func (c *Conn) targetIsFresh() bool {
	return monotonic()-c.facts.targetChecked.Load() < int64(targetInterval)
}

func (c *Conn) hasTarget() bool {
	switch c.origin.TargetSessionAttrs {
	case "", "any", "prefer-standby":
		return false
	}
	return true
}

func (c *Conn) meetsTarget(standby, readOnly bool) bool {
	switch c.origin.TargetSessionAttrs {
	case "read-write":
		return !standby && !readOnly
	case "read-only":
		return standby || readOnly
	case "primary":
		return !standby
	default:
		return standby
	}
}
