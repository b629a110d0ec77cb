package stmt

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Names makes names for statements and portals, and lists the statements that are
// waiting to be closed.
type Names struct {
	prefix string
	count  uint64

	mu         sync.Mutex
	toClose    []string // guarded by mu
	anyToClose atomic.Bool
}

// NewName returns a name that no other connection uses, so that a pooler which
// mixes up sessions causes an error and never runs another client's statement.
func (n *Names) NewName() string {
	if n.prefix == "" {
		n.prefix = "pqwire_" + strings.ToLower(rand.Text()[:10]) + "_"
	}
	n.count++
	return n.prefix + strconv.FormatUint(n.count, 10)
}

// QueueClose has a statement closed at the start of the next sync group, which
// costs no round trip. It is safe from any goroutine.
func (n *Names) QueueClose(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.toClose = append(n.toClose, name)
	n.anyToClose.Store(true)
}

// ToClose returns the names that are waiting. They stay listed until Closed.
func (n *Names) ToClose() []string {
	if !n.anyToClose.Load() {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.toClose)
}

// Closed says that Close messages for the first count names have been written.
func (n *Names) Closed(count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.toClose = slices.Delete(n.toClose, 0, count)
	n.anyToClose.Store(len(n.toClose) > 0)
}
