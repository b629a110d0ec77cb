package pool

import "time"

// Waiting is the number of statements that wait to be shared.
func (p *Pool) Waiting() int { return int(p.waiting.count.Load()) }

// SetLeastSlow and SetCheckTimeout must come before the pool is used.
func (p *Pool) SetLeastSlow(d time.Duration)    { p.slow.least = d }
func (p *Pool) SetCheckTimeout(d time.Duration) { p.config.PingTimeout = d }
