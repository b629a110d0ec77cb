package types

import (
	"bytes"
	"database/sql/driver"
	"math"
	"time"
)

// Timestamp is a date, timestamp or timestamptz that may be infinite.
type Timestamp struct {
	Time time.Time
	// Infinity is positive for infinity and negative for -infinity. Time counts
	// only when it is zero.
	Infinity int
}

// Value implements [driver.Valuer].
func (t Timestamp) Value() (driver.Value, error) {
	if t.Infinity != 0 {
		return infinityText(t.Infinity), nil
	}
	return t.Time, nil
}

// Scan implements [database/sql.Scanner].
func (t *Timestamp) Scan(src any) error {
	if finite, ok := src.(time.Time); ok {
		*t = Timestamp{Time: finite}
		return nil
	}
	return scan(t, src)
}

func infinityText(sign int) string {
	if sign < 0 {
		return "-infinity"
	}
	return "infinity"
}

func parseInfinity(text []byte) (sign int) {
	switch string(text) {
	case "infinity", "Infinity", "+infinity":
		return 1
	case "-infinity", "-Infinity":
		return -1
	}
	return 0
}

// The server counts from 2000-01-01. Its ranges begin at 4714-11-24 BC and end
// before 294277-01-01 for timestamps and 5874898-01-01 for dates.
const (
	epochUnix       = 946684800
	firstDay        = -2451545
	endTimestampDay = 106751983
	endDateDay      = 2145031949
	microsPerDay    = secondsPerDay * 1_000_000
	maxOffset       = 16*3600 - 1
	endOfDayUnix    = -62167132800 // 0000-01-02 00:00, which stands for 24:00
)

// decodeTimestamp reads any date or time. A time of day falls on 0000-01-01.
func (s *Settings) decodeTimestamp(oid OID, format Format, src []byte) (Timestamp, error) {
	if format != Text && isDated(oid) {
		return s.readBinaryTimestamp(oid, src)
	}
	if !isDated(oid) {
		if v, ok := readBinaryInterval(oid, format, src); ok && oid == TimeOID {
			return Timestamp{Time: time.UnixMicro((endOfDayUnix-secondsPerDay)*1e6 + v.Microseconds).UTC()}, nil
		}
		if !isClock(oid) && !isString(oid) && !isJSON(oid) && isBuiltin(oid) {
			return Timestamp{}, errMismatch
		}
		var err error
		if src, err = s.text(oid, format, src); err != nil {
			return Timestamp{}, err
		}
		if isJSON(oid) {
			src = bytes.Trim(src, `"`)
		}
		if v, ok := parseClock(src); ok {
			return Timestamp{Time: utcZone.at(v.instant(), v.offset)}, nil
		}
	}
	v, ok := parseISO(src)
	if !ok {
		if sign := parseInfinity(src); sign != 0 {
			return Timestamp{Infinity: sign}, nil
		}
		if isString(oid) || isJSON(oid) {
			return Timestamp{}, errMismatch // DateStyle says nothing about stored text
		}
		var err error
		if v, err = s.parseStyled(src, oid == TimestamptzOID); err != nil {
			return Timestamp{}, err
		}
	}
	t := v.instant()
	if v.hasOffset {
		t = s.zone.at(t, v.offset)
	}
	return Timestamp{Time: t}, nil
}

func (s *Settings) readBinaryTimestamp(oid OID, src []byte) (Timestamp, error) {
	c := cursor{rest: src}
	var n, greatest int64
	if oid == DateOID {
		n, greatest = int64(c.int32()), math.MaxInt32
	} else {
		n, greatest = c.int64(), math.MaxInt64
	}
	switch {
	case !c.complete():
		return Timestamp{}, ErrMalformed
	case n == greatest:
		return Timestamp{Infinity: 1}, nil
	case n == -greatest-1:
		return Timestamp{Infinity: -1}, nil
	case oid == DateOID:
		return Timestamp{Time: time.Unix(epochUnix+n*secondsPerDay, 0).UTC()}, nil
	}
	t := time.Unix(epochUnix+n/1e6, n%1e6*1000)
	if oid == TimestamptzOID && s.zone.loc != nil {
		return Timestamp{Time: t.In(s.zone.loc)}, nil
	}
	return Timestamp{Time: t.UTC()}, nil
}

func (t Timestamp) appendText(dst []byte, oid OID) []byte {
	if t.Infinity != 0 {
		return append(dst, infinityText(t.Infinity)...)
	}
	return appendISO(dst, oid, t.Time, false)
}

// appendTime writes an argument. Each date and time type takes its own part
// of the one text, so only 24:00 needs to know the type.
func appendTime(dst []byte, oid OID, t time.Time) ([]byte, error) {
	// Further out, time.Time's own arithmetic overflows and wraps around.
	if unix := t.Unix(); unix < -1<<50 || unix > 1<<50 {
		return nil, errRange
	}
	if _, offset := t.Zone(); t.Unix()+int64(offset) == endOfDayUnix && t.Nanosecond() == 0 {
		if oid == untyped {
			return nil, ErrNeedsType
		}
		if isClock(oid) || oid == opaque {
			return appendOffset(append(dst, "24:00:00"...), offset, false), nil
		}
	}
	return appendISO(dst, TimestamptzOID, t, true), nil
}

// roundMicros rounds as the server's parser does: in floating point, to even.
func roundMicros(nanos int) int64 {
	if nanos%1000 == 0 {
		return int64(nanos / 1000)
	}
	return int64(math.RoundToEven(float64(float64(nanos) / 1e9 * 1e6)))
}

func appendBinaryInstant(dst []byte, oid OID, t time.Time) ([]byte, error) {
	_, offset := t.Zone()
	days, seconds := splitDays(t.Unix() + int64(offset))
	return appendBinaryTime(dst, oid, days, seconds, t.Nanosecond(), offset)
}

// appendBinaryTime writes a wall clock reading: days since 1970, seconds and
// nanoseconds since midnight, and the offset of its zone.
func appendBinaryTime(dst []byte, oid OID, days, seconds int64, nanos, offset int) ([]byte, error) {
	if offset < -maxOffset || offset > maxOffset {
		return nil, ErrNeedsText
	}
	days -= epochUnix / secondsPerDay
	micros := seconds*1e6 + roundMicros(nanos)
	switch oid {
	case TimeOID:
		return appendInt64(dst, micros), nil
	case TimetzOID:
		return appendInt32(appendInt64(dst, micros), int32(-offset)), nil
	case DateOID:
		if days < firstDay || days >= endDateDay {
			return nil, errRange
		}
		return appendInt32(dst, int32(days)), nil
	case TimestamptzOID:
		micros -= int64(offset) * 1e6
	}
	if days < firstDay-1 || days > endTimestampDay {
		return nil, errRange
	}
	micros += days * microsPerDay
	if micros < firstDay*microsPerDay || micros >= endTimestampDay*microsPerDay {
		return nil, errRange
	}
	return appendInt64(dst, micros), nil
}

// timeToBinary takes only the ISO forms that no setting can affect.
func timeToBinary(dst []byte, oid OID, text []byte) ([]byte, error) {
	if sign := parseInfinity(text); sign != 0 && isDated(oid) {
		if oid == DateOID {
			return appendInt32(dst, math.MaxInt32^int32(sign>>1)), nil
		}
		return appendInt64(dst, math.MaxInt64^int64(sign>>1)), nil
	}
	v, ok := parseISO(text)
	if isClock(oid) {
		// A date and time suits these types in the form that appendTime writes.
		if ok = ok && v.hasOffset && !containsByte(text, 'T'); !ok {
			v, ok = parseClock(text)
		}
	}
	if !ok || (!v.hasOffset && (oid == TimestamptzOID || oid == TimetzOID)) {
		return nil, ErrNeedsText
	}
	return appendBinaryTime(dst, oid, v.days(), int64(v.seconds), v.nanos, v.offset)
}

func clockToText(dst []byte, oid OID, src []byte) ([]byte, error) {
	c := cursor{rest: src}
	micros := c.int64()
	if micros < 0 || micros > microsPerDay {
		return nil, ErrMalformed
	}
	dst = appendClock(dst, micros/1e6, int(micros%1e6)*1000)
	if oid == TimetzOID {
		west := c.int32()
		if west < -1000*3600 || west > 1000*3600 {
			return nil, ErrMalformed
		}
		dst = appendOffset(dst, -int(west), false)
	}
	if !c.complete() {
		return nil, ErrMalformed
	}
	return dst, nil
}
