package types

import (
	"errors"
	"math/big"
	"strconv"
)

// decimal is the text of a finite number, taken apart without copying.
type decimal struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

// Limits of the numeric type, in decimal digits.
const (
	maxWholeDigits = 131072
	maxScale       = 16383
)

func parseDecimal(text []byte) (d decimal, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		d.negative, text = text[0] == '-', text[1:]
	}
	d.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		d.fraction, text = cutDigits(text[1:])
	}
	c := cursor{rest: text}
	if c.skip('e') || c.skip('E') {
		d.exponent = int(c.sign() * c.digits(1, 6))
	}
	return d, c.complete() && len(d.whole)+len(d.fraction) > 0
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isSpecialNumber(text []byte) bool {
	switch string(text) {
	case "NaN", "Infinity", "-Infinity", "+Inf", "-Inf":
		return true
	}
	return false
}

// digit returns the digit that counts multiples of 10**power.
func (d decimal) digit(power int) byte {
	switch power -= d.exponent; {
	case power >= 0 && power < len(d.whole):
		return d.whole[len(d.whole)-1-power] - '0'
	case power < 0 && -power <= len(d.fraction):
		return d.fraction[-power-1] - '0'
	}
	return 0
}

// span returns the powers of the first and last digits that are not zero.
// For zero, high is less than low.
func (d decimal) span() (high, low int) {
	high, low = len(d.whole)-1+d.exponent, d.exponent-len(d.fraction)
	for high >= low && d.digit(high) == 0 {
		high--
	}
	if high < low {
		return -1, 0
	}
	for d.digit(low) == 0 {
		low++
	}
	return high, low
}

func (d decimal) isZero() bool {
	high, low := d.span()
	return high < low
}

func (d decimal) scale() int { return max(len(d.fraction)-d.exponent, 0) }

func (d decimal) fitsNumeric() bool {
	high, _ := d.span()
	return high < maxWholeDigits && d.scale() <= maxScale
}

func (d decimal) sameDigits(other decimal) bool {
	high, low := d.span()
	if h, l := other.span(); h != high || l != low {
		return false
	}
	for power := low; power <= high; power++ {
		if d.digit(power) != other.digit(power) {
			return false
		}
	}
	return true
}

// numberText returns the text of a value that may be a number. The digits of a
// bit string, a bytea or an interval are not one.
func (s *Settings) numberText(oid OID, format Format, src []byte) ([]byte, error) {
	if oid == BitOID || oid == VarbitOID || oid == ByteaOID || oid == IntervalOID {
		return nil, errMismatch
	}
	return s.text(oid, format, src)
}

func (s *Settings) decodeRat(oid OID, format Format, src []byte) (*big.Rat, error) {
	if isFloat(oid) {
		f, err := readFloat(oid, format, src)
		if err != nil {
			return nil, err
		}
		if r := new(big.Rat).SetFloat64(f); r != nil {
			return r, nil
		}
		return nil, errRange
	}
	text, err := s.numberText(oid, format, src)
	if err != nil {
		return nil, err
	}
	d, ok := parseDecimal(text)
	if !ok && !isSpecialNumber(text) {
		return nil, errNumber
	}
	if ok && d.fitsNumeric() {
		if r, ok := new(big.Rat).SetString(string(text)); ok {
			return r, nil
		}
	}
	return nil, errRange
}

func appendRat(dst []byte, r *big.Rat) ([]byte, error) {
	digits, exact := r.FloatPrec()
	if !exact {
		return nil, errors.New("the fraction has no finite decimal form; round it first")
	}
	return append(dst, r.FloatString(digits)...), nil
}

// The sign word of a binary numeric.
const (
	numericPositive = 0x0000
	numericNegative = 0x4000
	numericNaN      = 0xc000
	numericPlusInf  = 0xd000
	numericMinusInf = 0xf000
)

func appendNumericHeader(dst []byte, groups, weight, sign, scale int) []byte {
	for _, n := range [...]int{groups, weight, sign, scale} {
		dst = appendInt16(dst, int16(n))
	}
	return dst
}

// numericToBinary writes groups of four digits; weight is the first one's power.
func numericToBinary(dst, text []byte) ([]byte, error) {
	switch string(text) {
	case "NaN":
		return appendNumericHeader(dst, 0, 0, numericNaN, 0), nil
	case "Infinity", "+Inf":
		return appendNumericHeader(dst, 0, 0, numericPlusInf, 0), nil
	case "-Infinity", "-Inf":
		return appendNumericHeader(dst, 0, 0, numericMinusInf, 0), nil
	}
	d, ok := parseDecimal(text)
	if !ok {
		return nil, ErrNeedsText
	}
	if !d.fitsNumeric() {
		return nil, errRange
	}
	high, low := d.span()
	if high < low {
		return appendNumericHeader(dst, 0, 0, numericPositive, d.scale()), nil
	}
	sign := numericPositive
	if d.negative {
		sign = numericNegative
	}
	first, last := high>>2, low>>2
	dst = appendNumericHeader(dst, first-last+1, first, sign, d.scale())
	for weight := first; weight >= last; weight-- {
		var group int16
		for power := 4*weight + 3; power >= 4*weight; power-- {
			group = group*10 + int16(d.digit(power))
		}
		dst = appendInt16(dst, group)
	}
	return dst, nil
}

func numericToText(dst, src []byte) ([]byte, error) {
	c := cursor{rest: src}
	count, weight, sign, scale := int(c.uint16()), int(int16(c.uint16())), c.uint16(), int(c.uint16())
	if c.failed || len(c.rest) != 2*count || scale > maxScale {
		return nil, ErrMalformed
	}
	switch sign {
	case numericNaN:
		return append(dst, "NaN"...), nil
	case numericPlusInf:
		return append(dst, "Infinity"...), nil
	case numericMinusInf:
		return append(dst, "-Infinity"...), nil
	case numericNegative:
		dst = append(dst, '-')
	case numericPositive:
	default:
		return nil, ErrMalformed
	}
	top, point := max(weight, 0), 0
	for w := top; 4*w+3 >= -scale; w-- {
		group := 0
		if w <= weight && !c.done() {
			group = int(c.uint16())
		}
		if group > 9999 {
			return nil, ErrMalformed
		}
		if w == -1 {
			dst = append(dst, '.')
			point = len(dst)
		}
		if w == top {
			dst = strconv.AppendInt(dst, int64(group), 10)
		} else {
			dst = appendTwoDigits(appendTwoDigits(dst, group/100), group%100)
		}
	}
	if scale > 0 {
		dst = dst[:point+scale]
	}
	return dst, nil
}
