package netfault

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// clock sleeps on a timerfd. Go's timers wait in epoll, whose timeout is in
// whole milliseconds, so they would turn a delay of 0.5 ms into 1 ms.
type clock struct{ timer *os.File }

func newClock() *clock {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		panic(os.NewSyscallError("netfault: timerfd_create", err))
	}
	return &clock{os.NewFile(uintptr(fd), "timerfd")}
}

// sleep waits for d, which is positive, or until stop is called.
func (c *clock) sleep(d time.Duration) {
	raw, err := c.timer.SyscallConn()
	if err != nil {
		return
	}
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}
	if raw.Control(func(fd uintptr) { err = unix.TimerfdSettime(int(fd), 0, &spec, nil) }) != nil || err != nil {
		return
	}
	var expirations [8]byte
	_, _ = c.timer.Read(expirations[:]) // an error means stop
}

func (c *clock) stop() { _ = c.timer.Close() }
