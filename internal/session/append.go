package session

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/pqwire/pqwire/protocol"
)

// keptWriteBuffer is the largest write buffer that outlives its exchange.
const keptWriteBuffer = 64 << 10

// largeWriteBuffers spares a run of large arguments a new buffer each. A buffer of over
// maxPooledBuffer is left to the garbage collector.
var largeWriteBuffers sync.Pool

const maxPooledBuffer = 16 << 20

// withRoomFor moves bytes to a pooled buffer if these values would outgrow a small one.
func withRoomFor(bytes []byte, values [][]byte) []byte {
	size := len(bytes)
	for _, value := range values {
		size += len(value)
	}
	if size > max(cap(bytes), keptWriteBuffer) {
		if large, ok := largeWriteBuffers.Get().(*[]byte); ok {
			return append((*large)[:0], bytes...)
		}
	}
	return bytes
}

// shrink lets go of a large buffer.
func (o *outbox) shrink() {
	if cap(o.bytes) <= keptWriteBuffer {
		return
	}
	if cap(o.bytes) <= maxPooledBuffer {
		large := o.bytes
		largeWriteBuffers.Put(&large)
	}
	o.bytes = nil
}

// The server would commit the group early, or discard the message unanswered.
var errInsideGroup = errors.New("a simple query or function call cannot come between an extended query and its Sync")

// An outbox holds the messages that are appended and not yet written.
type outbox struct {
	bytes []byte
	err   error // why one of them could not be encoded
}

// Append adds a message to those that the next Flush writes. If it cannot be
// encoded, as with a zero byte in SQL, Flush sends nothing and returns the error.
//
// To fail a COPY, close the exchange rather than append a CopyFail.
func (x *Exchange) Append(message protocol.Message) {
	out, l := &x.s.out, &x.s.ledger
	if out.err != nil {
		return
	}
	// A call through the interface would move every caller's message to the heap.
	r, bytes, err := noRequest, out.bytes, error(nil)
	switch m := message.(type) {
	case *protocol.Parse:
		r = parseRequest
		bytes, err = m.Append(bytes)
	case *protocol.Bind:
		r = bindRequest
		bytes, err = m.Append(withRoomFor(bytes, m.Params))
	case *protocol.Describe:
		if r = describePortalRequest; m.Kind == protocol.KindStatement {
			r = describeStatementRequest
		}
		bytes, err = m.Append(bytes)
	case *protocol.Execute:
		if m.Portal != "" { // it may have been bound earlier, so no BindComplete announces this run
			x.mayHaveRun.Store(true)
		}
		r = executeRequest
		bytes, err = m.Append(bytes)
	case *protocol.Close:
		r = closeRequest
		bytes, err = m.Append(bytes)
	case *protocol.Sync:
		r = syncRequest
		bytes, err = m.Append(bytes)
	case *protocol.Flush:
		bytes, err = m.Append(bytes)
	case *protocol.Query:
		if r = queryRequest; strings.Trim(m.SQL, "; \t\r\n") == "" {
			r = emptyQueryRequest
		}
		bytes, err = m.Append(bytes)
	case *protocol.FunctionCall:
		r = callRequest
		bytes, err = m.Append(bytes)
	case *protocol.CopyData:
		bytes, err = m.Append(bytes)
	case *protocol.CopyDone:
		r = copyEndRequest
		bytes, err = m.Append(bytes)
	case *protocol.CopyFail:
		r = copyEndRequest
		bytes, err = m.Append(bytes)
	default:
		panic("pqwire: the session cannot account for this message")
	}
	if (r == queryRequest || r == emptyQueryRequest || r == callRequest) && l.stagedGroup.open {
		err = errInsideGroup
	}
	if out.bytes, out.err = bytes, err; r != noRequest {
		l.stage(r)
	}
}

// AppendAll is Append for a caller that can go on without the messages. It appends
// all of them, or else none and says why.
func (x *Exchange) AppendAll(messages ...protocol.Message) error {
	out, l := &x.s.out, &x.s.ledger
	if out.err != nil {
		return out.err
	}
	size, count, group := len(out.bytes), len(l.staged), l.stagedGroup
	for _, m := range messages {
		x.Append(m)
	}
	err := out.err
	if err != nil {
		out.bytes, out.err, l.staged, l.stagedGroup = out.bytes[:size], nil, l.staged[:count], group
	}
	return err
}

// Discard drops what was appended since the last flush.
func (x *Exchange) Discard() {
	x.s.ledger.dropStaged()
	x.s.out = outbox{bytes: x.s.out.bytes[:0]}
}

// Ahead runs f as if nothing were appended, so that the whole sync groups which f
// sends overtake the appended messages. It reports false, and does not run f, if
// a part of those messages' group has been written already.
func (x *Exchange) Ahead(f func()) bool {
	s := x.s
	if s.ledger.writtenGroup.open {
		return false
	}
	out, staged, stagedGroup := s.out, slices.Clone(s.ledger.staged), s.ledger.stagedGroup
	s.out.bytes = nil
	x.Discard()
	f()
	s.out, s.ledger.staged, s.ledger.stagedGroup = out, staged, stagedGroup
	return true
}

// Unsent is the number of bytes appended since the last flush.
func (x *Exchange) Unsent() int { return len(x.s.out.bytes) }

// InGroup reports whether extended messages have been appended since the last Sync.
func (x *Exchange) InGroup() bool { return x.s.ledger.stagedGroup.open }
