//go:build !linux

package netfault

import "time"

type clock struct{ stopped chan struct{} }

func newClock() *clock { return &clock{make(chan struct{})} }

// sleep waits for d, or until stop is called.
func (c *clock) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.stopped:
	}
}

func (c *clock) stop() { close(c.stopped) }
