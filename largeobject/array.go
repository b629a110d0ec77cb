package largeobject

import (
	"encoding/binary"

	"github.com/pqwire/pqwire/types"
)

// An array is an argument in the binary form of a one-dimensional array. Several may
// lie end to end, and the last is the one that grows.
type array struct {
	bytes []byte
	last  int // where that starts
}

// An array's header has five fields: dimensions, flags, element type, length and lower bound.
const arrayLengthAt = 12

func newArray(element types.OID) *array {
	a := new(array)
	a.begin(element)
	return a
}

// begin starts another array.
func (a *array) begin(element types.OID) {
	a.last = len(a.bytes)
	for _, field := range []uint32{1, 0, element, 0, 1} {
		a.bytes = binary.BigEndian.AppendUint32(a.bytes, field)
	}
}

func (a *array) add(value []byte) {
	length := a.bytes[a.last+arrayLengthAt:]
	binary.BigEndian.PutUint32(length, binary.BigEndian.Uint32(length)+1)
	a.bytes = append(binary.BigEndian.AppendUint32(a.bytes, uint32(len(value))), value...)
}
