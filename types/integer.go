package types

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// parseInt reads an optional minus sign and digits that fit an int64.
func parseInt(text []byte) (int64, bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 19 {
		return 0, false
	}
	var n uint64
	for _, b := range text {
		if !isDigit(b) {
			return 0, false
		}
		n = n*10 + uint64(b-'0')
	}
	if negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n <= math.MaxInt64
}

// readInt reads a value of one of the three integer types.
func readInt(oid OID, format Format, src []byte) (int64, error) {
	switch {
	case format == Text:
		if n, ok := parseInt(src); ok {
			return n, nil
		}
		// Other servers may pad a number, or give it a plus sign.
		if n, err := strconv.ParseInt(string(bytes.Trim(src, whitespace)), 10, 64); err == nil {
			return n, nil
		}
	case len(src) == 4 && oid == Int4OID:
		return int64(int32(binary.BigEndian.Uint32(src))), nil
	case len(src) == 8 && oid == Int8OID:
		return int64(binary.BigEndian.Uint64(src)), nil
	case len(src) == 2 && oid == Int2OID:
		return int64(int16(binary.BigEndian.Uint16(src))), nil
	}
	return 0, ErrMalformed
}

// decodeInt reads any value that is a whole number from least to most.
func (s *Settings) decodeInt(oid OID, format Format, src []byte, least, most int64) (n int64, err error) {
	if isInteger(oid) {
		n, err = readInt(oid, format, src)
	} else {
		n, err = s.convertToInt(oid, format, src)
	}
	if err == nil && (n < least || n > most) {
		return 0, errRange
	}
	return n, err
}

func (s *Settings) convertToInt(oid OID, format Format, src []byte) (int64, error) {
	if format == Text && !isFloat(oid) && oid != ByteaOID && oid != BitOID && oid != VarbitOID && oid != IntervalOID {
		if n, ok := parseInt(src); ok {
			return n, nil
		}
	}
	n, err := s.decodeBigInt(oid, format, src)
	if err != nil {
		return 0, err
	}
	if !n.IsInt64() {
		return 0, errRange
	}
	return n.Int64(), nil
}

func (s *Settings) decodeBigInt(oid OID, format Format, src []byte) (*big.Int, error) {
	r, err := s.decodeRat(oid, format, src)
	if err != nil {
		return nil, err
	}
	if !r.IsInt() {
		return nil, errFraction
	}
	return r.Num(), nil
}

func appendBinaryInt(dst []byte, oid OID, n int64) ([]byte, error) {
	switch {
	case oid == Int8OID:
		return appendInt64(dst, n), nil
	case oid == Int4OID && n == int64(int32(n)):
		return appendInt32(dst, int32(n)), nil
	case oid == Int2OID && n == int64(int16(n)):
		return appendInt16(dst, int16(n)), nil
	}
	return nil, errRange
}

// decodeBool takes a bool, and any other value whose text spells one.
func (s *Settings) decodeBool(oid OID, format Format, src []byte) (bool, error) {
	if oid == BoolOID {
		if format != Text && len(src) == 1 {
			return src[0] != 0, nil
		}
		if b, ok := parseBool(src); ok && format == Text {
			return b, nil
		}
		return false, ErrMalformed
	}
	text, err := s.text(oid, format, src)
	if err != nil {
		return false, err
	}
	if b, ok := parseBool(text); ok {
		return b, nil
	}
	return false, errMismatch
}

// parseBool reads what the server's own input function does: a word in any case,
// or enough of its start to tell which it is.
func parseBool(text []byte) (value, ok bool) {
	if len(text) == 1 && (text[0] == 't' || text[0] == 'f') {
		return text[0] == 't', true
	}
	text = bytes.Trim(text, whitespace)
	starts := func(word string) bool {
		return len(text) <= len(word) && strings.EqualFold(string(text), word[:len(text)])
	}
	yes := starts("true") || starts("yes") || starts("on") || starts("1")
	no := starts("false") || starts("no") || starts("off") || starts("0")
	return yes, yes != no
}

func appendBinaryBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}
