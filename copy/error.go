package pgcopy

import "fmt"

// A LineError says which part of a COPY's input was refused. Find it with
// [errors.As].
type LineError struct {
	Line   int64  // from 1; for a Writer, the row's number in the whole load
	Column string // empty if the error is about the line as a whole
	Err    error  // wraps a *conn.Error if it was the server that refused
}

// Error names the line, the column if known, and the cause.
func (e *LineError) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("COPY line %d: %v", e.Line, e.Err)
	}
	return fmt.Sprintf("COPY line %d, column %q: %v", e.Line, e.Column, e.Err)
}

// Unwrap returns Err.
func (e *LineError) Unwrap() error { return e.Err }

func lineError(line int64, column string, err error) error {
	return &LineError{Line: line, Column: column, Err: err}
}
