package netfault_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pqwire/pqwire/internal/testing/netfault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const cancelRequest = "\x00\x00\x00\x10\x04\xd2\x16\x2epid.key."

// rig is a proxy with both ends of its connections in the test's hands.
type rig struct {
	*netfault.Proxy
	t        testing.TB
	listener net.Listener
}

func newRig(t testing.TB) rig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return rig{netfault.Start(t, listener.Addr().String()), t, listener}
}

func (r rig) connect() (client, server net.Conn) {
	before := r.Stats().Connections
	client, err := net.Dial("tcp", r.Addr)
	require.NoError(r.t, err)
	server, err = r.listener.Accept()
	require.NoError(r.t, err)
	for _, c := range []net.Conn{client, server} {
		require.NoError(r.t, c.SetDeadline(time.Now().Add(time.Minute)))
		r.t.Cleanup(func() { c.Close() })
	}
	r.wait(func(s netfault.Stats) bool { return s.Connections > before })
	return client, server
}

func (r rig) wait(done func(netfault.Stats) bool) {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	require.NoError(r.t, r.Wait(ctx, done))
}

func (r rig) send(c net.Conn, text string) {
	_, err := io.WriteString(c, text)
	require.NoError(r.t, err)
}

func (r rig) expect(c net.Conn, text string) {
	got := make([]byte, len(text))
	_, err := io.ReadFull(c, got)
	require.NoError(r.t, err)
	require.Equal(r.t, text, string(got))
}

func (r rig) pass(from, to net.Conn, text string) {
	r.send(from, text)
	r.expect(to, text)
}

func (r rig) expectSilence(c net.Conn) {
	require.NoError(r.t, c.SetReadDeadline(time.Now().Add(30*time.Millisecond)))
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(r.t, err, os.ErrDeadlineExceeded)
	require.NoError(r.t, c.SetReadDeadline(time.Now().Add(time.Minute)))
}

func TestCountsAndRecordsWhatPasses(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.pass(client, server, "before")
	r.ResetStats()
	r.Record()
	for range 2 {
		r.pass(client, server, "a")
		r.pass(client, server, "b")
		r.pass(server, client, "cd")
		r.pass(server, client, "e")
	}
	assert.Equal(t, netfault.Stats{Open: 1, BytesToServer: 4, BytesToClient: 6, RoundTrips: 2}, r.Stats())
	toServer, toClient := r.Recorded()
	assert.Equal(t, "abab", string(toServer))
	assert.Equal(t, "cdecde", string(toClient))
}

func TestHalfCloseAndResetAreRelayed(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	require.NoError(t, client.(*net.TCPConn).CloseWrite())
	_, err := server.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	r.pass(server, client, "still open")

	client, server = r.connect()
	require.NoError(t, server.(*net.TCPConn).SetLinger(0))
	server.Close()
	_, err = client.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
}

func TestDelaysOverlapAndKeepOrder(t *testing.T) {
	const delay = 200 * time.Millisecond
	r := newRig(t)
	client, server := r.connect()
	r.Delay(netfault.ToServer, delay)
	// Were each read delayed in turn, this would outlast the sockets' deadline.
	data := bytes.Repeat([]byte(rand.Text()), 1<<20)
	start := time.Now()
	go func() {
		_, err := client.Write(data)
		assert.NoError(t, err)
		client.Close()
	}()
	r.expect(server, string(data[:1]))
	assert.GreaterOrEqual(t, time.Since(start), delay)
	rest, err := io.ReadAll(server)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(data[1:], rest))
}

func TestCutAfterDeliversExactlyThatManyBytes(t *testing.T) {
	const text = "12345"
	r := newRig(t)
	for mode, want := range map[netfault.CutMode]error{netfault.FIN: io.EOF, netfault.RST: syscall.ECONNRESET} {
		for _, direction := range []netfault.Direction{netfault.ToServer, netfault.ToClient} {
			for n := range len(text) + 1 {
				from, to := r.connect()
				if direction == netfault.ToClient {
					from, to = to, from
				}
				r.pass(from, to, "not counted")
				r.CutAfter(direction, n, mode)
				r.send(from, text)
				r.expect(to, text[:n])
				for _, c := range []net.Conn{to, from} {
					_, err := c.Read(make([]byte, 1))
					require.ErrorIs(t, err, want, "direction %d, %d bytes", direction, n)
				}
			}
		}
	}
}

func TestCutEndsOpenConnectionsOnly(t *testing.T) {
	r := newRig(t)
	old, _ := r.connect()
	r.Cut(netfault.RST)
	_, err := old.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
	client, server := r.connect()
	r.pass(client, server, "new")
}

func TestBlackHoleHoldsBytesAndClosesUntilHealed(t *testing.T) {
	r := newRig(t)
	oldClient, oldServer := r.connect()
	r.BlackHole(netfault.ToServer)
	newClient, newServer := r.connect()
	r.pass(oldServer, oldClient, "the other way is open")
	r.send(oldClient, "held")
	oldClient.Close()
	newClient.Close()
	r.wait(func(s netfault.Stats) bool { return s.Open == 0 })
	r.expectSilence(oldServer)
	r.expectSilence(newServer)

	r.Heal()
	got, err := io.ReadAll(oldServer)
	require.NoError(t, err)
	assert.Equal(t, "held", string(got))
}

func TestBlackHoleAfterSwallowsTheAnswer(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.BlackHoleAfter(netfault.ToServer, 2)
	r.send(client, "abc")
	r.expect(server, "ab")
	r.send(server, "answer")
	r.expectSilence(server)
	r.expectSilence(client)
	r.Heal()
	r.expect(server, "c")
	r.expect(client, "answer")
}

func TestTrickleDeliversSingleBytes(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.Trickle(netfault.ToClient, true)
	text := string(bytes.Repeat([]byte("0123456789"), 200))
	r.send(server, text)
	var got []byte
	reads := 0
	for buffer := make([]byte, len(text)); len(got) < len(text); reads++ {
		n, err := client.Read(buffer)
		require.NoError(t, err)
		got = append(got, buffer[:n]...)
	}
	assert.Equal(t, text, string(got))
	assert.Greater(t, reads, 1)
}

func TestDelayCancelsSparesOtherConnections(t *testing.T) {
	r := newRig(t)
	r.DelayCancels(netfault.Forever)
	client, server := r.connect()
	r.pass(client, server, "\x00\x00\x00\x08\x04\xd2\x16\x2f") // SSLRequest
	r.send(client, cancelRequest)
	r.wait(func(s netfault.Stats) bool { return s.Cancels == 1 })
	r.expectSilence(server)

	r.DelayCancels(20 * time.Millisecond)
	client, server = r.connect()
	start := time.Now()
	r.send(client, cancelRequest)
	client.Close()
	r.expect(server, cancelRequest)
	assert.GreaterOrEqual(t, time.Since(start), 20*time.Millisecond)
}

func TestDelayNewSparesOpenConnections(t *testing.T) {
	r := newRig(t)
	oldClient, oldServer := r.connect()
	r.DelayNew(netfault.Forever)
	client, server := r.connect()
	r.send(client, "late")
	r.pass(oldClient, oldServer, "on time")
	r.expectSilence(server)
}

func TestSmallBuffersBlockTheSender(t *testing.T) {
	r := newRig(t)
	r.SetBuffers(16 << 10)
	client, _ := r.connect()
	require.NoError(t, client.(*net.TCPConn).SetWriteBuffer(16<<10))
	require.NoError(t, client.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	_, err := client.Write(make([]byte, 1<<20))
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestSetTargetMovesNewConnections(t *testing.T) {
	r, other := newRig(t), newRig(t)
	r.SetTarget(other.listener.Addr().String())
	r.listener = other.listener
	client, server := r.connect()
	r.pass(client, server, "moved")
}

func TestWaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, newRig(t).Wait(ctx, func(netfault.Stats) bool { return false }), context.DeadlineExceeded)
}

// BenchmarkRoundTrip shows the relay's accuracy: the ideal is twice the delay.
func BenchmarkRoundTrip(b *testing.B) {
	for _, delay := range []time.Duration{0, 500 * time.Microsecond, 5 * time.Millisecond} {
		b.Run(fmt.Sprint(delay), func(b *testing.B) {
			r := newRig(b)
			r.Delay(netfault.Both, delay)
			client, server := r.connect()
			for b.Loop() {
				r.pass(client, server, "ping")
				r.pass(server, client, "pong")
			}
		})
	}
}

func BenchmarkDelayedStream(b *testing.B) {
	r := newRig(b)
	r.Delay(netfault.Both, 500*time.Microsecond)
	client, server := r.connect()
	go func() { _, _ = io.Copy(io.Discard, server) }()
	data := make([]byte, 1<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		_, err := client.Write(data)
		require.NoError(b, err)
	}
}
