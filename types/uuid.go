package types

import (
	"encoding/hex"
	"reflect"
)

// uuidPackages have a type UUID of 16 bytes, whose Scan and Value methods are known
// to do no more than read and write the usual text. They need not be called.
var uuidPackages = map[string]bool{
	"github.com/google/uuid":   true,
	"github.com/gofrs/uuid":    true,
	"github.com/gofrs/uuid/v5": true,
}

func isSixteenBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Array && t.Len() == 16 && isBytes(t)
}

func isKnownUUID(t reflect.Type) bool {
	return isSixteenBytes(t) && uuidPackages[t.PkgPath()] && t.Name() == "UUID"
}

// uuidOffsets are where the digits of each byte are in the text.
var uuidOffsets = [16]uint8{0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34}

func appendUUID(dst, id []byte) []byte {
	text := [36]byte{8: '-', 13: '-', 18: '-', 23: '-'}
	for i, b := range [16]byte(id) {
		text[uuidOffsets[i]], text[uuidOffsets[i]+1] = hexDigits[b>>4], hexDigits[b&15]
	}
	return append(dst, text[:]...)
}

// parseUUID reads 32 hexadecimal digits, with all the usual hyphens or none.
func parseUUID[T string | []byte](text T) (id [16]byte, ok bool) {
	var digits [32]byte
	switch {
	case len(text) == 32:
		copy(digits[:], text)
	case len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-':
		copy(digits[:], text[:8])
		copy(digits[8:], text[9:13])
		copy(digits[12:], text[14:18])
		copy(digits[16:], text[19:23])
		copy(digits[20:], text[24:])
	default:
		return id, false
	}
	_, err := hex.Decode(id[:], digits[:])
	return id, err == nil
}

// readUUID reports false unless src is a value of the uuid type.
func readUUID(oid OID, format Format, src []byte) (id [16]byte, ok bool) {
	switch {
	case oid != UUIDOID:
	case format == Text:
		return parseUUID(src)
	case len(src) == len(id):
		return [16]byte(src), true
	}
	return id, false
}
