package pool

// Waiting is the number of statements that wait to be shared.
func (p *Pool) Waiting() int { return int(p.waiting.count.Load()) }
