package types

import (
	"bytes"
	"errors"
	"strconv"
	"time"
)

// civil is a date and time as it is written. Year 0 is 1 BC, as in Go.
type civil struct {
	year, month, day int
	seconds, nanos   int // since midnight; 24:00 is allowed
	offset           int // seconds east, if hasOffset
	hasOffset        bool
}

const secondsPerDay = 24 * 60 * 60

func (v *civil) valid() bool {
	if v.month < 1 || v.month > 12 || v.day < 1 {
		return false
	}
	return v.day <= 28 || v.day <= time.Date(v.year, time.Month(v.month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

// days counts from 1970-01-01. Years are taken to begin in March, which puts
// the leap day last, and are shifted by whole cycles to keep them positive.
func (v *civil) days() int64 {
	const cycles, daysPerCycle, daysTo1970 = 1 << 15, 146097, 719468
	year, month := uint64(v.year+400*cycles), uint64(v.month+9)%12
	year -= month / 10
	days := year*365 + year/4 - year/100 + year/400 + (153*month+2)/5 + uint64(v.day-1)
	return int64(days) - cycles*daysPerCycle - daysTo1970
}

// instant takes a reading without an offset as UTC.
func (v *civil) instant() time.Time {
	return time.Unix(v.days()*secondsPerDay+int64(v.seconds-v.offset), int64(v.nanos)).UTC()
}

// clock takes hh:mm:ss and a fraction.
func (c *cursor) clock(v *civil) {
	hour, minute, second := c.pairs(':')
	v.seconds, v.nanos = hour*3600+minute*60+second, c.nanos()
	if minute > 59 || second > 59 || v.seconds > secondsPerDay || (v.seconds == secondsPerDay && v.nanos > 0) {
		c.fail()
	}
}

// zoneOffset takes an optional ISO offset.
func (c *cursor) zoneOffset(v *civil) {
	switch c.peek() {
	case 'Z':
		v.hasOffset = c.skip('Z')
	case '+', '-':
		v.hasOffset = true
		if digits, _ := cutDigits(c.rest[1:]); len(digits) != len("hhmm") {
			v.offset = c.offset()
			return
		}
		// Other servers leave out the colon.
		sign, hours, minutes := int(c.sign()), c.twoDigits(), c.twoDigits()
		if v.offset = sign * (hours*3600 + minutes*60); minutes > 59 {
			c.fail()
		}
	}
}

func (v *civil) finish(bc bool) bool {
	if v.year < 1 {
		return false
	}
	if bc {
		v.year = 1 - v.year
	}
	return v.valid()
}

func parseISO(text []byte) (v civil, ok bool) {
	c := cursor{rest: text}
	century := 0
	for n := 0; n < 2 || (n < 5 && len(c.rest) > 2 && c.rest[2] != '-'); n++ {
		century = century*10 + c.digit()
	}
	v.year, v.month, v.day = c.pairs('-')
	v.year += century * 100
	if len(c.rest) > len(" BC") && (c.skip(' ') || c.skip('T')) {
		c.clock(&v)
		c.zoneOffset(&v)
	}
	ok = v.finish(c.skipWord(" BC")) && c.complete()
	return v, ok
}

// parseClock reads a time or timetz, which every DateStyle prints alike.
func parseClock(text []byte) (v civil, ok bool) {
	c := cursor{rest: text}
	v.month, v.day = 1, 1
	c.clock(&v)
	c.zoneOffset(&v)
	return v, c.complete()
}

var (
	errDateSyntax = errors.New("the text is not a date in any known DateStyle")
	errDateOrder  = errors.New("the day cannot be told from the month, as the request may have changed DateStyle; set it to ISO, or in a request of its own")
)

// parseStyled reads the SQL, German and Postgres styles:
//
//	01/02/2024 03:04:05 CET    02.01.2024 03:04:05 CET
//	01-02-2024                 Tue Jan 02 03:04:05 2024 CET
func (s *Settings) parseStyled(text []byte, zoned bool) (v civil, err error) {
	text, bc := bytes.CutSuffix(text, []byte(" BC"))
	c := cursor{rest: text}
	style := stylePostgres
	if isDigit(c.peek()) {
		style, err = s.numericDate(&c, &v)
	} else {
		namedDate(&c, &v)
	}
	var abbreviation []byte
	if c.skip(' ') {
		abbreviation, zoned = c.take(len(c.rest)), true
	}
	if !v.finish(bc) || !c.complete() {
		return v, errDateSyntax
	}
	if err != nil || !zoned {
		return v, err
	}
	if s.isUnsettled() || style != s.dateStyle {
		return v, errUnsettledZone
	}
	v.hasOffset = true
	v.offset, err = s.zone.resolve(v.instant(), string(abbreviation))
	return v, err
}

func (s *Settings) numericDate(c *cursor, v *civil) (style dateStyle, err error) {
	v.month = c.twoDigits()
	separator := c.uint8()
	v.day = c.twoDigits()
	c.expect(separator)
	v.year = int(c.digits(4, 7))
	if c.skip(' ') {
		c.clock(v)
	}
	switch separator {
	case '/':
		style = styleSQL
	case '-':
		style = stylePostgres
	case '.':
		style = styleGerman
	default:
		c.fail()
	}
	dayFirst := s.dayFirst
	switch {
	case style == styleGerman || v.month > 12:
		dayFirst = true
	case v.day > 12 || v.day == v.month:
		dayFirst = false
	case s.isUnsettled() || style != s.dateStyle:
		err = errDateOrder
	}
	if dayFirst {
		v.month, v.day = v.day, v.month
	}
	return style, err
}

func namedDate(c *cursor, v *civil) {
	c.take(len("Mon"))
	for range 2 {
		c.expect(' ')
		if isDigit(c.peek()) {
			v.day = c.twoDigits()
			continue
		}
		name := c.take(len("Jan"))
		for month := time.January; month <= time.December; month++ {
			if month.String()[:3] == string(name) {
				v.month = int(month)
			}
		}
	}
	c.expect(' ')
	c.clock(v)
	c.expect(' ')
	v.year = int(c.digits(4, 7))
}

func appendTwoDigits(dst []byte, n int) []byte {
	return append(dst, byte('0'+n/10), byte('0'+n%10))
}

// appendFraction writes a fraction of a second without trailing zeros.
func appendFraction(dst []byte, nanos int) []byte {
	if nanos == 0 {
		return dst
	}
	point := len(dst)
	dst = strconv.AppendInt(dst, int64(nanos)+1e9, 10)
	dst[point] = '.'
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendClock(dst []byte, seconds int64, nanos int) []byte {
	if seconds < 10*3600 {
		dst = append(dst, '0')
	}
	dst = strconv.AppendInt(dst, seconds/3600, 10)
	dst = appendTwoDigits(append(dst, ':'), int(seconds/60%60))
	dst = appendTwoDigits(append(dst, ':'), int(seconds%60))
	return appendFraction(dst, nanos)
}

// appendOffset writes an offset as the server does, or as RFC 3339 does.
func appendOffset(dst []byte, offset int, rfc3339 bool) []byte {
	switch {
	case offset == 0 && rfc3339:
		return append(dst, 'Z')
	case offset < 0:
		dst, offset = append(dst, '-'), -offset
	default:
		dst = append(dst, '+')
	}
	dst = appendClock(dst, int64(offset), 0)
	if offset%3600 == 0 && !rfc3339 {
		return dst[:len(dst)-len(":00:00")]
	}
	if offset%60 == 0 {
		return dst[:len(dst)-len(":00")]
	}
	return dst
}

// appendISO writes the parts of t that the type has, in the ISO style. With a
// year of four digits or more, that reads the same under every DateStyle.
func appendISO(dst []byte, oid OID, t time.Time, rfc3339 bool) []byte {
	_, offset := t.Zone()
	wall := t.UTC().Add(time.Duration(offset) * time.Second)
	year, month, day := wall.Date()
	bc := year < 1
	if bc {
		year = 1 - year
	}
	for limit := 1000; limit > year; limit /= 10 {
		dst = append(dst, '0')
	}
	dst = strconv.AppendInt(dst, int64(year), 10)
	dst = appendTwoDigits(append(dst, '-'), int(month))
	dst = appendTwoDigits(append(dst, '-'), day)
	if oid != DateOID {
		_, seconds := splitDays(wall.Unix())
		dst = appendClock(append(dst, ' '), seconds, t.Nanosecond())
	}
	if oid == TimestamptzOID {
		dst = appendOffset(dst, offset, rfc3339)
	}
	if bc {
		dst = append(dst, " BC"...)
	}
	return dst
}

func splitDays(unix int64) (days, seconds int64) {
	days, seconds = unix/secondsPerDay, unix%secondsPerDay
	if seconds < 0 {
		return days - 1, seconds + secondsPerDay
	}
	return days, seconds
}
