//go:build !linux && !darwin && !freebsd

package transport

import (
	"errors"
	"syscall"
	"time"
)

// setUserTimeout does nothing, as in libpq: only Linux has the option.
func setUserTimeout(syscall.RawConn, time.Duration) error { return nil }

func peerUID(syscall.RawConn) (uint32, error) {
	return 0, errors.New("peer credentials are not available on this system")
}
