package types

import (
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"time"
)

// Interval is an interval with its three parts, which do not convert into one
// another: months differ in length, and so do days.
//
// As on the server, all parts at their greatest value stand for infinity, and
// all at their least for -infinity.
type Interval struct {
	Months       int32
	Days         int32
	Microseconds int64
}

var (
	plusInfinity  = Interval{math.MaxInt32, math.MaxInt32, math.MaxInt64}
	minusInfinity = Interval{math.MinInt32, math.MinInt32, math.MinInt64}
)

// String returns the interval in the ISO 8601 form, such as P1Y2M3DT4H5M6.7S.
func (v Interval) String() string { return string(v.appendISO(nil)) }

// Value implements [driver.Valuer].
func (v Interval) Value() (driver.Value, error) { return v.String(), nil }

// Scan implements [database/sql.Scanner].
func (v *Interval) Scan(src any) error { return scan(v, src) }

func (v *Interval) decodeText(_ *Settings, oid OID, text []byte, _ int) error {
	parsed, ok := parseInterval(text)
	if !ok || (oid != IntervalOID && oid != TimeOID && !isString(oid) && isBuiltin(oid)) {
		return errMismatch
	}
	*v = parsed
	return nil
}

func (v Interval) infinity() (sign int) {
	switch v {
	case plusInfinity:
		return 1
	case minusInfinity:
		return -1
	}
	return 0
}

// appendISO writes the one form that every IntervalStyle reads alike.
func (v Interval) appendISO(dst []byte) []byte {
	if sign := v.infinity(); sign != 0 {
		return append(dst, infinityText(sign)...)
	}
	if v == (Interval{}) {
		return append(dst, "PT0S"...)
	}
	dst = appendUnit(append(dst, 'P'), int64(v.Months/12), 'Y')
	dst = appendUnit(dst, int64(v.Months%12), 'M')
	dst = appendUnit(dst, int64(v.Days), 'D')
	if v.Microseconds == 0 {
		return dst
	}
	dst = appendUnit(append(dst, 'T'), v.Microseconds/3600e6, 'H')
	dst = appendUnit(dst, v.Microseconds/60e6%60, 'M')
	micros := v.Microseconds % 60e6
	if micros == 0 {
		return dst
	}
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	dst = strconv.AppendInt(dst, micros/1e6, 10)
	return append(appendFraction(dst, int(micros%1e6)*1000), 'S')
}

func appendUnit(dst []byte, n int64, unit byte) []byte {
	if n == 0 {
		return dst
	}
	return append(strconv.AppendInt(dst, n, 10), unit)
}

// appendPostgres writes the interval as the server does by default.
func (v Interval) appendPostgres(dst []byte) []byte {
	if sign := v.infinity(); sign != 0 {
		return append(dst, infinityText(sign)...)
	}
	start, afterNegative := len(dst), false
	for i, n := range [...]int32{v.Months / 12, v.Months % 12, v.Days} {
		if n == 0 {
			continue
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		dst = append(strconv.AppendInt(dst, int64(n), 10), [...]string{" year", " mon", " day"}[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
		dst, afterNegative = append(dst, ' '), n < 0
	}
	if v.Microseconds == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	if afterNegative && v.Microseconds > 0 {
		dst = append(dst, '+')
	}
	return appendMicros(dst, v.Microseconds)
}

func appendMicros(dst []byte, micros int64) []byte {
	seconds, fraction := micros/1e6, int(micros%1e6)
	if micros < 0 {
		dst, seconds, fraction = append(dst, '-'), -seconds, -fraction
	}
	return appendClock(dst, seconds, fraction*1000)
}

// appendDuration writes nanoseconds to numbers and strings, as database/sql
// does, and a time to everything else.
func appendDuration(dst []byte, oid OID, d time.Duration) ([]byte, error) {
	switch {
	case oid == untyped:
		return nil, ErrNeedsType
	case isNumber(oid) || isString(oid) || isJSON(oid) || oid == ByteaOID,
		oid == MoneyOID || oid == OIDOID || oid == XIDOID || oid == XID8OID || oid == CIDOID:
		return strconv.AppendInt(dst, int64(d), 10), nil
	}
	return appendMicros(dst, durationMicros(d)), nil
}

func durationMicros(d time.Duration) int64 {
	return int64(d/time.Second)*1e6 + roundMicros(int(d%time.Second))
}

func (s *Settings) decodeDuration(oid OID, format Format, src []byte) (time.Duration, error) {
	v, ok := readBinaryInterval(oid, format, src)
	if !ok {
		text, err := s.text(oid, format, src)
		if err != nil {
			return 0, err
		}
		if err := v.decodeText(s, oid, text, 0); err != nil {
			n, err := s.decodeInt(oid, format, src, math.MinInt64, math.MaxInt64)
			return time.Duration(n), err
		}
	}
	if v.Months != 0 {
		return 0, errors.New("months have no fixed length; scan into a types.Interval")
	}
	total := intervalSum{micros: v.Microseconds}
	total.add(&total.micros, int64(v.Days), microsPerDay)
	var nanos int64
	if total.add(&nanos, total.micros, 1000); total.overflow {
		return 0, errRange
	}
	return time.Duration(nanos), nil
}

// intervalSum adds up the fields of an interval's text.
type intervalSum struct {
	months, days, micros int64
	overflow             bool
}

func (t *intervalSum) add(part *int64, n, unit int64) {
	product := n * unit
	sum := *part + product
	if product/unit != n || (sum > *part) != (product > 0) {
		t.overflow = true
	}
	*part = sum
}

// addUnit adds a number of the unit that is named by its first letters.
func (t *intervalSum) addUnit(c *cursor, unit string, sign, n int64, nanos int) {
	switch unit {
	case "year":
		t.add(&t.months, sign*n, 12)
	case "mon":
		t.add(&t.months, sign*n, 1)
	case "day":
		t.add(&t.days, sign*n, 1)
	case "hour":
		t.add(&t.micros, sign*n, 3600e6)
	case "min":
		t.add(&t.micros, sign*n, 60e6)
	case "sec":
		t.add(&t.micros, sign*n, 1e6)
		t.add(&t.micros, sign*int64(nanos/1000), 1)
		nanos %= 1000
	default:
		c.fail()
	}
	if nanos != 0 {
		c.fail()
	}
}

// parseInterval reads the output of all four IntervalStyles. No text has two
// meanings among them, so it need not know the setting.
func parseInterval(text []byte) (Interval, bool) {
	switch parseInfinity(text) {
	case 1:
		return plusInfinity, true
	case -1:
		return minusInfinity, true
	}
	var t intervalSum
	c := cursor{rest: text}
	switch {
	case c.skip('P'):
		t.readISO(&c)
	case string(text) == "0" || string(text) == "@ 0":
		return Interval{}, true
	default:
		t.readFields(&c)
	}
	v := Interval{int32(t.months), int32(t.days), t.micros}
	return v, c.complete() && !t.overflow && int64(v.Months) == t.months && int64(v.Days) == t.days
}

var (
	isoDateUnits = map[byte]string{'Y': "year", 'M': "mon", 'D': "day"}
	isoTimeUnits = map[byte]string{'H': "hour", 'M': "min", 'S': "sec"}
)

func (t *intervalSum) readISO(c *cursor) {
	units := isoDateUnits
	for more := true; more; more = !c.done() {
		if c.skip('T') {
			units = isoTimeUnits
		}
		sign, n, nanos := c.sign(), c.digits(1, 18), c.nanos()
		t.addUnit(c, units[c.uint8()], sign, n, nanos)
	}
}

// readFields reads the other three styles:
//
//	-1 years -2 mons +3 days -04:05:06.7
//	@ 1 year 2 mons -3 days 4 hours 5 mins 6.7 secs ago
//	-1-2 +3 -4:05:06.7    -3 4:05:06.7
func (t *intervalSum) readFields(c *cursor) {
	flip, inherited := int64(1), int64(1)
	if n := len(c.rest) - len(" ago"); c.peek() == '@' && n > 0 && string(c.rest[n:]) == " ago" {
		c.rest, flip = c.rest[:n], -1
	}
	c.skipWord("@ ")
	for more := true; more; more = c.skip(' ') {
		sign := inherited
		if !isDigit(c.peek()) {
			sign = c.sign()
		}
		sign *= flip
		n, nanos := c.digits(1, 18), c.nanos()
		switch {
		case c.skip(':'):
			t.addUnit(c, "hour", sign, n, nanos)
			t.addUnit(c, "min", sign, c.digits(2, 2), 0)
			c.expect(':')
			t.addUnit(c, "sec", sign, c.digits(2, 2), c.nanos())
		case c.skip('-'):
			t.addUnit(c, "year", sign, n, nanos)
			t.addUnit(c, "mon", sign, c.digits(1, 2), 0)
		case len(c.rest) > 1 && c.rest[0] == ' ' && c.rest[1] >= 'a':
			c.skip(' ')
			unit := c.until(" ")
			if unit[len(unit)-1] == 's' {
				unit = unit[:len(unit)-1]
			}
			t.addUnit(c, string(unit), sign, n, nanos)
		case c.peek() == ' ':
			// Days in the SQL standard's style, whose sign covers the time too.
			t.addUnit(c, "day", sign, n, nanos)
			inherited = sign
		default:
			c.fail()
		}
	}
}

// intervalToBinary takes only the two forms that this package writes.
func intervalToBinary(dst, text []byte) ([]byte, error) {
	v, ok := parseInterval(text)
	// Servers before 15 keep the hours of their input in 32 bits.
	if hours := v.Microseconds / 3600e6; !ok || hours != int64(int32(hours)) {
		return nil, ErrNeedsText
	}
	var buf [64]byte
	if string(v.appendISO(buf[:0])) != string(text) && string(appendMicros(buf[:0], v.Microseconds)) != string(text) {
		return nil, ErrNeedsText
	}
	return appendInt32(appendInt32(appendInt64(dst, v.Microseconds), v.Days), v.Months), nil
}

// readBinaryInterval reports false unless src is a binary interval or time.
func readBinaryInterval(oid OID, format Format, src []byte) (v Interval, ok bool) {
	switch {
	case format == Text:
	case oid == IntervalOID && len(src) == 16:
		v.Days, v.Months = int32(binary.BigEndian.Uint32(src[8:])), int32(binary.BigEndian.Uint32(src[12:]))
		v.Microseconds, ok = int64(binary.BigEndian.Uint64(src)), true
	case oid == TimeOID && len(src) == 8:
		v.Microseconds = int64(binary.BigEndian.Uint64(src))
		ok = v.Microseconds >= 0 && v.Microseconds <= microsPerDay
	}
	return v, ok
}

func intervalToText(dst, src []byte) ([]byte, error) {
	v, ok := readBinaryInterval(IntervalOID, Binary, src)
	if !ok {
		return nil, ErrMalformed
	}
	return v.appendPostgres(dst), nil
}
