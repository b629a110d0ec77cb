package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"weak"
)

const (
	defaultLimit = 1 << 30
	maxLimit     = math.MaxInt32 - headerSize // a whole frame must fit in an int

	minBufferSize = 8 << 10
	maxBufferSize = 128 << 10

	maxEmptyReads = 100
)

// Reader cuts a byte stream into frames. It is not safe for concurrent use.
//
// A body that it returns is borrowed from its buffer, and is valid until the
// next call that reads from the source. No call reads while [Reader.Ready] is true.
type Reader struct {
	buf        []byte // buf[start:end] is unread
	start, end int
	limit      uint32
	src        io.Reader
	broken     error // set once the frame boundary is lost

	// size is the length that the ordinary buffer should have. It may be
	// shorter: Detach cuts its front off, and growth waits for the next read.
	size int

	// A frame over maxBufferSize is read into a buffer of its own, with no
	// read-ahead, so the next call has to read and releases that buffer. A weak
	// pointer to it remains: a stream of big frames reuses the buffer, and
	// otherwise the garbage collector frees it.
	big      *[]byte
	spare    weak.Pointer[[]byte]
	ordinary []byte // the ordinary buffer, while buf is the big one
}

// NewReader returns a Reader of src with a limit of 1 GiB.
func NewReader(src io.Reader) *Reader {
	return &Reader{src: src, limit: defaultLimit, size: minBufferSize}
}

// SetLimit sets the largest body to accept; zero or less restores the default.
// A larger one gives an error that wraps [ErrTooLarge], and is not consumed.
func (r *Reader) SetLimit(n int) {
	if n <= 0 {
		n = defaultLimit
	}
	r.limit = uint32(min(n, maxLimit))
}

// SetSource makes r read from src once the buffered bytes are used up. When src
// is a new TLS layer, first check that [Reader.Buffered] is zero: bytes that came
// before the handshake are not authenticated.
func (r *Reader) SetSource(src io.Reader) { r.src = src }

// Buffered returns the number of bytes read from the source but not consumed.
func (r *Reader) Buffered() int { return r.end - r.start }

// Ready reports whether [Reader.Next] would return without reading: a whole
// message is buffered, or a header that Next refuses.
func (r *Reader) Ready() bool {
	b := r.buf[r.start:r.end]
	if len(b) < headerSize {
		return false
	}
	size := bodySize(b)
	return size > r.limit || int(size) <= len(b)-headerSize
}

// bodySize reads a header. A length below 4 comes out above any limit.
func bodySize(header []byte) uint32 {
	return binary.BigEndian.Uint32(header[1:headerSize]) - lengthSize
}

// Next returns the next message's type and body.
//
// An error from the source, such as a timeout, is returned as it is and loses
// nothing: Next may be called again. The end of the stream is [io.EOF] between
// frames and [io.ErrUnexpectedEOF] inside one.
func (r *Reader) Next() (typ byte, body []byte, err error) {
	if b := r.buf[r.start:r.end]; len(b) >= headerSize {
		if size := bodySize(b); size <= r.limit && int(size) <= len(b)-headerSize {
			n := headerSize + int(size)
			r.start += n
			return b[0], b[headerSize:n:n], nil
		}
	}
	return r.readNext()
}

func (r *Reader) readNext() (byte, []byte, error) {
	typ, size, err := r.Peek()
	if err == nil {
		err = r.fill(headerSize + size)
	}
	if err != nil {
		return 0, nil, err
	}
	return typ, r.take(headerSize + size)[headerSize:], nil
}

// Peek returns the next message's type and the size of its body, and consumes
// nothing. Its errors are those of [Reader.Next]. The size is only the peer's
// claim: do not allocate that much on its word.
func (r *Reader) Peek() (typ byte, size int, err error) {
	if r.Buffered() < headerSize {
		if err := r.fill(headerSize); err != nil {
			return 0, 0, err
		}
	}
	header := r.buf[r.start:]
	typ, n := header[0], bodySize(header)
	if n <= r.limit {
		return typ, int(n), nil
	}
	if length := int32(n + lengthSize); length < lengthSize {
		return 0, 0, fmt.Errorf("%w: type %q has length %d, and the least is 4", ErrMalformed, typ, length)
	}
	return 0, 0, fmt.Errorf("%w: type %q has %d bytes, and the limit is %d", ErrTooLarge, typ, n, r.limit)
}

// NextInto consumes the message that [Reader.Peek] announced, filling head and
// then dst with its body. Their lengths must add up to its size. The bulk of a
// large body goes from the source straight to dst.
//
// Unlike Next it cannot resume: after an error inside the body, every later
// read fails.
func (r *Reader) NextInto(head, dst []byte) error {
	_, size, err := r.Peek()
	if err != nil {
		return err
	}
	if len(head)+len(dst) != size {
		return fmt.Errorf("NextInto was given room for %d bytes, but the body has %d", len(head)+len(dst), size)
	}
	r.start += headerSize
	// Only dst is passed to the source, so that head can stay on the caller's stack.
	if err = r.copyOut(head); err == nil {
		err = r.readOut(dst)
	}
	if err != nil {
		err = unexpectedEOF(err)
		r.start = r.end
		// The cause is not wrapped, or a caller that retries on timeouts would loop for ever.
		r.broken = errors.New("an earlier read failed inside a message: " + err.Error())
	}
	return err
}

// copyOut fills p by way of the buffer.
func (r *Reader) copyOut(p []byte) error {
	for len(p) > 0 {
		if r.start == r.end {
			if err := r.fill(1); err != nil {
				return err
			}
		}
		p = p[copy(p, r.take(min(len(p), r.Buffered()))):]
	}
	return nil
}

// readOut fills p from the source, except for a small rest: reading that through
// the buffer brings the next messages in with the same system call.
func (r *Reader) readOut(p []byte) error {
	p = p[copy(p, r.take(min(len(p), r.Buffered()))):]
	for len(p) >= minBufferSize {
		n, err := r.read(p)
		if p = p[n:]; err != nil && len(p) > 0 {
			return err
		}
	}
	return r.copyOut(p)
}

// NextStartup returns the body of a packet that has no type byte, as a client's
// first packets do, for [DecodeStartup]. As in PostgreSQL, the body may have
// 10000 bytes at most. It is otherwise like [Reader.Next].
func (r *Reader) NextStartup() (body []byte, err error) {
	if err := r.fill(lengthSize); err != nil {
		return nil, err
	}
	length := int(int32(binary.BigEndian.Uint32(r.buf[r.start:])))
	if length < lengthSize+4 {
		return nil, fmt.Errorf("%w: startup packet has length %d, and the least is 8", ErrMalformed, length)
	}
	if size, limit := length-lengthSize, min(int(r.limit), maxStartupSize); size > limit {
		return nil, fmt.Errorf("%w: startup packet has %d bytes, and the limit is %d", ErrTooLarge, size, limit)
	}
	if err := r.fill(length); err != nil {
		return nil, err
	}
	return r.take(length)[lengthSize:], nil
}

// Detach makes the bodies that are valid now stay valid for ever. It copies and
// allocates nothing: r gives up the memory that they lie in, goes on in the rest
// of its buffer, and moves to a new one when that runs out.
func (r *Reader) Detach() {
	if r.big == nil {
		r.buf, r.start, r.end = r.buf[r.start:], 0, r.Buffered()
	} else if r.start == r.end {
		r.leaveBig()
	}
}

func (r *Reader) take(n int) []byte {
	r.start += n
	return r.buf[r.start-n : r.start : r.start]
}

// fill reads until need bytes are buffered.
func (r *Reader) fill(need int) error {
	if r.broken != nil {
		return r.broken
	}
	for r.Buffered() < need {
		r.makeRoom(need)
		n, err := r.read(r.buf[r.end:])
		r.end += n
		if r.end == len(r.buf) && n >= r.size/2 {
			r.size = min(2*r.size, maxBufferSize)
		}
		if err != nil && r.Buffered() < need {
			if r.Buffered() > 0 {
				return unexpectedEOF(err)
			}
			return err
		}
	}
	return nil
}

// read returns at least one byte or an error.
func (r *Reader) read(p []byte) (int, error) {
	for range maxEmptyReads {
		if n, err := r.src.Read(p); n > 0 || err != nil {
			return n, err
		}
	}
	return 0, io.ErrNoProgress
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// makeRoom leaves free space after the unread bytes, of which there are fewer
// than need.
func (r *Reader) makeRoom(need int) {
	if r.big != nil && r.start == r.end {
		r.spare = weak.Make(r.big)
		r.leaveBig()
	}
	if need > maxBufferSize {
		if r.big != nil || r.Buffered() >= minBufferSize {
			r.makeBigRoom(need)
			return
		}
		// The length is only a claim, so the buffer grows once data has arrived too.
		need = minBufferSize
	}
	for r.size < need {
		r.size *= 2
	}
	// The buffer can be shorter than size after Detach or after growth. It is
	// replaced once it is too short to be useful, or when a read has filled it.
	filled := r.end == len(r.buf)
	if len(r.buf) < r.size && (filled || len(r.buf) < max(need, r.size/4)) {
		r.moveTo(make([]byte, r.size))
	} else if r.start > 0 {
		r.moveTo(r.buf)
	}
}

func (r *Reader) makeBigRoom(need int) {
	if r.big == nil {
		r.ordinary = r.buf
		if r.big = r.spare.Value(); r.big == nil {
			r.big = new([]byte)
		}
		r.spare = weak.Pointer[[]byte]{}
	} else if r.end < len(r.buf) {
		return
	}
	if have := r.Buffered(); len(*r.big) <= have {
		// Halving down from the target keeps memory within twice what has
		// arrived, and all the copying within the size of the frame. The slack
		// lets a slightly larger frame reuse the buffer.
		size := int64(need) + int64(min(need/8, 1<<20))
		for size > 2*int64(max(have, maxBufferSize)) {
			size = (size + 1) / 2
		}
		*r.big = make([]byte, min(size, math.MaxInt32))
	}
	r.moveTo((*r.big)[:min(need, len(*r.big))])
}

func (r *Reader) leaveBig() {
	r.buf, r.start, r.end = r.ordinary, 0, 0
	r.big, r.ordinary = nil, nil
}

func (r *Reader) moveTo(buf []byte) {
	r.buf, r.start, r.end = buf, 0, copy(buf, r.buf[r.start:r.end])
}
