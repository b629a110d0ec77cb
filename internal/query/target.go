package query

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
)

const (
	codeReadOnly = "25006"

	// targetInterval is how long an answer about the server's role is trusted.
	// An idle session is not told of a change, and before version 14 none is.
	targetInterval = time.Second
)

var processStart = time.Now()

func monotonic() int64 { return int64(time.Since(processStart)) }

// A targetCheck says how far the session is known to meet its target_session_attrs.
type targetCheck struct {
	answeredAt atomic.Int64
	stale      atomic.Bool // something has happened since that may have changed the answer
}

// A target is a value of target_session_attrs that rules some sessions out.
type target struct {
	byReadOnly bool // it is about being read-only, rather than being a standby
	want       bool
	problem    string
}

var targets = map[string]target{
	"read-write": {true, false, "the session is read-only"},
	"read-only":  {true, true, "the session is not read-only"},
	"primary":    {false, false, "the server is a standby"},
	"standby":    {false, true, "the server is not a standby"},
}

// reported answers from ParameterStatus, which version 14 and later send.
func (t target) reported(s *session.Session) (meets, known bool) {
	standby, readOnly := s.Parameter("in_hot_standby"), s.Parameter("default_transaction_read_only")
	if t.byReadOnly {
		return (standby == "on" || readOnly == "on") == t.want, standby != "" && readOnly != ""
	}
	return (standby == "on") == t.want, standby != ""
}

// ask answers with a round trip.
func (t target) ask(ctx context.Context, c *Conn) (meets bool, err error) {
	x, err := c.Borrow(ctx)
	if err != nil {
		return false, err
	}
	sql := "SELECT pg_catalog.pg_is_in_recovery()"
	if t.byReadOnly {
		sql = "SHOW transaction_read_only"
	}
	var answer string
	err = x.Close(c.InternalQuery(x, sql, func(row *result.Record) error { return row.Scan([]any{&answer}) }))
	return (answer == "on" || answer == "t" || answer == "true") == t.want, err
}

// CheckTarget returns an error unless a new session is of the kind that attrs, a
// value of target_session_attrs, asks for.
func (c *Conn) CheckTarget(ctx context.Context, attrs string) (err error) {
	t, ok := targets[attrs]
	if !ok {
		return nil
	}
	meets, known := t.reported(c.session)
	if !known {
		if meets, err = t.ask(ctx, c); err != nil {
			return fmt.Errorf("checking target_session_attrs=%s: %w", attrs, err)
		}
	}
	if !meets {
		return fmt.Errorf("target_session_attrs=%s: %s", attrs, t.problem)
	}
	return nil
}

func (c *Conn) ownTarget() (t target, ok bool) {
	if attrs := c.origin.TargetSessionAttrs; attrs != "" && attrs != "any" {
		t, ok = targets[attrs]
	}
	return t, ok
}

// Reusable reports, without any I/O, whether the connection can go to a pool's
// next user: it is open, idle, and not known to miss its target_session_attrs.
func (c *Conn) Reusable() bool {
	s := c.session
	if s.Err() != nil || c.Status() != session.StatusIdle || s.Held() {
		return false
	}
	t, ok := c.ownTarget()
	if !ok {
		return true
	}
	meets, known := t.reported(s)
	return meets || !known
}

// TargetIsFresh reports that Revalidate would ask the server nothing.
func (c *Conn) TargetIsFresh() bool {
	_, ok := c.ownTarget()
	return !ok || !c.target.stale.Load() && monotonic()-c.target.answeredAt.Load() < int64(targetInterval)
}

// Revalidate is Reusable for a connection that is being taken from a pool. It
// asks the server about its role if the last answer is old or in doubt.
func (c *Conn) Revalidate(ctx context.Context) bool {
	if reusable := c.Reusable(); !reusable || c.TargetIsFresh() {
		return reusable
	}
	t, _ := c.ownTarget()
	meets, err := t.ask(ctx, c)
	if err == nil {
		c.target.stale.Store(false)
		c.target.answeredAt.Store(monotonic())
	}
	return (meets || err != nil) && c.Reusable()
}
