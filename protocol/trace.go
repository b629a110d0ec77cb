package protocol

import (
	"encoding/binary"
	"io"
	"strconv"
	"sync"
	"time"
)

// Tracer prints messages, one a line, in the format of libpq's PQtrace. It masks
// passwords, SASL and GSS data and cancel keys, and omits salts; it prints SQL
// and values in full, whatever they hold.
//
// A Tracer is safe for concurrent use. Each line is one Write, and write errors
// are ignored, so that a broken log cannot break a session.
type Tracer struct {
	mu         sync.Mutex // guards all below
	w          io.Writer
	timestamps bool
	request    uint32 // the last authentication request, which names the next 'p' message
	line       traceLine
}

// NewTracer returns a Tracer that writes to w, without timestamps.
func NewTracer(w io.Writer) *Tracer { return &Tracer{w: w} }

// SetTimestamps sets whether each line starts with the local time.
func (t *Tracer) SetTimestamps(on bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timestamps = on
}

// Frontend prints any number of whole typed frames that a client sent.
func (t *Tracer) Frontend(frames []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(frames) > 0 {
		if len(frames) < headerSize || uint(bodySize(frames)) > uint(len(frames)-headerSize) {
			t.incomplete(frames)
			return
		}
		n := headerSize + int(bodySize(frames))
		typ, body := frames[0], frames[headerSize:n]
		frames = frames[n:]

		length := strconv.Itoa(n - 1)
		if typ == TypePasswordMessage {
			length = "NN" // it would give away the length of a password
		}
		t.begin('F', length, body)
		t.line.frontend(typ, t.request)
		t.end()
	}
}

// Startup prints one whole packet that has no type byte, length included.
func (t *Tracer) Startup(packet []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(packet) < lengthSize+4 || uint(binary.BigEndian.Uint32(packet)) != uint(len(packet)) {
		t.incomplete(packet)
		return
	}
	t.begin('F', strconv.Itoa(len(packet)), packet[lengthSize:])
	t.line.startup(binary.BigEndian.Uint32(packet[lengthSize:]))
	t.end()
}

// Backend prints one message that a server sent.
func (t *Tracer) Backend(typ byte, body []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.begin('B', strconv.Itoa(lengthSize+len(body)), body)
	if typ == TypeAuthentication {
		t.request = t.line.authentication()
	} else {
		t.line.backend(typ)
	}
	t.end()
}

// incomplete traces a truncated message. It shows none of the bytes, since any of
// them may be a secret.
func (t *Tracer) incomplete(data []byte) {
	t.begin('F', strconv.Itoa(len(data)), nil)
	t.line.print("Incomplete message")
	t.end()
}

func (t *Tracer) begin(direction byte, length string, body []byte) {
	out := t.line.out[:0]
	if t.timestamps {
		out = time.Now().AppendFormat(out, "2006-01-02 15:04:05.000000\t")
	}
	out = append(append(append(out, direction, '\t'), length...), '\t')
	t.line = traceLine{in: cursor{rest: body}, out: out}
}

func (t *Tracer) end() {
	l := &t.line
	if len(l.in.rest) > 0 {
		l.in.fail(trailingBytes)
	}
	if l.in.fault != "" {
		l.print(" (malformed: " + l.in.fault + ")")
	}
	l.print("\n")
	_, _ = t.w.Write(l.out)
	l.in = cursor{}
	if cap(l.out) > maxBufferSize {
		l.out = nil
	}
}
