package protocol

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	headerSize = 5 // type byte and length
	lengthSize = 4 // a length counts itself

	// A server hangs up on a length field above 1 GiB - 2, without saying why.
	maxBodySize    = 1<<30 - 2 - lengthSize
	maxStartupSize = 10000
	maxCount       = math.MaxUint16
	nullLength     = math.MaxUint32 // -1 on the wire
)

// A plan measures and checks a message before any of it is copied. Its methods
// must not put their data in an error, or every message would escape to the heap.
type plan struct {
	size int64 // of the body; an int could overflow on 32-bit machines
	err  error // the first fault
}

func (p *plan) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *plan) add(n int) { p.size += int64(n) }

func (p *plan) string(what, s string) {
	p.size += int64(len(s)) + 1
	if s == "" {
		return
	}
	if i := strings.IndexByte(s, 0); i >= 0 {
		p.fail(zeroByteError(what, i))
	}
}

// name plans an item of a list of strings. It must not be empty, since an empty
// string ends the list.
func (p *plan) name(what, s string) {
	if s == "" {
		p.fail(fmt.Errorf("%s is empty", what))
	}
	p.string(what, s)
}

func zeroByteError(what string, offset int) error {
	return fmt.Errorf("%s has a zero byte at offset %d", what, offset)
}

func (p *plan) count(what string, n int) {
	if n > maxCount {
		p.tooMany(what, n)
	}
}

func (p *plan) tooMany(what string, n int) {
	p.fail(fmt.Errorf("%d %s are too many: the protocol allows %d", n, what, maxCount))
}

// list plans a 16-bit count and n items of the given width.
func (p *plan) list(what string, n, width int) {
	p.count(what, n)
	p.size += 2 + int64(n)*int64(width)
}

func (p *plan) values(what string, values [][]byte) {
	p.list(what, len(values), 4)
	for _, v := range values {
		p.add(len(v))
	}
}

// begin makes room for the frame and appends its header.
func (p *plan) begin(dst []byte, typ byte) ([]byte, error) {
	if p.err != nil || p.size > maxBodySize {
		return dst, p.refusal(maxBodySize)
	}
	return appendHeader(slices.Grow(dst, headerSize+int(p.size)), typ, int(p.size)), nil
}

// beginStartup is like begin, for the packets that have a code and no type byte.
func (p *plan) beginStartup(dst []byte, code uint32) ([]byte, error) {
	p.add(4)
	if p.err != nil || p.size > maxStartupSize {
		return dst, p.refusal(maxStartupSize)
	}
	size := lengthSize + int(p.size)
	return appendUint32(appendUint32(slices.Grow(dst, size), uint32(size)), code), nil
}

func (p *plan) refusal(limit int) error {
	if p.err != nil {
		return p.err
	}
	return fmt.Errorf("%w: %d bytes, and a server accepts at most %d", ErrTooLarge, p.size, limit)
}

func appendHeader(dst []byte, typ byte, bodySize int) []byte {
	n := uint32(bodySize + lengthSize)
	return append(dst, typ, byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
}

// appendDataFrame appends a message whose body is data as it is.
func appendDataFrame(dst []byte, typ byte, data []byte) ([]byte, error) {
	p := plan{size: int64(len(data))}
	dst, err := p.begin(dst, typ)
	if err != nil {
		return dst, err
	}
	return append(dst, data...), nil
}

// appendStringFrame appends a message whose body is one string.
func appendStringFrame(dst []byte, typ byte, what, s string) ([]byte, error) {
	var p plan
	p.string(what, s)
	dst, err := p.begin(dst, typ)
	if err != nil {
		return dst, err
	}
	return appendString(dst, s), nil
}

func appendUint32(dst []byte, n uint32) []byte { return binary.BigEndian.AppendUint32(dst, n) }
func appendInt16(dst []byte, n int16) []byte   { return binary.BigEndian.AppendUint16(dst, uint16(n)) }
func appendCount(dst []byte, n int) []byte     { return binary.BigEndian.AppendUint16(dst, uint16(n)) }
func appendString(dst []byte, s string) []byte { return append(append(dst, s...), 0) }

func appendFormats(dst []byte, formats []int16) []byte {
	dst = appendCount(dst, len(formats))
	for _, f := range formats {
		dst = appendInt16(dst, f)
	}
	return dst
}

func appendOIDs(dst []byte, oids []uint32) []byte {
	dst = appendCount(dst, len(oids))
	for _, oid := range oids {
		dst = appendUint32(dst, oid)
	}
	return dst
}

func appendValue(dst, v []byte) []byte {
	if v == nil {
		return appendUint32(dst, nullLength)
	}
	return append(appendUint32(dst, uint32(len(v))), v...)
}

func appendValues(dst []byte, values [][]byte) []byte {
	dst = appendCount(dst, len(values))
	for _, v := range values {
		dst = appendValue(dst, v)
	}
	return dst
}
