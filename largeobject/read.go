package largeobject

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
)

// minRead is the least that is fetched at once. It costs the server about as much
// as one byte does.
const minRead = 2 * pageSize

// readAhead is one contiguous range of the object, from start to end. The part up to
// arrived is in memory, and the rest has been requested.
type readAhead struct {
	ready      [][]byte
	start, end int64
	arrived    int64 // the offset at which ready ends
	atEOF      bool  // the object ends at arrived

	next       int64 // where a sequential read would start
	sequential int64 // bytes read in sequence, up to the window's size

	inFlight int // bytes requested and not yet received, including those no longer wanted
}

func (r *readAhead) empty() bool { return r.start == r.end && !r.atEOF }

// Read reads from the offset, and fills p unless the object ends first.
func (o *Object) Read(p []byte) (int, error) {
	n, err := o.readNext(p, false)
	if n > 0 && err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		err = nil
	}
	return n, err
}

// readNext is ReadAt at the object's own offset.
func (o *Object) readNext(p []byte, toEnd bool) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := o.readAt(p, o.position, toEnd)
	o.position += int64(n)
	return n, err
}

// ReadAt reads len(p) bytes at offset, or fewer with [io.EOF]. It leaves the
// object's offset alone.
func (o *Object) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, o.wrapError("reading", fmt.Errorf("offset %d is negative: %w", offset, fs.ErrInvalid))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.readAt(p, offset, false)
}

// readAt fills p. toEnd promises that the rest of the object will be read too.
func (o *Object) readAt(p []byte, offset int64, toEnd bool) (n int, err error) {
	err = o.use(func() (err error) {
		if len(p) > 0 && offset < MaxSize {
			n, err = o.fill(p[:min(int64(len(p)), MaxSize-offset)], offset, toEnd)
		}
		return err
	})
	if err == nil && n < len(p) {
		return n, io.EOF
	}
	return n, o.wrapError("reading", err)
}

func (o *Object) fill(p []byte, offset int64, toEnd bool) (n int, err error) {
	r := &o.reads
	if offset < r.start || offset > r.end {
		o.dropReads()
		r.start, r.arrived, r.end = offset, offset, offset
	}
	if offset != r.next {
		r.sequential = 0
	}
	if toEnd {
		r.sequential = windowSize
	}
	// Read-ahead grows with what has been read in sequence, so little is wasted,
	// and nothing on random access.
	wanted := offset + int64(len(p))
	ahead := min(2*r.sequential, windowSize)
	for n < len(p) && err == nil {
		at := offset + int64(n)
		copied := r.copyTo(p[n:], at)
		if n += copied; r.atEOF {
			if copied == 0 {
				break
			}
			continue
		}
		if err = o.fetch(at, wanted, ahead); err != nil || copied > 0 {
			continue
		}
		if err = o.acquireToWait(); err == nil {
			var direct []byte
			if at == r.arrived {
				direct = p[n:]
			}
			copied, err = o.receive(direct)
			n += copied
		}
	}
	r.next, r.sequential = offset+int64(n), min(r.sequential+int64(n), windowSize)
	if n == 0 && o.mode != Snapshot {
		o.dropReads() // another session may have made it longer by the next call
	}
	return n, err
}

// copyTo copies from the buffer that holds offset, and frees those before it.
// The last one used is kept for a short step back.
func (r *readAhead) copyTo(p []byte, offset int64) int {
	for len(r.ready) > 0 {
		first := r.ready[0]
		if skip := offset - r.start; skip < int64(len(first)) {
			return copy(p, first[skip:])
		}
		r.start += int64(len(first))
		r.ready = slices.Delete(r.ready, 0, 1)
		freeBuffer(first)
	}
	return 0
}

// fetch requests the data up to the offset wanted, and up to ahead bytes beyond it,
// but nothing more than windowSize past the offset at.
func (o *Object) fetch(at, wanted, ahead int64) error {
	r := &o.reads
	step := min(max(ahead/2, minRead), chunkSize)
	limit := min(wanted+ahead, at+windowSize, MaxSize)
	// Reading ahead is not worth taking the connection from another object.
	if o.x == nil && r.end >= wanted {
		return nil
	}
	appended := false
	for {
		size := min(max(wanted-r.end, step), chunkSize, MaxSize-r.end)
		needed := r.end < wanted && r.end+size <= at+windowSize
		if size == 0 || !needed && r.end+size > limit {
			break
		}
		if !appended {
			if err := o.acquireToWait(); err != nil {
				return err
			}
			if err := o.sendBuffered(); err != nil {
				return err
			}
			appended = true
		}
		if err := o.appendCallAt(r.end, pendingCall{forRead, int(size)}, loRead, be32(uint32(size))); err != nil {
			return err
		}
		r.end += size
		r.inFlight += int(size)
	}
	if !appended {
		return nil
	}
	return o.x.Flush()
}

// handleRead stores the data of a read. direct means that it is already in the
// caller's buffer.
func (o *Object) handleRead(call pendingCall, data []byte, direct bool) {
	r := &o.reads
	r.inFlight -= call.size
	short := len(data) < call.size
	if short {
		o.serverOffset = unknown
	}
	if call.purpose == forDiscard {
		freeBuffer(data)
		return
	}
	if r.arrived += int64(len(data)); direct {
		r.start = r.arrived
	} else {
		r.ready = append(r.ready, data)
	}
	if short {
		r.end, r.atEOF = r.arrived, true
		o.ignorePendingReads()
	}
}

// dropReads forgets all data, whether it has arrived or not.
func (o *Object) dropReads() {
	for _, data := range o.reads.ready {
		freeBuffer(data)
	}
	o.reads = readAhead{inFlight: o.reads.inFlight}
	o.ignorePendingReads()
}

func (o *Object) ignorePendingReads() {
	for i := range o.pending {
		if o.pending[i].purpose == forRead {
			// The read may come back short, so the server's offset after it is not known.
			o.pending[i].purpose, o.serverOffset = forDiscard, unknown
		}
	}
}
