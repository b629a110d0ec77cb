// Package pqarg marks the arguments that package pq wants encoded as lib/pq does.
// The marks travel as types, since package types learns a parameter's type only
// after pq has seen the argument.
package pqarg

import "time"

// A Duration is a length of time to interval, time and timetz, and nanoseconds to
// every other type.
type Duration time.Duration

// MaybeBinary is bytes under binary_parameters=yes. They are sent in the binary
// format if they cannot be the text of the parameter's type.
type MaybeBinary []byte

// StartsWithControl reports whether b starts as the binary forms of jsonb, bool and
// inet do, with a control character that is not white space.
func (b MaybeBinary) StartsWithControl() bool {
	return len(b) > 0 && b[0] < ' ' && (b[0] < '\t' || b[0] > '\r')
}
