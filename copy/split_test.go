package pgcopy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/copyin"
)

func TestMalformedRowsAreRefused(t *testing.T) {
	for _, data := range []string{"", "a\tb", "a\n", "a\tb\tc\n"} {
		_, err := new(splitter).row(make([][]byte, 2), []byte(data))
		require.Error(t, err, "%q", data)
	}
	for _, data := range []string{"\x00", "\x00\x02", "\x00\x01\x00", "\x00\x01\xff\xff\xff\xfe", "\x00\x01\x00\x00\x00\x02a", "\x00\x01\x00\x00\x00\x00a"} {
		_, err := (&splitter{binary: true}).row(make([][]byte, 1), []byte(copyin.BinaryHeader+data))
		require.Error(t, err, "%q", data)
	}
	_, err := (&splitter{binary: true}).row(nil, []byte("\x00\x00"))
	require.ErrorContains(t, err, "header")
}
