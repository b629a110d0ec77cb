package interruptible

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// The clock in a synctest bubble is simulated, so these durations are exact.
func TestWaitOutlastsSlowWorkButNotBlockedWork(t *testing.T) {
	const deadline, grace = time.Second, 400 * time.Millisecond
	for name, c := range map[string]struct {
		work, cleanUp, want time.Duration
		ended               bool
	}{
		"quick":                      {work: deadline / 2, want: deadline / 2, ended: true},
		"slow":                       {work: deadline + grace/8, want: deadline + grace/8, ended: true},
		"blocked":                    {work: time.Hour, want: deadline + grace/4},
		"blocked, long clean-up":     {work: time.Hour, cleanUp: grace, want: deadline + grace},
		"ending during the clean-up": {work: deadline + grace/2, cleanUp: grace, want: deadline + grace, ended: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), deadline)
				defer cancel()
				var giveUp func() bool
				if c.cleanUp > 0 {
					giveUp = func() bool {
						if ctx.Err() == nil {
							return false
						}
						time.Sleep(c.cleanUp)
						return true
					}
				}
				start, w := time.Now(), Start(func() { time.Sleep(c.work) })
				require.Equal(t, c.ended, w.Wait(ctx, grace, giveUp))
				require.Equal(t, c.want, time.Since(start))
				<-w.done
			})
		})
	}
}

func TestLongGracePeriodDoesNotDelayTheReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, w := time.Now(), Start(func() { time.Sleep(time.Hour) })
		require.False(t, w.Wait(t.Context(), time.Minute, func() bool { return true }))
		require.Equal(t, pollInterval+maxLinger, time.Since(start))
		<-w.done
	})
}

func TestPanicAndGoexitReachTheWaiter(t *testing.T) {
	w := Start(func() { panic("bug") })
	require.True(t, w.Wait(t.Context(), time.Second, nil))
	require.PanicsWithValue(t, "bug", w.Repanic)

	exited := Start(runtime.Goexit)
	require.True(t, exited.Wait(t.Context(), time.Second, nil))
	waiter := Start(exited.Repanic)
	require.True(t, waiter.Wait(t.Context(), time.Second, nil))
	require.False(t, waiter.returned)
	require.Nil(t, waiter.panicked)
}
