package pq

import (
	"database/sql"
	"fmt"
	"time"

	"github.com/pqwire/pqwire/types"
)

// NullTime is a time that may be NULL.
//
// Deprecated: use [sql.NullTime], which is the same type.
type NullTime = sql.NullTime

// codec converts text that comes without a session, and so assumes nothing about
// the session's DateStyle.
var codec = types.NewSettings(nil).Unsettled()

// FormatTimestamp returns text that the server reads as t.
func FormatTimestamp(t time.Time) []byte {
	text, _, err := codec.EncodeText(nil, types.TimestamptzOID, t)
	if err != nil { // millions of years out, so the server will refuse it too
		return []byte(t.String())
	}
	return text
}

// ParseTimestamp reads a date, timestamp or timestamptz in the ISO style. The
// result is in currentLocation, which may be nil, if that has the text's offset
// at that instant, and otherwise in a zone with no name.
func ParseTimestamp(currentLocation *time.Location, str string) (time.Time, error) {
	var t time.Time
	if err := codec.Decode(types.TimestamptzOID, types.Text, []byte(str), &t); err != nil {
		return time.Time{}, fmt.Errorf("pq: %w", err)
	}
	_, offset := t.Zone()
	if currentLocation != nil {
		if _, local := t.In(currentLocation).Zone(); local == offset {
			return t.In(currentLocation), nil
		}
	}
	return t.In(time.FixedZone("", offset)), nil
}
