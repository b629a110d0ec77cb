// Package types converts between Go values and PostgreSQL's text and binary
// formats. It works on byte slices and never sees a connection.
//
// A conversion is exact or it is refused. The same argument stores the same
// value whether it travels as untyped text, typed text or binary, and a result
// reads the same from either format.
//
// Applications use the value types, for what Go has no type of its own:
// [Numeric], [Interval], [TimeOfDay], [Timestamp], [Bits], [Range],
// [Multirange], [Array] and [Composite]. They add types with a [Registry].
//
// [Settings] does the conversions. The driver calls it for every argument and
// column; call it yourself only for bytes that you hold, such as raw column
// values or the messages of logical replication.
//
// A new binary codec for a built-in type touches three files: the switches of
// HasBinary, toBinary and scalarToText in binary.go; prefersBinary in format.go,
// if results are to come in it; and fasterInBinary in internal/stmt/argformat.go,
// if arguments are to go in it.
package types

//go:generate go run ./internal/genoid
