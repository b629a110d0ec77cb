package netfault_test

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	sslRequest = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	startup    = "\x00\x00\x00\x09\x00\x03\x00\x00\x00"
)

// messages returns one message of each type, with a body that looks like a Sync.
func messages(types string) string {
	var b strings.Builder
	for _, kind := range types {
		b.WriteString(string(kind) + "\x00\x00\x00\x09S\x00\x00\x00\x04")
	}
	return b.String()
}

func TestHoldUntilSyncHoldsExtendedMessagesAndDropsFlush(t *testing.T) {
	r := newRig(t)
	r.HoldUntilSync()
	client, server := r.connect()
	r.pass(client, server, sslRequest)
	r.pass(server, client, "N")
	r.pass(client, server, startup)
	r.pass(client, server, messages("p"))
	r.pass(server, client, messages("KZ"))

	for range 2 {
		r.send(client, messages("PBDHECH"))
		// These come later, so their arrival shows that the others were held.
		r.pass(client, server, messages("QFdcf"))
		for _, b := range []byte(messages("S")) {
			r.send(client, string(b))
		}
		r.expect(server, messages("PBDECS"))
	}

	r.send(client, messages("PX"))
	client.Close()
	rest, err := io.ReadAll(server)
	require.NoError(t, err)
	require.Equal(t, messages("X"), string(rest))

	client, server = r.connect()
	r.pass(client, server, cancelRequest)
}

func TestHoldUntilSyncCutsWhatItCannotRead(t *testing.T) {
	r := newRig(t)
	r.HoldUntilSync()
	client, server := r.connect()
	r.pass(client, server, sslRequest)
	r.send(client, "\x16\x03\x01\x02\x00") // a TLS handshake begins
	_, err := client.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
}
