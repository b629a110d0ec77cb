package largeobject

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/pqwire/pqwire/internal/fncall"
	"github.com/pqwire/pqwire/types"
)

const (
	pageSize   = 2 << 10 // the server stores an object in rows of this size
	chunkSize  = 256 << 10
	windowSize = 8 * chunkSize

	// windowCalls bounds the window when the calls are small.
	windowCalls = 256

	// smallBuffer is the largest buffer that is not worth a whole chunk.
	smallBuffer = 16 << 10

	unknown = -1
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

func newBuffer(size int) []byte {
	if size <= smallBuffer {
		return make([]byte, size)
	}
	return chunks.Get().(*[chunkSize]byte)[:size]
}

func freeBuffer(b []byte) {
	if cap(b) == chunkSize {
		chunks.Put((*[chunkSize]byte)(b[:chunkSize]))
	}
}

// A purpose says what to do with a call's reply.
type purpose byte

const (
	forNumber  purpose = iota // keep it in callWindow.number
	forSuccess                // only an error matters
	forWrite                  // check that all was written
	forRead                   // keep the data
	forDiscard                // a read that is no longer wanted
)

type pendingCall struct {
	purpose purpose
	size    int // of the data written or asked for
}

// A callWindow tracks the calls that an object has sent without yet reading their replies.
type callWindow struct {
	pending      []pendingCall // oldest first
	serverOffset int64         // the descriptor's offset once they have all run, or unknown
	transferred  int           // bytes read and written; counted only up to windowSize, for warmAllocator

	reply   fncall.Reply // to the oldest pending call; in progress once its Into is set
	number  int64
	scratch [8]byte
}

// appendCall adds a call to the outgoing messages, without sending it.
func (o *Object) appendCall(pending pendingCall, f *fncall.Function, args ...[]byte) error {
	if err := f.Append(o.c, o.x, allBinary, args, types.Binary); err != nil {
		return err
	}
	o.pending = append(o.pending, pending)
	return nil
}

// appendCallAt appends a read or a write, after a seek if need be.
func (o *Object) appendCallAt(offset int64, pending pendingCall, f *fncall.Function, arg []byte) error {
	if o.transferred <= windowSize {
		if o.transferred += pending.size; o.transferred > windowSize {
			if err := o.warmAllocator(); err != nil {
				return err
			}
		}
	}
	// Only a descriptor that may write sees later writes, and opening one takes the
	// UPDATE privilege and a transaction that is not read-only. lo_get needs neither.
	if o.mode == Read && pending.purpose == forRead {
		return o.appendCall(pending, loGet, be32(o.oid), be64(offset), arg)
	}
	if o.serverOffset != offset {
		if err := o.appendCall(pendingCall{}, loSeek, o.descriptor.number, be64(offset), be32(io.SeekStart)); err != nil {
			return err
		}
	}
	o.serverOffset = offset + int64(pending.size)
	return o.appendCall(pending, f, o.descriptor.number, arg)
}

// warmAllocator makes the server allocate and free one large block, by a read
// where no object has data. The server makes three copies of every chunk, and
// glibc hands their pages back to the kernel after each call, unless it has once
// freed a block larger than all three. Faulting them in again costs more than
// the rest of the call.
func (o *Object) warmAllocator() error {
	return o.appendCallAt(MaxSize, pendingCall{purpose: forDiscard}, loRead, be32(windowSize))
}

// callAndWait makes a call after all that is buffered or in flight, and returns its result.
func (o *Object) callAndWait(f *fncall.Function, args ...[]byte) (int64, error) {
	if err := o.acquireToWait(); err != nil {
		return 0, err
	}
	if err := o.sendBuffered(); err != nil {
		return 0, err
	}
	if err := o.appendCall(pendingCall{}, f, args...); err != nil {
		return 0, err
	}
	if err := o.drain(); err != nil {
		return 0, err
	}
	return o.number, nil
}

// drain sends what is buffered and waits for every reply.
func (o *Object) drain() error {
	err := o.sendBuffered()
	if err == nil && o.x.Unsent() > 0 {
		err = o.x.Flush()
	}
	for err == nil && len(o.pending) > 0 {
		_, err = o.receive(nil)
	}
	return err
}

// receive waits for the oldest reply. If that is the next data to be read and
// is sure to fit in p, it is read straight into p, and n is its length.
func (o *Object) receive(p []byte) (n int, err error) {
	oldest := o.pending[0]
	direct := oldest.purpose == forRead && oldest.size <= len(p) && o.reply.Into == nil
	if direct {
		o.reply.Into = p[:oldest.size]
	}
	o.chooseReplyBuffer()
	if err := o.reply.Receive(o.x); err != nil {
		return 0, err
	}
	if direct && o.reply.Err == nil {
		n = len(o.reply.Value)
	}
	return n, o.handleReply(direct)
}

// receiveArrived is receive for every reply that needs no waiting.
func (o *Object) receiveArrived() error {
	for len(o.pending) > 0 {
		o.chooseReplyBuffer()
		if done, err := o.reply.Poll(o.x); !done {
			return err
		}
		if err := o.handleReply(false); err != nil {
			return err
		}
	}
	return nil
}

// chooseReplyBuffer picks the buffer that the oldest reply is read into, unless it has one.
func (o *Object) chooseReplyBuffer() {
	switch oldest := o.pending[0]; {
	case o.reply.Into != nil:
	case oldest.purpose == forRead, oldest.purpose == forDiscard:
		o.reply.Into = newBuffer(oldest.size)
	default:
		o.reply.Into = o.scratch[:]
	}
}

// handleReply acts on the oldest reply, which is complete.
func (o *Object) handleReply(direct bool) (err error) {
	oldest, reply := o.pending[0], o.reply
	o.pending, o.reply = slices.Delete(o.pending, 0, 1), fncall.Reply{}
	switch {
	case reply.Err != nil:
		return reply.Err
	case reply.Value == nil:
		return o.x.Malformed(errors.New("a large object function returned NULL"))
	case oldest.purpose == forRead, oldest.purpose == forDiscard:
		o.handleRead(oldest, reply.Value, direct)
		return nil
	case oldest.purpose == forSuccess:
		return nil
	}
	if o.number, err = integer(o.x, reply.Value); err != nil || oldest.purpose != forWrite {
		return err
	}
	if o.number != int64(oldest.size) {
		return o.x.Malformed(fmt.Errorf("lowrite stored %d of %d bytes without an error", o.number, oldest.size))
	}
	o.writes.inFlight -= oldest.size
	o.x.SetUnfinished(o.unconfirmed())
	return nil
}
