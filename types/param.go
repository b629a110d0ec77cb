package types

import (
	"database/sql/driver"
	"errors"
)

var (
	errNotAnArgument = errors.New("it can only be a whole argument of a statement: pass the plain value here")
	errNestedEncoder = errors.New("a types.Encoder can only be a whole argument of a statement: give it a Value method for use here")
)

// Typed is an argument whose parameter has the type that the caller chose, and not
// the one that the server would infer.
type Typed struct {
	OID OID
	Arg any
}

// Value fails. It keeps a Typed from being stored as a struct in an array, in a
// COPY or by another driver.
func (Typed) Value() (driver.Value, error) { return nil, errNotAnArgument }

// RawBinary is an argument that is already in the binary format of its parameter's
// type. It is sent as it is, and nil is NULL.
type RawBinary []byte

// Value fails. It keeps a RawBinary from being stored as plain bytes in an array, in
// a COPY or by another driver.
func (RawBinary) Value() (driver.Value, error) { return nil, errNotAnArgument }

// An Encoder is an argument that writes itself, given its parameter's type. The
// driver asks the server for that type on a statement's first run, and remembers it.
//
// A nil pointer is NULL. Inside an array, a composite or a COPY row, an Encoder is
// refused unless it is also a [driver.Valuer], whose Value is then used.
//
// The methods may be called more than once for one run, and on another goroutine
// while the caller waits. They must not use the connection.
type Encoder interface {
	// EncodeParam appends the value for a parameter of type oid, which for a domain
	// is the type under it.
	//
	// oid is 0 after NarrowedBy has reported true. The server then reads the result as
	// whatever type the parameter has by now. Return [ErrNeedsType] to have it asked.
	EncodeParam(dst []byte, oid OID) (out []byte, format Format, null bool, err error)

	// NarrowedBy reports whether type oid holds less than the value, as a date does of
	// a time. Another session can alter a column, so a statement that writes does not
	// rely on a remembered type of which this is true.
	NarrowedBy(oid OID) bool
}

// ResultFormats follows a statement's last argument, and chooses the format of each column
// of its result. A single format stands for every column, and none for text.
type ResultFormats []Format

// ResultFormatFunc follows a statement's last argument, and chooses the format of each
// column by its type. It is called as an [Encoder] is.
type ResultFormatFunc func(oid OID) Format
