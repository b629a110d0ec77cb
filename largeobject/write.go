package largeobject

import (
	"fmt"
	"io/fs"
)

// writeBehind is what has been accepted from the caller and not yet confirmed.
type writeBehind struct {
	buffer   []byte // not sent yet
	offset   int64  // where the buffer starts in the object
	inFlight int    // bytes sent and not yet confirmed
}

func (o *Object) unconfirmed() bool { return len(o.writes.buffer) > 0 || o.writes.inFlight > 0 }

// Write writes at the offset. It does not wait for the server, so a failure may
// be reported by a later call on the object or the connection. A write that fails
// fails the transaction, which can therefore never commit without it.
func (o *Object) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := o.writeAt(p, o.position)
	o.position += int64(n)
	return n, err
}

// WriteAt is Write at the given offset. It leaves the object's offset alone.
func (o *Object) WriteAt(p []byte, offset int64) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.writeAt(p, offset)
}

// Flush waits until the server has confirmed every write so far.
func (o *Object) Flush() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.wrapError("writing", o.use(func() error {
		if !o.unconfirmed() {
			return nil
		}
		if err := o.acquireToWait(); err != nil {
			return err
		}
		return o.drain()
	}))
}

// checkWrite refuses a write that the server would refuse, since the server's error
// would fail the transaction.
func (o *Object) checkWrite(offset int64, size int) error {
	switch {
	case o.mode != ReadWrite:
		return ErrReadOnly
	case offset < 0:
		return fmt.Errorf("offset %d is negative: %w", offset, fs.ErrInvalid)
	case offset > MaxSize-int64(size):
		return fmt.Errorf("it cannot be longer than %d bytes: %w", MaxSize, fs.ErrInvalid)
	}
	return nil
}

func (o *Object) writeAt(p []byte, offset int64) (int, error) {
	err := o.checkWrite(offset, len(p))
	if err == nil {
		err = o.use(func() error { return o.write(p, offset) })
	}
	if err != nil {
		return 0, o.wrapError("writing", err)
	}
	return len(p), nil
}

func (o *Object) write(p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	if err := o.acquire(); err != nil {
		return err
	}
	if !o.reads.empty() {
		o.dropReads()
	}
	for len(p) > 0 {
		n, err := o.writeSome(p, offset)
		if err != nil {
			return err
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// writeSome buffers or sends the first n bytes of p. If p does not follow on from
// the buffered data, it sends that data instead and n is 0.
func (o *Object) writeSome(p []byte, offset int64) (n int, err error) {
	w := &o.writes
	start := offset - int64(len(w.buffer))
	// A chunk ends on a page boundary, so that no page is stored twice.
	room := chunkSize - int(start%pageSize) - len(w.buffer)
	adjoins := len(w.buffer) == 0 || start == w.offset
	if adjoins && len(p) < room {
		o.addToBuffer(p, start)
		return len(p), nil
	}
	if err := o.acquireToWait(); err != nil {
		return 0, err
	}
	switch {
	case !adjoins:
		return 0, o.sendBuffered()
	case len(w.buffer) == 0:
		return room, o.send(p[:room], offset)
	default:
		o.addToBuffer(p[:room], start)
		return room, o.sendBuffered()
	}
}

// addToBuffer adds p to the buffer, which starts at offset.
func (o *Object) addToBuffer(p []byte, offset int64) {
	w := &o.writes
	if size := len(w.buffer) + len(p); size > smallBuffer && cap(w.buffer) != chunkSize {
		w.buffer = append(newBuffer(size)[:0], w.buffer...)
	}
	w.buffer, w.offset = append(w.buffer, p...), offset
	o.x.SetUnfinished(true)
}

// sendBuffered sends the buffer, if there is one.
func (o *Object) sendBuffered() error {
	w := &o.writes
	if len(w.buffer) == 0 {
		return nil
	}
	err := o.send(w.buffer, w.offset)
	freeBuffer(w.buffer)
	w.buffer = nil
	return err
}

// send sends one write, once the window has room for it.
func (o *Object) send(p []byte, offset int64) error {
	o.x.SetUnfinished(true)
	o.writes.inFlight += len(p)
	for o.writes.inFlight > windowSize || len(o.pending) >= windowCalls {
		if _, err := o.receive(nil); err != nil {
			return err
		}
	}
	if err := o.appendCallAt(offset, pendingCall{forWrite, len(p)}, loWrite, p); err != nil {
		return err
	}
	return o.x.Flush()
}
