package largeobject

import "sync/atomic"

// A descriptor is the server's number for an open object. The server uses the
// numbers again, so a dead one may well name another object.
type descriptor struct {
	number []byte      // in binary, as an argument
	reused atomic.Bool // the server has given the number out again
}

// descriptors holds the last descriptor of each number on one connection. It
// belongs to whoever holds the exchange. Scopes tell when the server has closed a
// descriptor by itself; this catches one that lo_close closed in SQL.
type descriptors struct {
	last map[uint32]*descriptor
}

func (all *descriptors) claim(number uint32) *descriptor {
	if all.last == nil {
		all.last = map[uint32]*descriptor{}
	}
	if earlier := all.last[number]; earlier != nil {
		earlier.reused.Store(true)
	}
	d := &descriptor{number: be32(number)}
	all.last[number] = d
	return d
}
