package types

import (
	"encoding/hex"
	"errors"
	"slices"
)

const hexDigits = "0123456789abcdef"

// hexTail replaces the bytes of dst from start on by their bytea text.
func hexTail(dst []byte, start int) []byte {
	n := len(dst) - start
	dst = slices.Grow(dst, n+2)[:start+2+2*n]
	for i := n - 1; i >= 0; i-- {
		b := dst[start+i]
		dst[start+2+2*i], dst[start+3+2*i] = hexDigits[b>>4], hexDigits[b&15]
	}
	dst[start], dst[start+1] = '\\', 'x'
	return dst
}

// appendBytea decodes either form of bytea_output. They cannot be confused, as
// the escape form doubles a backslash.
func appendBytea(dst, text []byte) (out []byte, ok bool) {
	if len(text) >= 2 && text[0] == '\\' && text[1] == 'x' {
		dst, err := hex.AppendDecode(dst, text[2:])
		return dst, err == nil
	}
	dst = slices.Grow(dst, len(text))
	for i := 0; i < len(text); i++ {
		switch rest := text[i+1:]; {
		case text[i] != '\\':
			dst = append(dst, text[i])
		case len(rest) >= 1 && rest[0] == '\\':
			dst = append(dst, '\\')
			i++
		case len(rest) >= 3 && rest[0]-'0' < 4 && rest[1]-'0' < 8 && rest[2]-'0' < 8:
			dst = append(dst, (rest[0]-'0')<<6|(rest[1]-'0')<<3|(rest[2]-'0'))
			i += 3
		default:
			return nil, false
		}
	}
	return dst, true
}

// decodeBytes returns the bytes of a bytea and the text of anything else.
// They are borrowed from src unless own is set.
func (s *Settings) decodeBytes(oid OID, format Format, src []byte, own bool) (out []byte, err error) {
	switch {
	case format == Text && (oid == ByteaOID || oid == opaque):
		// Half is just enough for the hex form, and the escape form grows it.
		out, ok := appendBytea(make([]byte, 0, len(src)/2), src)
		if ok {
			return out, nil
		}
		if oid == opaque {
			return nil, errors.New("a []byte stands for bytea where the type is not known; scan into a string")
		}
		return nil, ErrMalformed
	case oid == ByteaOID:
		out = src
	default:
		if out, err = s.text(oid, format, src); err != nil {
			return nil, err
		}
	}
	if own {
		return append(make([]byte, 0, len(out)), out...), nil
	}
	return out[:len(out):len(out)], nil
}
