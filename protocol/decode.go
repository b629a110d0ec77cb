package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// Faults complete a sentence that starts with a message's name. None quotes the
// body, which may hold a secret.
const (
	endsEarly      = "ends early"
	trailingBytes  = "has bytes after its last field"
	unterminated   = "has a string with no terminator"
	negativeLength = "has a negative field length"
	overlongValue  = "has a field longer than the message"
	overlongList   = "counts more items than it holds"
	tooManyItems   = "has more than 65535 items"
	wrongCode      = "has the code of another message"
)

func malformed(name, fault string) error {
	return fmt.Errorf("%w: %s %s", ErrMalformed, name, fault)
}

// A cursor walks a body. After the first fault it yields zero values, so a
// decoder checks once, at the end.
type cursor struct {
	rest  []byte
	fault string
}

func (c *cursor) fail(fault string) {
	if c.fault == "" {
		c.fault = fault
	}
	c.rest = nil
}

func (c *cursor) finish(name string) error {
	if c.fault != "" {
		return malformed(name, c.fault)
	}
	return decodeEmpty(name, c.rest)
}

func decodeEmpty(name string, body []byte) error {
	if len(body) != 0 {
		return malformed(name, trailingBytes)
	}
	return nil
}

func (c *cursor) byte() byte {
	if len(c.rest) < 1 {
		c.fail(endsEarly)
		return 0
	}
	b := c.rest[0]
	c.rest = c.rest[1:]
	return b
}

func (c *cursor) uint16() uint16 {
	if len(c.rest) < 2 {
		c.fail(endsEarly)
		return 0
	}
	n := binary.BigEndian.Uint16(c.rest)
	c.rest = c.rest[2:]
	return n
}

func (c *cursor) uint32() uint32 {
	if len(c.rest) < 4 {
		c.fail(endsEarly)
		return 0
	}
	n := binary.BigEndian.Uint32(c.rest)
	c.rest = c.rest[4:]
	return n
}

func (c *cursor) code(want uint32) {
	if c.uint32() != want {
		c.fail(wrongCode)
	}
}

// text returns a zero-terminated string without copying it.
func (c *cursor) text() []byte {
	i := bytes.IndexByte(c.rest, 0)
	if i < 0 {
		c.fail(unterminated)
		return nil
	}
	s := c.rest[:i:i]
	c.rest = c.rest[i+1:]
	return s
}

// string copies a string to *s, unless *s already equals it.
func (c *cursor) string(s *string) {
	if b := c.text(); string(b) != *s {
		*s = string(b)
	}
}

// more reports whether a zero-terminated list has another item. At the end of the
// list it consumes the terminator.
func (c *cursor) more() bool {
	if len(c.rest) > 0 && c.rest[0] != 0 {
		return true
	}
	c.byte()
	return false
}

func (c *cursor) remainder() []byte {
	b := slices.Clip(c.rest)
	c.rest = nil
	return b
}

// count reads the length of a list whose items take at least width bytes each,
// so that the caller never allocates for items that are not there.
func (c *cursor) count(width int) int {
	n := int(c.uint16())
	if n*width > len(c.rest) {
		c.fail(overlongList)
		return 0
	}
	return n
}

func (c *cursor) value() []byte {
	n := c.uint32()
	if n == nullLength {
		return nil
	}
	if uint(n) > uint(len(c.rest)) {
		c.fail(lengthFault(n))
		return nil
	}
	v := c.rest[:n:n]
	c.rest = c.rest[n:]
	return v
}

func lengthFault(n uint32) string {
	if int32(n) < 0 {
		return negativeLength
	}
	return overlongValue
}

func (c *cursor) values(old [][]byte) [][]byte {
	values := resize(old, c.count(4))
	for i := range values {
		values[i] = c.value()
	}
	return values
}

func (c *cursor) formats(old []int16) []int16 {
	formats := resize(old, c.count(2))
	for i := range formats {
		formats[i] = int16(c.uint16())
	}
	return formats
}

func (c *cursor) oids(old []uint32, n int) []uint32 {
	oids := resize(old, n)
	for i := range oids {
		oids[i] = c.uint32()
	}
	return oids
}

func resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return make([]T, n)
}

// extend lengthens s by one item, keeping what its storage held there.
func extend[T any](s []T) []T {
	return slices.Grow(s, 1)[:len(s)+1]
}
