package types

import (
	"database/sql/driver"
	"time"
)

// TimeOfDay is a value of the time type: the time since midnight, from 00:00
// to 24:00 inclusive.
type TimeOfDay time.Duration

// String returns the time as hh:mm:ss, with a fraction if there is one.
func (t TimeOfDay) String() string {
	return string(appendMicros(nil, durationMicros(time.Duration(t))))
}

// Value implements [driver.Valuer].
func (t TimeOfDay) Value() (driver.Value, error) {
	if t < 0 || t > TimeOfDay(24*time.Hour) {
		return nil, errRange
	}
	return t.String(), nil
}

// Scan implements [database/sql.Scanner].
func (t *TimeOfDay) Scan(src any) error {
	clock, ok := src.(time.Time)
	if !ok {
		return scan(t, src)
	}
	_, offset := clock.Zone()
	since := clock.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC))
	if offset != 0 || since < 0 || since > 24*time.Hour {
		return detached.decodeError(opaque, t, errMismatch)
	}
	*t = TimeOfDay(since)
	return nil
}

func (t *TimeOfDay) decodeText(_ *Settings, _ OID, text []byte, _ int) error {
	v, ok := parseClock(text)
	if !ok || v.hasOffset {
		return errMismatch
	}
	*t = TimeOfDay(time.Duration(v.seconds)*time.Second + time.Duration(v.nanos))
	return nil
}
