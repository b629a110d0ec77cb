package fastpath

import "github.com/pqwire/pqwire/types"

// A Value is an argument or a result as it is on the wire, with no conversion.
// As a destination, a *Value asks for the result in the Format that it has.
type Value struct {
	Format types.Format
	Data   []byte // nil is NULL
}

// Text returns the argument that the type's input function reads from s.
func Text(s string) Value { return Value{Format: types.Text, Data: append([]byte{}, s...)} }

// Binary returns an argument in its type's binary format. A nil b is NULL.
func Binary(b []byte) Value { return Value{Format: types.Binary, Data: b} }
