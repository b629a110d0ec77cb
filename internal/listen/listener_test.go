package listen

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pqwire/pqwire/conn"
)

type ignoreFailures struct{ Receiver }

func (ignoreFailures) AttemptFailed(error) {}

func TestPausesDoubleUpToTheLimit(t *testing.T) {
	want := []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 5 * time.Second, 5 * time.Second}
	for _, jitter := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var attempts []time.Time
			var l *Listener
			l = New(Options{MinPause: time.Second, MaxPause: 5 * time.Second, Jitter: jitter, Connect: func(context.Context) (*conn.Conn, error) {
				if attempts = append(attempts, time.Now()); len(attempts) > len(want) {
					assert.NoError(t, l.Close())
				}
				return nil, errors.New("refused")
			}})
			l.Run(nil, ignoreFailures{})
			var pauses []time.Duration
			for i, full := range want {
				pauses = append(pauses, attempts[i+1].Sub(attempts[i]))
				assert.InDelta(t, full*3/4, pauses[i], float64(full/4))
			}
			assert.Equal(t, !jitter, assert.ObjectsAreEqual(want, pauses))
		})
	}
}
