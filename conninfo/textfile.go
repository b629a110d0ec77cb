package conninfo

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"unicode/utf16"
)

// readText reads a file and normalises its encoding and line ends with decodeText.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		// Callers name the path themselves.
		if pathErr := (*os.PathError)(nil); errors.As(err, &pathErr) {
			err = pathErr.Err
		}
		return "", err
	}
	return decodeText(data)
}

// decodeText turns UTF-16 into UTF-8, drops byte order marks and ends lines with
// "\n". Other bytes stay as they are, valid UTF-8 or not, as they do in libpq.
func decodeText(data []byte) (string, error) {
	text := string(data)
	var order binary.ByteOrder
	switch {
	case strings.HasPrefix(text, "\xff\xfe"):
		order = binary.LittleEndian
	case strings.HasPrefix(text, "\xfe\xff"):
		order = binary.BigEndian
	}
	if order != nil {
		if len(data)%2 != 0 {
			return "", errors.New("it starts as UTF-16 but does not end as UTF-16; save it as UTF-8")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	if strings.Contains(text, "\x00") {
		return "", errors.New("it holds zero bytes, as UTF-32 and UTF-16 without a byte order mark do; save it as UTF-8")
	}
	if strings.Contains(text, "\n") {
		// Here a lone CR is data, as it is to libpq.
		text = strings.ReplaceAll(text, "\r\n", "\n")
	} else {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	// Joining two files leaves a mark at the start of a later line.
	text = strings.ReplaceAll(text, "\n"+byteOrderMark, "\n")
	return strings.TrimLeft(text, byteOrderMark), nil
}
