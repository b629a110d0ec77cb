package netfault

import (
	"context"
	"fmt"
	"slices"
)

// Stats counts what has passed. Bytes count just before they are delivered, so
// a client that has its answer finds that answer counted.
type Stats struct {
	Connections   int // accepted
	Open          int // neither closed by the client nor cut, even inside a black hole
	Cancels       int // unencrypted CancelRequests received, perhaps still delayed
	BytesToServer int64
	BytesToClient int64
	// RoundTrips counts the times that a connection's flow turned from the
	// client's bytes to the server's.
	RoundTrips int
}

// Stats returns the counts so far.
func (p *Proxy) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// ResetStats zeroes all counts but Open.
func (p *Proxy) ResetStats() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats = Stats{Open: p.stats.Open}
	p.statsChanged.Broadcast()
}

// Wait blocks until done, which must not call the proxy, accepts the counts.
func (p *Proxy) Wait(ctx context.Context, done func(Stats) bool) error {
	defer context.AfterFunc(ctx, func() { p.change(p.statsChanged.Broadcast) })()
	p.mu.Lock()
	defer p.mu.Unlock()
	for !done(p.stats) {
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("netfault: still at %+v: %w", p.stats, err)
		}
		p.statsChanged.Wait()
	}
	return nil
}

// Record starts a new record of the bytes that all connections deliver.
func (p *Proxy) Record() {
	p.change(func() { p.recording, p.toServer.record, p.toClient.record = true, nil, nil })
}

// Recorded returns the bytes delivered each way since Record.
func (p *Proxy) Recorded() (toServer, toClient []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.toServer.record), slices.Clone(p.toClient.record)
}
