package soaktest

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
)

// A faulter brings one fault after another upon a route.
type faulter struct {
	round *round
	route *route
	admin *conn.Conn
	rand  *rand.Rand
}

func (f *faulter) run(end time.Time) {
	defer f.admin.Close()
	faults := []func(){f.cut, f.cutSoon, f.stall, f.delay, f.kill, f.alter}
	for done := 0; done < len(faults) || time.Now().Before(end); done++ {
		if done%len(faults) == 0 {
			f.rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		faults[done%len(faults)]()
		f.route.relay.Heal()
		f.round.faults.Add(1)
		f.awaitCalls(1 + f.rand.Int64N(6))
	}
}

// awaitCalls waits until each of the route's workers has finished n more calls.
// It gives up only when a call that is still running must be late.
func (f *faulter) awaitCalls(n int64) {
	var goal [workers]int64
	for i := range goal {
		goal[i] = f.route.finished[i].Load() + n
	}
	start, stalled := time.Now(), f.round.stalled.Load()
	for i := range goal {
		for f.route.finished[i].Load() < goal[i] && time.Since(start) < 3*slack+time.Duration(f.round.stalled.Load()-stalled) {
			time.Sleep(2 * time.Millisecond)
		}
	}
}

func (f *faulter) direction() netfault.Direction {
	return []netfault.Direction{netfault.ToServer, netfault.ToClient}[f.rand.IntN(2)]
}

func (f *faulter) cutMode() netfault.CutMode {
	return []netfault.CutMode{netfault.FIN, netfault.RST}[f.rand.IntN(2)]
}

func (f *faulter) cut() { f.route.relay.Cut(f.cutMode()) }

// cutSoon usually cuts in the middle of a message.
func (f *faulter) cutSoon() {
	f.route.relay.CutAfter(f.direction(), f.rand.IntN(500), f.cutMode())
	f.awaitCalls(2)
}

// stall lasts until the calls have returned by themselves.
func (f *faulter) stall() {
	f.route.relay.BlackHole([]netfault.Direction{netfault.Both, f.direction()}[f.rand.IntN(2)])
	f.awaitCalls(1)
}

func (f *faulter) delay() {
	f.route.relay.Delay(f.direction(), time.Duration(1+f.rand.IntN(5))*time.Millisecond)
	f.route.relay.DelayCancels(time.Duration(f.rand.Int64N(int64(2 * grace))))
	f.awaitCalls(2)
}

func (f *faulter) kill() {
	_, err := f.admin.Exec(f.round.t.Context(), `SELECT pg_terminate_backend(pid) FROM
		(SELECT pid FROM pg_stat_activity WHERE application_name = $1 ORDER BY state LIMIT $2) busiest`, f.route.name, 1+f.rand.IntN(maxConns))
	assert.NoError(f.round.t, err)
}

// alter changes the types of parameters and results under remembered statements.
func (f *faulter) alter() {
	column := []string{"accounts ALTER balance", "entries ALTER part"}[f.rand.IntN(2)]
	for {
		_, err := f.admin.Exec(f.round.t.Context(), `DO $$BEGIN
			LOCK accounts, entries;
			IF (SELECT atttypid = 'int'::regtype FROM pg_attribute WHERE attrelid::regclass || ' ALTER ' || attname = '`+column+`')
			THEN ALTER TABLE `+column+` TYPE bigint;
			ELSE ALTER TABLE `+column+` TYPE int;
			END IF; END$$`)
		if e := (*conn.Error)(nil); !errors.As(err, &e) || e.Code != deadlock {
			assert.NoError(f.round.t, err)
			return
		}
	}
}
