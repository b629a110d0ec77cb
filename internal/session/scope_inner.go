package session

import "slices"

// Savepoints names the savepoints that were set inside c and are still there,
// newest first. Rolling back to one of them would leave c's work in place.
func (c *Scope) Savepoints() (names []string) {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	for c.heir != nil {
		c = c.heir
	}
	if c.ended {
		return nil
	}
	for _, inner := range slices.Backward(c.s.scopes) {
		if inner == c {
			break
		}
		names = append(names, inner.savepoint)
	}
	return names
}
