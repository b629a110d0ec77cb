package pgcopy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/pqwire/pqwire/internal/copyin"
	"github.com/pqwire/pqwire/internal/literal"
)

var errBadRow = errors.New("a COPY row does not have the fields that were described")

// A splitter cuts rows into fields. The server sends one row in each CopyData.
type splitter struct {
	binary    bool
	sawHeader bool
	charset   literal.Charset
	unescaped []byte
}

// row fills fields, with nil for NULL, and reports whether data held a row.
func (s *splitter) row(fields [][]byte, data []byte) (bool, error) {
	if !s.binary {
		err := s.textRow(fields, data)
		return err == nil, err
	}
	if !s.sawHeader {
		if data, s.sawHeader = bytes.CutPrefix(data, []byte(copyin.BinaryHeader)); !s.sawHeader {
			return false, errors.New("binary COPY data has an unknown header")
		}
	}
	if len(data) == 0 || string(data) == copyin.BinaryTrailer {
		return false, nil
	}
	err := binaryRow(fields, data)
	return err == nil, err
}

func binaryRow(fields [][]byte, data []byte) error {
	if len(data) < 2 || int(binary.BigEndian.Uint16(data)) != len(fields) {
		return errBadRow
	}
	data = data[2:]
	for i := range fields {
		if len(data) < 4 {
			return errBadRow
		}
		size := int(int32(binary.BigEndian.Uint32(data)))
		switch data = data[4:]; {
		case size == -1:
			fields[i] = nil
		case size < 0 || size > len(data):
			return errBadRow
		default:
			fields[i], data = data[:size:size], data[size:]
		}
	}
	if len(data) > 0 {
		return errBadRow
	}
	return nil
}

func (s *splitter) textRow(fields [][]byte, data []byte) error {
	line, whole := bytes.CutSuffix(data, []byte("\n"))
	if !whole {
		return errBadRow
	}
	escaped := bytes.IndexByte(line, '\\') >= 0
	if escaped {
		s.unescaped = slices.Grow(s.unescaped[:0], len(line))
	}
	more := len(fields) > 0 || len(line) > 0
	for i := range fields {
		if !more {
			return errBadRow
		}
		var field []byte
		field, line, more = bytes.Cut(line, []byte("\t"))
		if escaped {
			field = s.unescape(field)
		}
		fields[i] = slices.Clip(field)
	}
	if more {
		return errBadRow
	}
	return nil
}

// controls are the escapes that the server writes, beside the doubled backslash.
var controls = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}

func (s *splitter) unescape(field []byte) []byte {
	switch {
	case string(field) == `\N`:
		return nil
	case bytes.IndexByte(field, '\\') < 0:
		return field
	}
	start := len(s.unescaped)
	for i := 0; i < len(field); i++ {
		b := field[i]
		if s.charset.Leads(b) && i+1 < len(field) { // the server escapes no part of a character
			s.unescaped = append(s.unescaped, b)
			i++
			b = field[i]
		} else if b == '\\' && i+1 < len(field) {
			i++
			if b = field[i]; controls[b] != 0 {
				b = controls[b]
			}
		}
		s.unescaped = append(s.unescaped, b)
	}
	return s.unescaped[start:]
}
