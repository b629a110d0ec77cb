package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/user"
	"strconv"
	"syscall"
)

// UnreachableError says that no socket could be opened, which is a reason to
// try the next address.
type UnreachableError struct{ Err error }

func (e *UnreachableError) Error() string {
	// The caller prints the address already.
	if op := (*net.OpError)(nil); errors.As(e.Err, &op) && error(op) == e.Err && op.Err != nil { //nolint:errorlint // only the outermost error is trimmed
		return op.Err.Error()
	}
	return e.Err.Error()
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// dial opens a socket, sets its options and checks who is listening on it.
func (s *Settings) dial(ctx context.Context, addr Address) (net.Conn, error) {
	dial := s.Dial
	if dial == nil {
		dialer := net.Dialer{KeepAlive: -1}
		if addr.Network == "tcp" && s.UserTimeout > 0 {
			// Set before connecting, so that it bounds the TCP handshake too.
			dialer.Control = func(_, _ string, raw syscall.RawConn) error { return setUserTimeout(raw, s.UserTimeout) }
		}
		dial = dialer.DialContext
	}
	socket, err := dial(ctx, addr.Network, addr.Address)
	if err != nil {
		return nil, &UnreachableError{err}
	}
	if addr.Network != "unix" && s.RequirePeer != "" {
		warn("requirepeer", s.RequirePeer, "it applies only to Unix sockets; over TCP, use sslmode=verify-full")
	}
	if addr.Network == "unix" {
		err = s.checkPeer(socket)
	} else if tcp, ok := socket.(*net.TCPConn); ok {
		err = s.tune(tcp)
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return socket, nil
}

func (s *Settings) tune(socket *net.TCPConn) error {
	if s.Dial != nil && s.UserTimeout > 0 {
		raw, err := socket.SyscallConn()
		if err != nil {
			return err
		}
		if err := setUserTimeout(raw, s.UserTimeout); err != nil {
			return err
		}
	}
	if s.DisableKeepAlive {
		return socket.SetKeepAlive(false)
	}
	// To package net, -1 means "leave as it is" and zero means Go's own default.
	err := socket.SetKeepAliveConfig(net.KeepAliveConfig{
		Enable:   true,
		Idle:     cmp.Or(s.KeepAliveIdle, -1),
		Interval: cmp.Or(s.KeepAliveInterval, -1),
		Count:    cmp.Or(s.KeepAliveCount, -1),
	})
	if err != nil && (s.KeepAliveIdle > 0 || s.KeepAliveInterval > 0 || s.KeepAliveCount > 0) {
		return fmt.Errorf("the system refused keepalives_idle, keepalives_interval or keepalives_count: %w", err)
	}
	return nil
}

func (s *Settings) checkPeer(socket net.Conn) error {
	if s.RequirePeer == "" {
		return nil
	}
	unixSocket, ok := socket.(*net.UnixConn)
	if !ok {
		return fmt.Errorf("requirepeer: the dialer returned a %T, which has no peer credentials", socket)
	}
	raw, err := unixSocket.SyscallConn()
	if err != nil {
		return fmt.Errorf("requirepeer: %w", err)
	}
	uid, err := peerUID(raw)
	if err != nil {
		return fmt.Errorf("requirepeer: %w", err)
	}
	peer, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	if err != nil {
		return fmt.Errorf("requirepeer: %w", err)
	}
	if peer.Username != s.RequirePeer {
		return fmt.Errorf("requirepeer: the server runs as %q, not %q", peer.Username, s.RequirePeer)
	}
	return nil
}
