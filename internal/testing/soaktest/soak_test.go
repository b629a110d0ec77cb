package soaktest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

var (
	duration = flag.Duration("soak.duration", 2*time.Second, "how long to work under faults")
	seed     = flag.Uint64("soak.seed", 1, "the seed of the first round")
)

const (
	// A long run is cut into rounds, so that ALTER TABLE has little to rewrite.
	longestRound = 20 * time.Second
	patience     = time.Minute // only a hang takes this long
	grace        = 100 * time.Millisecond
	// slack is what a busy machine may add to a call. A stall of the network
	// outlasts it, so a call that waits for the network is still found.
	slack = 3 * time.Second

	maxConns  = 2
	workers   = 4 // for each route; more than maxConns, so that they wait and share
	cacheSize = 8
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestEveryPromiseHoldsUnderFaults(t *testing.T) {
	for left, seed := *duration, *seed; left > 0 && !t.Failed(); left, seed = left-longestRound, seed+1 {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := newRound(t, seed, routeNames...)
			r.workCalmly()
			r.workUnderFaults(min(left, longestRound))
			r.workCalmly()
			t.Log(r.summary())
			findings := r.audit()
			for _, finding := range findings[:min(len(findings), 20)] {
				t.Error(finding)
			}
		})
	}
}

// A round is one database, the routes to it, and the record of every call.
type round struct {
	t      *testing.T
	seed   uint64
	dsn    string
	admin  *conn.Conn // meets no faults
	routes []*route
	settle time.Duration // how long a resource may take to be released

	tempDir     string
	descriptors int
	goroutines  goleak.Option

	lastID  atomic.Int64
	faults  atomic.Int64
	stalled atomic.Int64 // nanoseconds for which the machine has not run this process

	mu    sync.Mutex
	calls []*call
}

// A call is one unit of work, which is stored whole or not at all.
type call struct {
	id    int64
	route string
	work  *work
	rand  *rand.Rand

	// What the work says about itself.
	rows, objects int  // what it stores if it succeeds
	undone        bool // it ended in a way that rules out a commit

	err           error
	safe, unknown bool          // conn.SafeToRetry and conn.ErrOutcomeUnknown
	overrun       time.Duration // past the deadline, less the machine's stalls
}

func (c *call) String() string {
	return fmt.Sprintf("call %d (%s through %s, error: %v)", c.id, c.work.name, c.route, c.err)
}

func newRound(t *testing.T, seed uint64, routes ...string) *round {
	r := &round{t: t, seed: seed, dsn: pgtest.Database(t, ""), settle: patience, tempDir: t.TempDir()}
	t.Setenv("TMPDIR", r.tempDir)
	r.admin = r.connect()
	_, err := r.admin.Exec(t.Context(), schema)
	require.NoError(t, err)
	r.descriptors, r.goroutines = openDescriptors(t), goleak.IgnoreCurrent()
	for _, name := range routes {
		r.routes = append(r.routes, openRoute(t, name, r.dsn))
	}
	return r
}

func (r *round) connect() *conn.Conn {
	c, err := conn.Connect(r.t.Context(), r.dsn+" application_name=admin")
	require.NoError(r.t, err)
	r.t.Cleanup(func() { c.Close() })
	return c
}

func openDescriptors(t *testing.T) int {
	dir, err := os.Open("/dev/fd")
	require.NoError(t, err)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	require.NoError(t, err)
	return len(names)
}

func (r *round) random(stream int) *rand.Rand { return rand.New(rand.NewPCG(r.seed, uint64(stream))) }

// do makes one call and records it.
func (r *round) do(through *route, w *work, timeout time.Duration, random *rand.Rand) *call {
	// The call has its own generator, so that an early failure does not shift later choices.
	c := &call{id: r.lastID.Add(1), route: through.name, work: w, rand: rand.New(rand.NewPCG(random.Uint64(), 0))}
	stalled, start := r.stalled.Load(), time.Now()
	ctx, cancel := context.WithTimeout(r.t.Context(), timeout)
	defer cancel()
	c.finish(w.run(ctx, through, c))
	c.overrun = time.Since(start) - timeout - time.Duration(r.stalled.Load()-stalled)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, c)
	return c
}

// workCalmly shows that every kind of work succeeds on every route. Each
// connection that an earlier fault has broken may cost one attempt.
func (r *round) workCalmly() {
	random := r.random(0)
	for _, through := range r.routes {
		spare := maxConns
		for _, w := range works {
			for c := r.do(through, w, patience, random); c.err != nil; c = r.do(through, w, patience, random) {
				spare--
				require.True(r.t, spare >= 0 && r.faults.Load() > 0, "without a fault: %v", c)
			}
		}
	}
}

// workUnderFaults goes on for d, and until every route has met every fault.
func (r *round) workUnderFaults(d time.Duration) {
	var working, faulting sync.WaitGroup
	var stop atomic.Bool
	working.Go(func() { r.measureStalls(&stop) })
	end := time.Now().Add(d)
	for i, through := range r.routes {
		for worker := range workers {
			random := r.random(100*(i+1) + worker)
			working.Go(func() {
				for !stop.Load() {
					// One call in three is likely to meet its deadline even without a fault.
					longest := []time.Duration{10 * time.Millisecond, 300 * time.Millisecond, 300 * time.Millisecond}[random.IntN(3)]
					r.do(through, works[random.IntN(len(works))], time.Duration(random.Int64N(int64(longest))), random)
					through.finished[worker].Add(1)
				}
			})
		}
		f := &faulter{round: r, route: through, admin: r.connect(), rand: r.random(i + 1)}
		faulting.Go(func() { f.run(end) })
	}
	faulting.Wait()
	stop.Store(true)
	working.Wait()
}

func (r *round) measureStalls(stop *atomic.Bool) {
	for !stop.Load() {
		start := time.Now()
		time.Sleep(10 * time.Millisecond)
		if took := time.Since(start); took > 100*time.Millisecond {
			r.stalled.Add(int64(took))
		}
	}
}

func (r *round) summary() string {
	var succeeded, safe, unknown int
	var overrun time.Duration
	for _, c := range r.calls {
		switch {
		case c.err == nil:
			succeeded++
		case c.safe:
			safe++
		case c.unknown:
			unknown++
		}
		overrun = max(overrun, c.overrun)
	}
	return fmt.Sprintf("%d faults, %d calls: %d succeeded, %d were safe to retry, %d had an unknown outcome; the latest ended %v after its deadline",
		r.faults.Load(), len(r.calls), succeeded, safe, unknown, overrun.Round(time.Millisecond))
}
