package pgcopy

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
