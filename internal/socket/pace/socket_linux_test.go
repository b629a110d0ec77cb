package pace

import (
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// pair connects a paced client to a server. The deadline turns a hang into a failure.
func pair(t *testing.T) (*socket, net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	server, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	require.NoError(t, client.SetDeadline(time.Now().Add(time.Minute)))
	return Wrap(client, false).(*socket), server
}

func send(t *testing.T, to net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(to, text)
	assert.NoError(t, err)
}

func expect(t *testing.T, from net.Conn, text string) {
	t.Helper()
	buf := make([]byte, len(text)+100)
	n, err := io.ReadAtLeast(from, buf, len(text))
	require.NoError(t, err)
	require.Equal(t, text, string(buf[:n]))
}

// trickle passes n small packets, each by itself.
func trickle(t *testing.T, client *socket, server net.Conn, n int) {
	t.Helper()
	for range n {
		send(t, server, "row")
		expect(t, client, "row")
		require.False(t, client.raised)
	}
}

// burst sends text, and returns when all of it is in the client's socket.
func burst(t *testing.T, client *socket, server net.Conn, text string) {
	t.Helper()
	send(t, server, text)
	buf, n := make([]byte, len(text)), 0
	require.Eventually(t, func() bool {
		err := client.raw.Control(func(fd uintptr) { n, _, _ = unix.Recvfrom(int(fd), buf, unix.MSG_PEEK) })
		return err == nil && n == len(text)
	}, time.Minute, time.Millisecond)
}

var rows = strings.Repeat("r", leastGathered)

// gathering returns a client whose low-water mark is raised.
func gathering(t *testing.T) (*socket, net.Conn) {
	t.Helper()
	client, server := pair(t)
	trickle(t, client, server, streamAfter)
	burst(t, client, server, rows)
	expect(t, client, rows)
	require.True(t, client.raised)
	return client, server
}

// later runs f when the reader has most likely given up gathering. The tests hold
// either way, but only then can they catch a mark that was left raised.
func later(t *testing.T, f func()) {
	done := make(chan struct{})
	time.AfterFunc(40*gatherWait, func() { f(); close(done) })
	t.Cleanup(func() { <-done })
}

func TestTheLateEndOfAStreamArrives(t *testing.T) {
	client, server := gathering(t)
	later(t, func() { send(t, server, "end") })
	expect(t, client, "end")
}

func TestAStreamReadInSmallPiecesLosesNothing(t *testing.T) {
	client, server := gathering(t)
	burst(t, client, server, rows)
	later(t, func() { send(t, server, "c") })
	for _, want := range []byte(rows + "c") {
		var got [1]byte
		_, err := client.Read(got[:])
		require.NoError(t, err)
		require.Equal(t, want, got[0])
	}
}

func TestATrickleIsNotGathered(t *testing.T) {
	client, server := gathering(t)
	trickle(t, client, server, 3*streamAfter)
}

func TestTheReplyAfterAStreamIsNotGathered(t *testing.T) {
	client, server := gathering(t)
	send(t, client, "query")
	send(t, server, "reply")
	expect(t, client, "reply")
	assert.False(t, client.raised)
}

func TestAStreamEndsLikeAnySocket(t *testing.T) {
	for want, end := range map[error]func(client, server net.Conn) error{
		io.EOF:                 func(_, server net.Conn) error { return server.Close() },
		net.ErrClosed:          func(client, _ net.Conn) error { return client.Close() },
		os.ErrDeadlineExceeded: func(client, _ net.Conn) error { return client.SetReadDeadline(time.Now()) },
	} {
		client, server := gathering(t)
		later(t, func() { assert.NoError(t, end(client, server)) })
		_, err := client.Read(make([]byte, 100))
		assert.ErrorIs(t, err, want)
	}
}

func TestABusyWaitGivesWayToASleep(t *testing.T) {
	client, server := pair(t)
	client.spinLimit, client.spinner.quick, client.spinner.credit = maxSpin, true, 1
	send(t, client, "parse")
	send(t, client, "sync")
	require.NoError(t, client.SetReadDeadline(time.Now().Add(40*maxSpin)))
	_, err := client.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	assert.Equal(t, 1+lostSpin, client.spinner.credit)

	require.NoError(t, client.SetReadDeadline(time.Now().Add(time.Minute)))
	send(t, server, "reply")
	expect(t, client, "reply")
}

func TestABusyWaitEndsWithTheReply(t *testing.T) {
	client, server := pair(t)
	client.spinLimit, client.spinner.quick, client.spinner.credit = time.Minute, true, 1
	send(t, client, "parse")
	send(t, client, "sync")
	later(t, func() { send(t, server, "reply") })
	expect(t, client, "reply")
	assert.Equal(t, 1+wonSpin, client.spinner.credit)
}

func TestAWaitOnTheThreadEndsLikeAnySocket(t *testing.T) {
	for want, end := range map[error]func(client, server net.Conn) error{
		io.EOF:                 func(_, server net.Conn) error { return server.Close() },
		net.ErrClosed:          func(client, _ net.Conn) error { return client.Close() },
		os.ErrDeadlineExceeded: func(client, _ net.Conn) error { return client.SetReadDeadline(time.Now()) },
	} {
		client, server := pair(t)
		client.mayHold, client.near = true, true
		send(t, client, "parse")
		send(t, client, "sync")
		expect(t, server, "parsesync")
		later(t, func() { assert.NoError(t, end(client, server)) })
		_, err := client.Read(make([]byte, 1))
		assert.ErrorIs(t, err, want)
		assert.False(t, client.near, "the next wait goes through the poller")
	}
}

func TestSpinningNeedsPermissionAndASecondProcessor(t *testing.T) {
	client, _ := pair(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	assert.Equal(t, maxSpin, Wrap(client.Conn, true).(*socket).spinLimit)
	assert.Zero(t, Wrap(client.Conn, false).(*socket).spinLimit)
	runtime.GOMAXPROCS(1)
	assert.Zero(t, Wrap(client.Conn, true).(*socket).spinLimit)
}

func TestOtherConnectionsAreLeftAlone(t *testing.T) {
	client, server := net.Pipe()
	defer client.Close()
	defer server.Close()
	assert.Same(t, client, Wrap(client, true))
}
