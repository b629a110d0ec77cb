//go:build darwin || freebsd

package transport

import (
	"cmp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// setUserTimeout does nothing, as in libpq: only Linux has the option.
func setUserTimeout(syscall.RawConn, time.Duration) error { return nil }

func peerUID(raw syscall.RawConn) (uint32, error) {
	var cred *unix.Xucred
	var getErr error
	err := raw.Control(func(fd uintptr) {
		cred, getErr = unix.GetsockoptXucred(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	})
	if err = cmp.Or(err, getErr); err != nil {
		return 0, err
	}
	return cred.Uid, nil
}
