package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
)

// tie is the least speed-up that counts as a win or a tie.
const tie = 0.95

// A job describes everyday work once, as statements. registerJob makes its
// native, sql and pq workloads.
type job struct {
	Workload // with the group as its Name, and the Targets of the native workload

	statements []statement // one unit of work
	together   grouping
	setting    string // for every contender's connection string
	// If conns is set, this many goroutines divide a round on a pool of that size.
	callers, conns int
}

// A grouping is how the statements of one unit are sent.
type grouping int

const (
	singly grouping = iota
	asTransaction
	asBatch
)

type statement struct {
	sql  string
	args func(unit int) []any // optional, and called off the clock
	rows int                  // how many it returns, or allRows
	into destination          // zero if the rows are not read
}

// allRows marks a job's only statement as returning Env.N rows. A round runs it once.
const allRows = -1

// sized returns the job for rounds of size n, and how often a round runs its statements.
func (j job) sized(n int) (job, int) {
	if s := j.statements[0]; s.rows == allRows {
		s.rows = n
		j.statements = []statement{s}
		return j, 1
	}
	return j, n
}

func (s statement) argsOf(unit int) []any {
	if s.args == nil {
		return nil
	}
	return s.args(unit)
}

// beats returns the targets of a native workload that must do better than tie
// on loopback. Across a network, where round trips can be most of the time, a tie will do.
func beats(speedup, cpu float64) []Target {
	return []Target{
		{Of: "pqwire", Peer: "pgx", On: Loopback, Speedup: speedup},
		{Of: "pqwire", Peer: "pgx", On: Loopback, MaxCPU: cpu},
		{Of: "pqwire", Peer: "pgx", On: Relay, Speedup: tie},
	}
}

func ties(peer string) []Target { return []Target{{Of: "pqwire", Peer: peer, Speedup: tie}} }

func registerJob(j job) {
	var want []uint32 // of the workload under way
	add := func(path, about string, targets []Target, own, peer driverUse) {
		w := j.Workload
		w.Name, w.About, w.Targets = j.Name+"/"+path, j.About+about, targets
		w.Setup = func(e *Env) (err error) {
			if err = errors.Join(hook("tables", j.Setup, e), hook("reset", j.Reset, e)); err == nil {
				want, err = j.reference(e)
			}
			return err
		}
		for _, d := range []driverUse{own, peer} {
			w.Contenders = append(w.Contenders, Contender{Name: d.name, Open: with(j.setting, func(e *Env) (Round, error) {
				return j.open(e, d, want)
			})})
		}
		if j.together == asBatch {
			w.Contenders = append(w.Contenders, Contender{Name: "pqwire, stale_guard=off", Open: with(j.setting+" stale_guard=off", func(e *Env) (Round, error) {
				return j.open(e, own, want)
			})})
		}
		w.Contenders = append(w.Contenders, Contender{Name: rawSocket, Open: with(j.setting, j.openRaw)})
		register(w)
	}
	if j.Targets == nil {
		j.Targets = ties("pgx")
	}
	add("native", ", natively.", j.Targets, ownNative, pgxNative)
	if j.together != asBatch { // database/sql has none
		add("sql", ", through database/sql.", ties("pgx"), ownSQL, pgxSQL)
		add("pq", ", under package pq.", ties("lib/pq"), ownPq, libPq)
	}
}

// A call is a statement with its arguments, and the place for its rows.
type call struct {
	sql  string
	args []any
	one  bool  // it returns one row
	sink *sink // nil if the rows are not read
}

// open makes every call of a round ahead of time, so that the clock sees only
// the driver. The rows are kept, and compared with want after the round.
func (j job) open(e *Env, d driverUse, want []uint32) (Round, error) {
	c, err := d.connect(e, j.conns)
	if err != nil {
		return nil, err
	}
	j, n := j.sized(e.N)
	units := make([][]call, n)
	sinks := make([][]*sink, len(j.statements)) // by statement, then by caller
	for from, to := range j.shares(n) {
		for k, s := range j.statements {
			var rows *sink
			if newSink := s.into[d.family]; newSink != nil {
				rows = newSink(d.dest)
				sinks[k] = append(sinks[k], rows)
			}
			for i := from; i < to; i++ {
				args := slices.Clone(s.argsOf(i))
				for a := range args {
					args[a] = d.arg(args[a])
				}
				units[i] = append(units[i], call{s.sql, args, s.rows == 1, rows})
			}
		}
	}
	e.verify = func() error {
		for k, s := range j.statements {
			var got digest
			for _, rows := range sinks[k] {
				rows.drain(&got)
			}
			if got.sum != want[k] {
				return fmt.Errorf("wrong result of %s: checksum %d, want %d", s.sql, got.sum, want[k])
			}
		}
		return nil
	}
	do := [...]func(context.Context, []call) error{singly: c.singly, asTransaction: c.transaction, asBatch: c.batch}[j.together]
	return j.round(n, func(ctx context.Context, i int) error { return do(ctx, units[i]) }), nil
}

// shares yields each caller's range of the n units.
func (j job) shares(n int) iter.Seq2[int, int] {
	callers := max(1, j.callers)
	return func(yield func(from, to int) bool) {
		for g := range callers {
			if !yield(g*n/callers, (g+1)*n/callers) {
				return
			}
		}
	}
}

// round gives each caller a context of its own, as each request to a service has.
func (j job) round(n int, do func(ctx context.Context, unit int) error) Round {
	return func(ctx context.Context) error {
		var callers sync.WaitGroup
		errs := make([]error, n)
		for from, to := range j.shares(n) {
			callers.Go(func() {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				for i := from; i < to; i++ {
					if errs[i] = do(ctx, i); errs[i] != nil {
						return
					}
				}
			})
		}
		callers.Wait()
		return errors.Join(errs...)
	}
}
