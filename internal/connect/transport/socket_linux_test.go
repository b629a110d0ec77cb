package transport

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pqwire/pqwire/internal/testing/fakeserver"
)

func TestSocketOptionsReachTheKernel(t *testing.T) {
	server := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Accepted}, (*fakeserver.Conn).Drain)
	type options struct{ keepAlive, idle, interval, count, userTimeout int }
	read := func(keywords map[string]string, ownDialer bool) (got options) {
		settings, err := ParseSettings(keywords)
		require.NoError(t, err)
		if settings.Mode = ModeDisable; ownDialer {
			settings.Dial = new(net.Dialer).DialContext
		}
		link, err := settings.Connect(t.Context(), Address{Network: "tcp", Address: server.Addr}, nil)
		require.NoError(t, err)
		defer link.Conn.Close()
		raw, err := link.Socket.(*net.TCPConn).SyscallConn()
		require.NoError(t, err)
		require.NoError(t, raw.Control(func(fd uintptr) {
			get := func(level, name int) int {
				value, err := unix.GetsockoptInt(int(fd), level, name)
				assert.NoError(t, err)
				return value
			}
			got = options{
				get(unix.SOL_SOCKET, unix.SO_KEEPALIVE), get(unix.IPPROTO_TCP, unix.TCP_KEEPIDLE), get(unix.IPPROTO_TCP, unix.TCP_KEEPINTVL),
				get(unix.IPPROTO_TCP, unix.TCP_KEEPCNT), get(unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT),
			}
		}))
		return got
	}
	tuned := map[string]string{"keepalives_idle": "31", "keepalives_interval": "7", "keepalives_count": "4", "tcp_user_timeout": "45000"}
	for _, ownDialer := range []bool{false, true} {
		assert.Equal(t, options{1, 31, 7, 4, 45000}, read(tuned, ownDialer))
		assert.Zero(t, read(map[string]string{"keepalives": "0"}, ownDialer).keepAlive)
	}
	system := read(map[string]string{"keepalives": "0"}, false)
	system.keepAlive = 1
	assert.Equal(t, system, read(nil, false), "by default keepalives are on, at the system's pace")
}

func TestAbstractSocket(t *testing.T) {
	name := "@" + t.TempDir()
	listener, err := net.Listen("unix", name+"/.s.PGSQL.5432")
	require.NoError(t, err)
	defer listener.Close()
	settings := &Settings{Mode: ModeVerifyFull}
	addresses, err := settings.Resolve(t.Context(), Host{Name: name, Port: 5432})
	require.NoError(t, err)
	link, err := settings.Connect(t.Context(), addresses[0], nil)
	require.NoError(t, err)
	assert.NoError(t, link.Conn.Close())
}
