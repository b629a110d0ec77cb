package pgcopy

import "github.com/pqwire/pqwire/internal/load"

// A LineError says which part of a COPY's input was refused. Find it with
// [errors.As]. It has these fields:
//
//	Line   int64  // from 1; for a Writer, the row's number in the whole load
//	Column string // empty if the error is about the line as a whole
//	Err    error  // a *conn.Error if it was the server that refused
type LineError = load.LineError

// An Option adjusts one call of [From], [To] or [NewWriter].
type Option func(*settings)

type settings struct {
	progress func(Progress)
}

func gather(options []Option) (s settings) {
	for _, option := range options {
		option(&s)
	}
	return s
}

// Progress is how much has been sent or delivered so far.
type Progress struct {
	Bytes int64
	// Rows stays zero in From until the end, as only the server finds the rows
	// in a stream. In To it includes a header, or the binary format's trailer.
	Rows int64
}

// WithProgress has report called after each chunk of data, the last included.
// Calls never overlap. report must not use the connection.
func WithProgress(report func(Progress)) Option {
	return func(s *settings) { s.progress = report }
}
