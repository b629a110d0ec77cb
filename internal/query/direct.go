package query

import "github.com/pqwire/pqwire/internal/session"

// StaysOnBackend reports whether requests sent now are sure to reach the same
// backend: the session is in a transaction block, or there is no pooler. It may
// take a round trip. Nothing may be in flight or appended.
func (c *Conn) StaysOnBackend(x *session.Exchange) (bool, error) {
	if c.session.Status() != session.StatusIdle {
		return true, nil
	}
	err := c.LearnRoute(x)
	return c.facts.route == routeDirect, err
}
