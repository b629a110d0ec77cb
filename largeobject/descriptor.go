package largeobject

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pqwire/pqwire/types"
)

// A descriptor is the server's number for an open object. The server reuses the
// numbers, so that of a closed descriptor may belong to another object.
type descriptor struct {
	number []byte // in binary, as an argument
	oid    types.OID
	closed atomic.Bool
}

// descriptors holds the latest descriptor of each number on one connection. It
// detects one that Unlink has closed, or that SQL closed before Open got its number
// again. One closed by the end of a transaction is detected by state.Scope.
type descriptors struct {
	mu   sync.Mutex
	last map[uint32]*descriptor // guarded by mu
}

func (all *descriptors) register(number uint32, oid types.OID) *descriptor {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.last == nil {
		all.last = map[uint32]*descriptor{}
	}
	if earlier := all.last[number]; earlier != nil {
		earlier.closed.Store(true)
	}
	d := &descriptor{number: be32(number), oid: oid}
	all.last[number] = d
	return d
}

// unlinked notes that the server may have closed every descriptor of these objects.
func (all *descriptors) unlinked(oids []types.OID) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.last) == 0 {
		return
	}
	sorted := slices.Sorted(slices.Values(oids))
	for number, d := range all.last {
		if _, found := slices.BinarySearch(sorted, d.oid); found {
			d.closed.Store(true)
			delete(all.last, number)
		}
	}
}
