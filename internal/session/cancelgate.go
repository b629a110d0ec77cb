package session

import (
	"context"
	"sync"
)

// maxCancels bounds the cancel connections to one address. Each makes the
// server fork, so thousands of deadlines firing at once would swamp it.
const maxCancels = 64

// cancelGates are kept per address, so that a dead server cannot hold up
// cancels to a live one.
var cancelGates = gates{byAddress: map[string]*gate{}}

type gates struct {
	mu        sync.Mutex
	byAddress map[string]*gate // guarded by mu
}

type gate struct {
	slots chan struct{}
	users int // holding a slot or waiting for one; guarded by gates.mu
}

// enter waits for a slot, and reports false if ctx ends first.
func (g *gates) enter(ctx context.Context, address string) (leave func(), ok bool) {
	g.mu.Lock()
	at := g.byAddress[address]
	if at == nil {
		at = &gate{slots: make(chan struct{}, maxCancels)}
		g.byAddress[address] = at
	}
	at.users++
	g.mu.Unlock()

	forget := func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if at.users--; at.users == 0 {
			delete(g.byAddress, address)
		}
	}
	select {
	case at.slots <- struct{}{}:
		return func() { <-at.slots; forget() }, true
	case <-ctx.Done():
		forget()
		return nil, false
	}
}
