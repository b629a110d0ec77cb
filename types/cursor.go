package types

import (
	"encoding/binary"
	"strings"
)

// cursor reads text or binary input. After a failure reads return zeros, so a
// parser checks failed once, at its end.
type cursor struct {
	rest   []byte
	failed bool
}

func isDigit(b byte) bool { return b-'0' < 10 }

func (c *cursor) done() bool { return len(c.rest) == 0 }

// complete reports whether all the input was read without a failure.
func (c *cursor) complete() bool { return !c.failed && c.done() }

func (c *cursor) fail() { c.rest, c.failed = nil, true }

func (c *cursor) peek() byte {
	if c.done() {
		return 0
	}
	return c.rest[0]
}

func (c *cursor) skip(b byte) bool {
	if c.done() || c.rest[0] != b {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) skipWord(word string) bool {
	if len(c.rest) < len(word) || string(c.rest[:len(word)]) != word {
		return false
	}
	c.rest = c.rest[len(word):]
	return true
}

func (c *cursor) expect(b byte) {
	if !c.skip(b) {
		c.fail()
	}
}

// until takes the bytes before the first of stops, or all that are left.
func (c *cursor) until(stops string) []byte {
	n := 0
	for n < len(c.rest) && strings.IndexByte(stops, c.rest[n]) < 0 {
		n++
	}
	return c.take(n)
}

// sign takes an optional sign and returns 1 or -1.
func (c *cursor) sign() int64 {
	if c.skip('-') {
		return -1
	}
	c.skip('+')
	return 1
}

// digits takes a number of least to most digits; most is at most 18.
func (c *cursor) digits(least, most int) int64 {
	var value int64
	n := 0
	for ; n < len(c.rest) && n < most && isDigit(c.rest[n]); n++ {
		value = value*10 + int64(c.rest[n]-'0')
	}
	if n < least {
		c.fail()
		return 0
	}
	c.rest = c.rest[n:]
	return value
}

func (c *cursor) digit() int {
	if c.done() || !isDigit(c.rest[0]) {
		c.fail()
		return 0
	}
	n := int(c.rest[0] - '0')
	c.rest = c.rest[1:]
	return n
}

func (c *cursor) twoDigits() int { return int(c.digits(2, 2)) }

// pairs takes three pairs of digits with a separator between them, in one step
// because they are most of every timestamp.
func (c *cursor) pairs(separator byte) (first, second, third int) {
	b := c.rest
	if len(b) < 8 || b[2] != separator || b[5] != separator ||
		max(b[0]-'0', b[1]-'0', b[3]-'0', b[4]-'0', b[6]-'0', b[7]-'0') > 9 {
		c.fail()
		return 0, 0, 0
	}
	c.rest = b[8:]
	return int((b[0]-'0')*10 + b[1] - '0'), int((b[3]-'0')*10 + b[4] - '0'), int((b[6]-'0')*10 + b[7] - '0')
}

// nanos takes an optional decimal fraction of a second.
func (c *cursor) nanos() int {
	if !c.skip('.') {
		return 0
	}
	before := len(c.rest)
	value := int(c.digits(1, 9))
	for n := before - len(c.rest); n < 9; n++ {
		value *= 10
	}
	return value
}

// offset takes [+-]h[:mm[:ss]] and returns it in seconds.
func (c *cursor) offset() int {
	sign := int(c.sign())
	seconds := int(c.digits(1, 3)) * 3600
	for unit := 60; unit > 0 && c.skip(':'); unit /= 60 {
		n := int(c.digits(1, 2))
		if n > 59 {
			c.fail()
		}
		seconds += n * unit
	}
	return sign * seconds
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.fail()
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint8() byte {
	if b := c.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (c *cursor) uint16() uint16 {
	if b := c.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (c *cursor) int32() int32 {
	if b := c.take(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (c *cursor) int64() int64 {
	if b := c.take(8); b != nil {
		return int64(binary.BigEndian.Uint64(b))
	}
	return 0
}

func appendInt16(dst []byte, n int16) []byte { return binary.BigEndian.AppendUint16(dst, uint16(n)) }
func appendInt32(dst []byte, n int32) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) }
func appendInt64(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) }
