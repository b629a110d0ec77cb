package transport

import (
	"cmp"
	"fmt"
	"math"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func setUserTimeout(raw syscall.RawConn, timeout time.Duration) error {
	millis := int(min(max(timeout.Milliseconds(), 1), math.MaxInt32))
	var setErr error
	err := raw.Control(func(fd uintptr) {
		setErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, millis)
	})
	if err = cmp.Or(err, setErr); err != nil {
		return fmt.Errorf("tcp_user_timeout: %w", err)
	}
	return nil
}

func peerUID(raw syscall.RawConn) (uint32, error) {
	var cred *unix.Ucred
	var getErr error
	err := raw.Control(func(fd uintptr) {
		cred, getErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err = cmp.Or(err, getErr); err != nil {
		return 0, err
	}
	return cred.Uid, nil
}
