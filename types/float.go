package types

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
)

func floatBits(oid OID) int {
	if oid == Float4OID {
		return 32
	}
	return 64
}

// readFloat returns the value of a float4 or float8.
func readFloat(oid OID, format Format, src []byte) (float64, error) {
	switch {
	case format == Text:
		f, err := strconv.ParseFloat(string(src), floatBits(oid))
		if err == nil {
			return f, nil
		}
		// With a low extra_float_digits, the greatest floats are printed rounded up
		// and out of range.
		if math.IsInf(f, 0) && oid == Float4OID {
			return math.Copysign(math.MaxFloat32, f), nil
		} else if math.IsInf(f, 0) {
			return math.Copysign(math.MaxFloat64, f), nil
		}
	case len(src) == 8 && oid == Float8OID:
		return math.Float64frombits(binary.BigEndian.Uint64(src)), nil
	case len(src) == 4 && oid == Float4OID:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(src))), nil
	}
	return 0, ErrMalformed
}

// decodeFloat returns the float of the given size that is nearest to a number.
func (s *Settings) decodeFloat(oid OID, format Format, src []byte, bits int) (float64, error) {
	// A float8 is rounded twice on its way to a float32, as it is from binary.
	if format == Text && (oid == NumericOID || oid == Float4OID || isString(oid) || (oid == Float8OID && bits == 64)) {
		if f, ok := parseShortFloat(src, bits); ok {
			return f, nil
		}
	}
	if isFloat(oid) {
		if format == Text && bits == 64 {
			oid = Float8OID // the digits of a float4 are there already; see widen
		}
		f, err := readFloat(oid, format, src)
		switch {
		case err != nil || floatBits(oid) == bits:
			return f, err
		case bits == 64:
			return widen(f), nil
		case math.IsInf(float64(float32(f)), 0) && !math.IsInf(f, 0):
			return 0, errRange
		}
		return float64(float32(f)), nil
	}
	text, err := s.numberText(oid, format, src)
	if err != nil {
		return 0, err
	}
	// ParseFloat alone would also take hexadecimal.
	if _, ok := parseDecimal(text); !ok && !isSpecialNumber(text) {
		return 0, errNumber
	}
	f, err := strconv.ParseFloat(string(text), bits)
	if err != nil {
		return 0, errRange
	}
	return f, nil
}

// maxExactDigits is the most digits that any float64 keeps.
const maxExactDigits = 15

var powersOfTen = [maxExactDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// parseShortFloat reads a number of few digits and no exponent. The digits and the
// power of ten are both exact in a float64, so their quotient is the nearest float.
func parseShortFloat(text []byte, bits int) (float64, bool) {
	sign := 1.0
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	if len(text) == 0 || len(text) > maxExactDigits {
		return 0, false
	}
	var n int64
	scale := 0
	for i, b := range text {
		switch {
		case isDigit(b):
			n = n*10 + int64(b-'0')
		case b != '.' || scale != 0 || i == len(text)-1:
			return 0, false
		default:
			scale = len(text) - 1 - i
		}
	}
	f := math.Copysign(float64(n)/powersOfTen[scale], sign)
	if bits == 32 {
		return float64(float32(f)), narrowsAsItsText(f)
	}
	return f, true
}

// narrowsAsItsText reports whether float32(f) is sure to be the float32 nearest to any
// text that reads as f. Exactly halfway between two, the text may lie on either side.
func narrowsAsItsText(f float64) bool {
	const dropped, halfway = 1<<29 - 1, 1 << 28
	abs := math.Abs(f)
	return f == 0 || (abs >= 0x1p-126 && abs <= math.MaxFloat32 && math.Float64bits(f)&dropped != halfway)
}

// widen gives a float4 the value of its digits, 0.1 and not 0.10000000149.
func widen(f float64) float64 {
	if f == math.Trunc(f) && math.Abs(f) < 1<<24 {
		return f
	}
	var buf [32]byte
	text := appendServerFloat(buf[:0], f, 32)
	if f, ok := parseShortFloat(text, 64); ok {
		return f
	}
	f, _ = strconv.ParseFloat(string(text), 64) // any float's text parses
	return f
}

// fitsFloat reports whether a float64 holds a number exactly, or prints it back
// digit for digit.
func fitsFloat(text []byte) bool {
	if _, short := parseShortFloat(text, 64); short {
		return true
	}
	d, ok := parseDecimal(text)
	f, err := strconv.ParseFloat(string(text), 64)
	if !ok || err != nil || (f == 0 && !d.isZero()) {
		return false
	}
	var buf [32]byte
	if printed, _ := parseDecimal(strconv.AppendFloat(buf[:0], f, 'e', -1, 64)); d.sameDigits(printed) {
		return true
	}
	if printed, _ := parseDecimal(appendServerFloat(buf[:0], f, 64)); d.sameDigits(printed) {
		return true
	}
	r, ok := new(big.Rat).SetString(string(text))
	return ok && r.Cmp(new(big.Rat).SetFloat64(f)) == 0
}

// appendFloat writes an argument. It has no exponent, so that a whole number
// suits an integer parameter, and within their range it has all its digits.
func appendFloat(dst []byte, f float64) []byte {
	if abs := math.Abs(f); abs >= 1<<53 && abs <= 1<<63 {
		return strconv.AppendFloat(dst, f, 'f', 0, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// appendServerFloat writes a float as the server does.
func appendServerFloat(dst []byte, f float64, bits int) []byte {
	plainBelow, denseBelow := 1e15, float64(1<<53)
	if bits == 32 {
		plainBelow, denseBelow = 1e6, 1<<24
	}
	switch abs := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case bits == 32 && abs == 0x1p-12:
		// The one tie in the last digit that strconv's shortest form rounds up.
		return strconv.AppendFloat(dst, f, 'f', 11, bits)
	case abs >= denseBelow:
		return appendLargeFloat(dst, f, bits)
	case abs == 0 || (abs < plainBelow && (abs >= 1e-4 || (bits == 32 && float32(abs) == 1e-4))):
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, bits)
}

// appendLargeFloat differs from strconv in one way. The shortest digits of a
// large float may lie exactly halfway to its neighbour, as 1e23 does, and the
// server then prints more.
func appendLargeFloat(dst []byte, f float64, bits int) []byte {
	var buf [32]byte
	text := strconv.AppendFloat(buf[:0], f, 'e', -1, bits)
	for precision := max(bytes.IndexByte(text, 'e')-3, 0); !strictlyNearest(text, f, bits); precision++ {
		text = strconv.AppendFloat(buf[:0], f, 'e', precision, bits)
	}
	return append(dst, text...)
}

// strictlyNearest reports whether text reads as f however ties are broken.
func strictlyNearest(text []byte, f float64, bits int) bool {
	if parsed, err := strconv.ParseFloat(string(text), bits); err != nil || parsed != f {
		return false
	}
	r, _ := new(big.Rat).SetString(string(text))
	mirrored := r.Sub(r.Add(r, r), new(big.Rat).SetFloat64(f)) // the neighbour, if text is halfway
	if bits == 32 {
		other, exact := mirrored.Float32()
		return !exact || float64(other) == f
	}
	other, exact := mirrored.Float64()
	return !exact || other == f
}

func appendBinaryFloat(dst []byte, oid OID, f float64) []byte {
	if math.IsNaN(f) {
		f = math.Float64frombits(0x7ff8 << 48) // the NaN that the server's parser makes
	}
	if oid == Float4OID {
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f))
}

func floatToBinary(dst []byte, oid OID, text []byte) ([]byte, error) {
	d, ok := parseDecimal(text)
	if !ok && !isSpecialNumber(text) {
		return nil, ErrNeedsText
	}
	f, err := strconv.ParseFloat(string(text), floatBits(oid))
	if err != nil || (f == 0 && !d.isZero()) {
		return nil, errRange
	}
	return appendBinaryFloat(dst, oid, f), nil
}
