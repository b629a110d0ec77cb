package types

import (
	"database/sql/driver"
	"fmt"
	"math/big"
	"strings"
)

// Numeric is a numeric with all its digits and its scale, or NaN, Infinity or
// -Infinity. The zero value is 0. Two values are == if they print alike, so
// 1.5 and 1.50 differ. For arithmetic, use [Numeric.Rat].
type Numeric struct {
	text string // as the server prints it, but empty for "0"
}

// ParseNumeric reads a decimal number with an optional exponent, or NaN,
// Infinity or -Infinity.
func ParseNumeric(text string) (Numeric, error) {
	var n Numeric
	if err := n.decodeText(detached, opaque, []byte(text), 0); err != nil {
		return n, fmt.Errorf("cannot parse a numeric: %w", err)
	}
	return n, nil
}

// String returns the number as the server prints it.
func (n Numeric) String() string {
	if n.text == "" {
		return "0"
	}
	return n.text
}

// Rat returns the exact value. It reports false for NaN and the infinities.
func (n Numeric) Rat() (*big.Rat, bool) { return new(big.Rat).SetString(n.String()) }

// MarshalText implements [encoding.TextMarshaler].
func (n Numeric) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Numeric) UnmarshalText(text []byte) error { return scan(n, text) }

// Value implements [driver.Valuer].
func (n Numeric) Value() (driver.Value, error) { return n.String(), nil }

// Scan implements [database/sql.Scanner].
func (n *Numeric) Scan(src any) error { return scan(n, src) }

// isPrintedNumeric reports whether text is a finite number other than zero, in the
// form that the server prints and a Numeric holds.
func isPrintedNumeric(text []byte) bool {
	if len(text) > 0 && text[0] == '-' {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > maxScale || (text[0] == '0' && len(text) > 1 && text[1] != '.') {
		return false
	}
	var digits byte
	point := false
	for i, b := range text {
		switch {
		case isDigit(b):
			digits |= b - '0'
		case b != '.' || point || i == 0 || i == len(text)-1:
			return false
		default:
			point = true
		}
	}
	return digits != 0
}

func (n *Numeric) decodeText(s *Settings, oid OID, text []byte, _ int) error {
	text, err := s.numberText(oid, Text, text)
	if err != nil {
		return err
	}
	if isSpecialNumber(text) {
		n.text = strings.TrimPrefix(string(text), "+")
		if strings.HasSuffix(n.text, "Inf") {
			n.text += "inity"
		}
		return nil
	}
	d, ok := parseDecimal(text)
	if !ok {
		return errNumber
	}
	if !d.fitsNumeric() {
		return errRange
	}
	out := make([]byte, 0, 64)
	high, low := d.span()
	if d.negative && high >= low {
		out = append(out, '-')
	}
	for power := max(high, 0); power >= -d.scale(); power-- {
		if power == -1 {
			out = append(out, '.')
		}
		out = append(out, '0'+d.digit(power))
	}
	if n.text = string(out); n.text == "0" {
		n.text = ""
	}
	return nil
}
