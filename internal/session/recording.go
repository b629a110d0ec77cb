package session

import (
	"context"
	"encoding/binary"

	"github.com/pqwire/pqwire/internal/spool"
	"github.com/pqwire/pqwire/protocol"
)

// Recording returns an exchange that never holds the session. It replays what
// Record is given, which lets a result outlive the exchange that read it.
func (s *Session) Recording(ctx context.Context) *Exchange {
	queue := spool.New(s.options.SpoolMemory, s.options.SpoolLimit)
	x := &Exchange{s: s}
	x.ctx, x.released = ctx, true
	x.replay = &replay{queue: queue, reader: protocol.NewReader(queue)}
	x.replay.reader.SetLimit(s.options.MaxMessageSize)
	return x
}

// Record adds a reply to a recording.
func (x *Exchange) Record(typ byte, body []byte) error {
	header := [5]byte{typ}
	binary.BigEndian.PutUint32(header[1:], uint32(len(body)+4))
	return x.replay.add(header[:], body)
}

// EndRecording makes err what follows the recorded replies.
func (x *Exchange) EndRecording(err error) { x.outcome = err }

// A Mark is a place among the messages that are appended and not yet flushed.
type Mark struct {
	bytes, requests int
	group           group
}

// Mark returns the present place, for Rewind.
func (x *Exchange) Mark() Mark {
	return Mark{len(x.s.out), len(x.s.ledger.staged), x.s.ledger.stagedGroup}
}

// Rewind drops what was appended since m.
func (x *Exchange) Rewind(m Mark) {
	l := &x.s.ledger
	x.s.out, l.staged, l.stagedGroup = x.s.out[:m.bytes], l.staged[:m.requests], m.group
}
