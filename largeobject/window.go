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
	forNumber  purpose = iota // keep it in window.number
	forSuccess                // only an error matters
	forWrite                  // check that all was written
	forRead                   // keep the data
	forNothing                // a read that is no longer wanted
)

type owedCall struct {
	purpose purpose
	size    int // of the data written or asked for
}

// A window is an object's calls in flight.
type window struct {
	owed     []owedCall // oldest first
	serverAt int64      // the descriptor's offset once they have all run, or unknown
	moved    int        // bytes read and written, until they pass the window's size

	reply   fncall.Reply // to the oldest, once its Into is set
	number  int64
	scratch [8]byte
}

// ask appends a call.
func (o *Object) ask(owed owedCall, f *fncall.Function, args ...[]byte) error {
	if err := f.Append(o.x, allBinary, args, types.Binary); err != nil {
		return err
	}
	o.owed = append(o.owed, owed)
	return nil
}

// askAt appends a read or a write, after a seek if need be.
func (o *Object) askAt(offset int64, owed owedCall, f *fncall.Function, arg []byte) error {
	if o.moved <= windowSize {
		if o.moved += owed.size; o.moved > windowSize {
			if err := o.warmAllocator(); err != nil {
				return err
			}
		}
	}
	// Only a descriptor that may write sees later writes, and opening one takes the
	// UPDATE privilege and a transaction that is not read-only. lo_get needs neither.
	if o.mode == Read && owed.purpose == forRead {
		return o.ask(owed, loGet, be32(o.oid), be64(offset), arg)
	}
	if o.serverAt != offset {
		if err := o.ask(owedCall{}, loSeek, o.descriptor.number, be64(offset), be32(io.SeekStart)); err != nil {
			return err
		}
	}
	o.serverAt = offset + int64(owed.size)
	return o.ask(owed, f, o.descriptor.number, arg)
}

// warmAllocator makes the server allocate and free one large block, by a read
// where no object has data. The server makes three copies of every chunk, and
// glibc hands their pages back to the kernel after each call, unless it has once
// freed a block larger than all three. Faulting them in again costs more than
// the rest of the call.
func (o *Object) warmAllocator() error {
	return o.askAt(MaxSize, owedCall{purpose: forNothing}, loRead, be32(windowSize))
}

// callBehind makes a call behind all that is buffered or in flight, and waits.
func (o *Object) callBehind(f *fncall.Function, args ...[]byte) (int64, error) {
	if err := o.engage(); err != nil {
		return 0, err
	}
	if err := o.sendBuffered(); err != nil {
		return 0, err
	}
	if err := o.ask(owedCall{}, f, args...); err != nil {
		return 0, err
	}
	if err := o.settle(); err != nil {
		return 0, err
	}
	return o.number, nil
}

// settle sends what is buffered and waits for every reply.
func (o *Object) settle() error {
	err := o.sendBuffered()
	if err == nil && o.x.Unsent() > 0 {
		err = o.x.Flush()
	}
	for err == nil && len(o.owed) > 0 {
		_, err = o.receive(nil)
	}
	return err
}

// receive waits for the oldest reply. If that is data which is next to be read
// and sure to fit in p, it lands there, and n is its length.
func (o *Object) receive(p []byte) (n int, err error) {
	oldest := o.owed[0]
	direct := oldest.purpose == forRead && oldest.size <= len(p) && o.reply.Into == nil
	if direct {
		o.reply.Into = p[:oldest.size]
	}
	o.expect()
	if err := o.reply.Receive(o.x); err != nil {
		return 0, err
	}
	if direct && o.reply.Err == nil {
		n = len(o.reply.Value)
	}
	return n, o.conclude(direct)
}

// receiveArrived is receive for every reply that needs no waiting.
func (o *Object) receiveArrived() error {
	for len(o.owed) > 0 {
		o.expect()
		if done, err := o.reply.Poll(o.x); !done {
			return err
		}
		if err := o.conclude(false); err != nil {
			return err
		}
	}
	return nil
}

// expect gives the oldest reply somewhere to land.
func (o *Object) expect() {
	switch oldest := o.owed[0]; {
	case o.reply.Into != nil:
	case oldest.purpose == forRead, oldest.purpose == forNothing:
		o.reply.Into = newBuffer(oldest.size)
	default:
		o.reply.Into = o.scratch[:]
	}
}

// conclude acts on the oldest reply, which is complete.
func (o *Object) conclude(direct bool) (err error) {
	oldest, reply := o.owed[0], o.reply
	o.owed, o.reply = slices.Delete(o.owed, 0, 1), fncall.Reply{}
	switch {
	case reply.Err != nil:
		return reply.Err
	case reply.Value == nil:
		return o.x.Malformed(errors.New("a large object function returned NULL"))
	case oldest.purpose == forRead, oldest.purpose == forNothing:
		o.concludeRead(oldest, reply.Value, direct)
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
