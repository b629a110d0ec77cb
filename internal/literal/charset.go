package literal

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"
)

// ErrTrailByte refuses text that cannot be split or escaped a byte at a time.
var ErrTrailByte = errors.New("a multibyte character may contain a byte that reads as punctuation, such as a backslash; set client_encoding to UTF8")

// A Charset tells how a client encoding uses the bytes of ASCII. In those that
// only clients may use, such as SJIS, they also occur inside other characters.
type Charset uint8

const (
	// Unknown is for text that should be UTF-8, but comes with no guarantee.
	Unknown    Charset = iota
	asciiSafe          // a byte below 0x80 is always a character
	doubleByte         // a byte from 0x80 starts a pair; GB18030's four bytes are two pairs
	shiftJIS           // likewise, apart from the katakana that take one byte
)

// CharsetOf returns the Charset of a client_encoding, as the server spells it.
func CharsetOf(encoding string) Charset {
	switch encoding {
	case "SJIS", "SHIFT_JIS_2004":
		return shiftJIS
	case "BIG5", "GBK", "GB18030", "UHC", "JOHAB":
		return doubleByte
	}
	for _, family := range [...]string{"LATIN", "ISO_8859_", "WIN", "KOI8", "EUC_", "SQL_ASCII", "MULE_INTERNAL"} {
		if strings.HasPrefix(encoding, family) {
			return asciiSafe
		}
	}
	return Unknown
}

// Leads reports whether the byte after b belongs to the same character, whatever
// it looks like. It holds for a b that is not such a second byte itself.
func (c Charset) Leads(b byte) bool {
	return b >= utf8.RuneSelf && (c == doubleByte || c == shiftJIS && (b < 0xa1 || b > 0xdf))
}

// Check returns [ErrTrailByte] if one of marks is part of a longer character.
//
// An Unknown charset looks only for backslashes, in text that is not UTF-8. Any
// other mark that is misread leaves a literal unbalanced, and so is noticed.
func (c Charset) Check(text []byte, marks string) error {
	switch c {
	case asciiSafe:
	case Unknown:
		if backslashAfterHighByte(text) && !utf8.Valid(text) {
			return ErrTrailByte
		}
	default:
		for i := 0; i < len(text); i++ {
			if c.Leads(text[i]) {
				if i++; i == len(text) || strings.IndexByte(marks, text[i]) >= 0 {
					return ErrTrailByte
				}
			}
		}
	}
	return nil
}

func backslashAfterHighByte(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 || i > 0 && text[i-1] >= utf8.RuneSelf {
			return i > 0
		}
		text = text[i+1:]
	}
}
