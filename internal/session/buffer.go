package session

import (
	"encoding/binary"

	"github.com/pqwire/pqwire/internal/spool"
	"github.com/pqwire/pqwire/protocol"
)

const (
	headerSize = 5

	// keptBuffer is the most that a Buffer may have held, and still be used again.
	keptBuffer = 32 << 10
)

// A Buffer holds messages that were read before anyone asked for them: up to
// spool_memory in memory, and the rest in a temporary file.
type Buffer struct {
	queue  *spool.Queue
	reader *protocol.Reader
	limit  int
	total  int64 // bytes put since it was empty
	header [headerSize]byte
}

// NewBuffer returns an empty Buffer that takes up to spool_limit.
func (s *Session) NewBuffer() *Buffer {
	if b, ok := s.spareBuffers.Get().(*Buffer); ok {
		return b
	}
	return s.newBuffer(s.options.SpoolLimit)
}

// Recycle is Free for a Buffer from NewBuffer, whose bodies nobody holds any more.
// A small one is kept for later calls.
func (s *Session) Recycle(b *Buffer) {
	var err error
	if b.total <= min(keptBuffer, s.options.SpoolMemory) {
		for err == nil && b.Pending() {
			_, _, err = b.Next()
		}
		if b.total = 0; err == nil {
			s.spareBuffers.Put(b)
			return
		}
	}
	b.Free()
}

func (s *Session) newBuffer(limit int64) *Buffer {
	b := &Buffer{queue: spool.New(s.options.SpoolMemory, limit), limit: s.options.MaxMessageSize}
	b.Free()
	return b
}

// Reserve returns an error unless there is room for a message with a body of this size.
func (b *Buffer) Reserve(size int) error { return b.queue.Reserve(headerSize + size) }

// Put adds a message. If there is no room nothing changes. If the file cannot be
// written everything is dropped, so that nothing is read across a gap.
func (b *Buffer) Put(typ byte, body []byte) error {
	if err := b.Reserve(len(body)); err != nil {
		return err
	}
	b.total += int64(headerSize + len(body))
	b.header[0] = typ
	binary.BigEndian.PutUint32(b.header[1:], uint32(len(body)+4))
	_, err := b.queue.Write(b.header[:])
	if err == nil {
		_, err = b.queue.Write(body)
	}
	if err != nil {
		b.Free()
	}
	return err
}

// Pending reports whether a message is waiting. b may be nil.
func (b *Buffer) Pending() bool { return b != nil && (b.reader.Buffered() > 0 || b.queue.Len() > 0) }

// Next takes the oldest message. Its body is valid until the next call.
func (b *Buffer) Next() (typ byte, body []byte, err error) { return b.reader.Next() }

// Detach makes the bodies that were taken valid for ever. b may be nil.
func (b *Buffer) Detach() {
	if b != nil {
		b.reader.Detach()
	}
}

// Free drops the messages, and gives back the memory and the file.
func (b *Buffer) Free() {
	b.queue.Reset()
	b.reader = protocol.NewReader(b.queue)
	b.reader.SetLimit(b.limit)
}
