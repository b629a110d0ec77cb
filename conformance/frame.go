package conformance

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// maxFrame is far above any reply that a check asks for.
const maxFrame = 64 << 20

// A malformedError says that the server's bytes are not a protocol message.
type malformedError string

func (e malformedError) Error() string { return string(e) }

// readFrame returns io.EOF only if the stream ended between two messages.
func readFrame(r io.Reader) (typ byte, body []byte, err error) {
	var header [5]byte
	if n, err := io.ReadFull(r, header[:]); err != nil {
		if n > 0 {
			return 0, nil, malformedError(fmt.Sprintf("only part of a message header: %s", value{text: string(header[:n])}))
		}
		return 0, nil, io.EOF
	}
	typ, length := header[0], int64(binary.BigEndian.Uint32(header[1:]))
	if _, known := layouts[typ]; !known {
		return 0, nil, malformedError(fmt.Sprintf("a message of the unknown type %q", typ))
	}
	if length < 4 || length > maxFrame {
		return 0, nil, malformedError(fmt.Sprintf("a %q message with the length %d", typ, int32(length)))
	}
	var buffer bytes.Buffer // grows with what arrives, not with what is claimed
	if n, err := io.CopyN(&buffer, r, length-4); err != nil {
		return 0, nil, malformedError(fmt.Sprintf("only %d of the %d bytes of a %q message", n, length-4, typ))
	}
	return typ, buffer.Bytes(), nil
}

// layouts walks the body of each backend message. pgproto3 decodes only what
// has passed here, as it panics on some malformed input and overlooks more.
var layouts = map[byte]func(*cursor){
	'1': nothing, '2': nothing, '3': nothing, 'c': nothing, 'I': nothing, 'n': nothing, 's': nothing,
	'A': func(c *cursor) { c.take(4); c.text(); c.text() },
	'C': func(c *cursor) { c.text() },
	'D': func(c *cursor) { c.repeat(c.uint16(), c.value) },
	'd': func(c *cursor) { c.rest = nil },
	'E': diagnostics, 'N': diagnostics,
	'G': copyResponse, 'H': copyResponse, 'W': copyResponse,
	'K': func(c *cursor) { c.take(8); c.take(min(len(c.rest), 252)) },
	'R': authentication,
	'S': func(c *cursor) { c.text(); c.text() },
	'T': func(c *cursor) { c.repeat(c.uint16(), func() { c.text(); c.take(16); c.require(c.uint16() <= 1) }) },
	't': func(c *cursor) { c.take(4 * c.uint16()) },
	'V': (*cursor).value,
	'v': func(c *cursor) { c.take(4); c.repeat(c.int32(), func() { c.text() }) },
	'Z': func(c *cursor) { c.require(bytes.ContainsAny(c.take(1), "ITE")) },
}

func nothing(*cursor) {}

func diagnostics(c *cursor) {
	for code := c.take(1); len(code) == 1 && code[0] != 0; code = c.take(1) {
		c.text()
	}
}

func copyResponse(c *cursor) {
	c.require(bytes.ContainsAny(c.take(1), "\x00\x01"))
	c.repeat(c.uint16(), func() { c.require(c.uint16() <= 1) })
}

func authentication(c *cursor) {
	code := c.int32()
	c.require(authenticationNames[code] != "")
	switch code {
	case authMD5:
		c.take(4)
	case authSASL:
		for name := c.text(); name != ""; {
			name = c.text()
		}
	case authGSSContinue, authSASLContinue, authSASLFinal:
		c.rest = nil
	}
}

func wellFormed(typ byte, body []byte) bool {
	c := cursor{rest: body}
	layouts[typ](&c)
	return !c.bad && len(c.rest) == 0
}

// A cursor reads a message body. After one bad read, all others return nothing.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) require(ok bool) { c.bad = c.bad || !ok }

func (c *cursor) take(n int) []byte {
	if c.require(n >= 0 && n <= len(c.rest)); c.bad {
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint16() int {
	if b := c.take(2); !c.bad {
		return int(binary.BigEndian.Uint16(b))
	}
	return 0
}

func (c *cursor) int32() int {
	if b := c.take(4); !c.bad {
		return int(int32(binary.BigEndian.Uint32(b)))
	}
	return 0
}

func (c *cursor) text() string {
	text := c.take(bytes.IndexByte(c.rest, 0))
	c.take(1)
	return string(text)
}

func (c *cursor) value() {
	if length := c.int32(); length != -1 {
		c.take(length)
	}
}

func (c *cursor) repeat(n int, read func()) {
	for c.require(n >= 0); n > 0 && !c.bad; n-- {
		read()
	}
}
