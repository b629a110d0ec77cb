package types

import (
	"database/sql/driver"
	"errors"
	"math"
)

// Bits is a bit or bit varying of Len bits. The first is the highest bit of
// Bytes[0].
type Bits struct {
	Bytes []byte
	Len   int
}

// Value implements [driver.Valuer].
func (b Bits) Value() (driver.Value, error) {
	if b.Len < 0 || (int64(b.Len)+7)/8 != int64(len(b.Bytes)) {
		return nil, errors.New("the length of the bit string does not match its bytes")
	}
	return string(b.appendText(nil)), nil
}

// Scan implements [database/sql.Scanner].
func (b *Bits) Scan(src any) error { return scan(b, src) }

func (b Bits) appendText(dst []byte) []byte {
	for i := range b.Len {
		dst = append(dst, '0'+b.Bytes[i/8]>>(7-i%8)&1)
	}
	return dst
}

func (b *Bits) decodeText(_ *Settings, oid OID, text []byte, _ int) error {
	packed, ok := packBits(nil, text)
	if !ok || isNumber(oid) {
		return errMismatch
	}
	*b = Bits{Bytes: packed, Len: len(text)}
	return nil
}

func packBits(dst, text []byte) ([]byte, bool) {
	for i, digit := range text {
		if digit != '0' && digit != '1' {
			return nil, false
		}
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= (digit - '0') << (7 - i%8)
	}
	return dst, true
}

func bitsToBinary(dst, text []byte) ([]byte, error) {
	dst, ok := packBits(appendInt32(dst, int32(len(text))), text)
	if !ok || int64(len(text)) > math.MaxInt32 {
		return nil, ErrNeedsText
	}
	return dst, nil
}

func bitsToText(dst, src []byte) ([]byte, error) {
	c := cursor{rest: src}
	n := c.int32()
	if c.failed || n < 0 || (int64(n)+7)/8 != int64(len(c.rest)) {
		return nil, ErrMalformed
	}
	return Bits{Bytes: c.rest, Len: int(n)}.appendText(dst), nil
}
