package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"
)

// A sample holds the figures of one round, per unit of work.
type sample struct {
	seconds, cpu, allocs, bytes float64
	notes                       map[string]float64
}

// An entrant is a contender that is connected.
type entrant struct {
	name    string
	env     *Env
	round   Round
	samples []sample
}

// measure runs a workload on one network: a warm-up, then the timed rounds.
func measure(ctx context.Context, s *server, w Workload, n network, o options) (Result, error) {
	admin, err := s.admin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer admin.Close()
	size := w.N
	if n.link == Relay && w.RelayN > 0 {
		size = w.RelayN
	}
	size = max(1, int(float64(size)*o.scale))
	newEnv := func(divisor int) *Env {
		return &Env{
			Ctx: ctx, N: max(1, size/max(1, divisor)), DSN: s.dsn(n), Admin: admin,
			directDSN: s.dsn(networks[0]), tlsDSN: s.dsn(network{link: n.link, tls: true}), notes: map[string]float64{},
		}
	}

	shared := newEnv(1)
	defer shared.close()
	if err := shared.Exec("DROP SCHEMA public CASCADE", "CREATE SCHEMA public"); err != nil {
		return Result{}, err
	}
	if err := hook("set-up", w.Setup, shared); err != nil {
		return Result{}, err
	}
	if err := shared.Exec("CHECKPOINT"); err != nil {
		return Result{}, err
	}

	var entrants []*entrant
	for _, c := range w.Contenders {
		if !o.contenders.MatchString(c.Name) {
			continue
		}
		e := &entrant{name: c.Name, env: newEnv(c.Divisor)}
		defer e.env.close()
		if e.round, err = c.Open(e.env); err != nil {
			return Result{}, fmt.Errorf("%s: %w", c.Name, err)
		}
		entrants = append(entrants, e)
	}
	// Round 0 is the warm-up. The order rotates so that none is always first.
	for round := range o.rounds + 1 {
		for i := range entrants {
			e := entrants[(round+i)%len(entrants)]
			got, err := e.run(ctx, w)
			if err != nil {
				return Result{}, fmt.Errorf("%s: %w", e.name, err)
			}
			if round > 0 {
				e.samples = append(e.samples, got)
			}
		}
	}
	return newResult(w, n, size, entrants), nil
}

func (e *entrant) run(ctx context.Context, w Workload) (sample, error) {
	if err := hook("reset", w.Reset, e.env); err != nil {
		return sample{}, err
	}
	e.env.notes = map[string]float64{}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runtime.GC() // nobody pays for another's garbage

	var (
		before, after runtime.MemStats
		elapsed, cpu  time.Duration
		err           error
	)
	pprof.Do(ctx, pprof.Labels("workload", w.Name, "contender", e.name), func(context.Context) {
		runtime.ReadMemStats(&before)
		startCPU, start := processCPU(), time.Now()
		err = e.round(ctx)
		elapsed, cpu = time.Since(start), processCPU()-startCPU
		runtime.ReadMemStats(&after)
	})
	if err == nil && e.env.verify != nil {
		err = e.env.verify()
	}
	if err == nil {
		err = hook("check", w.Check, e.env)
	}
	units := float64(e.env.N)
	return sample{
		seconds: elapsed.Seconds() / units,
		cpu:     cpu.Seconds() / units,
		allocs:  float64(after.Mallocs-before.Mallocs) / units,
		bytes:   float64(after.TotalAlloc-before.TotalAlloc) / units,
		notes:   e.env.notes,
	}, err
}

func hook(name string, f func(*Env) error, e *Env) error {
	if f == nil {
		return nil
	}
	if err := f(e); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// processCPU returns the user and system time of all this process's threads.
func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func findEntrant(entrants []*entrant, name string) *entrant {
	if i := slices.IndexFunc(entrants, func(e *entrant) bool { return e.name == name }); i >= 0 {
		return entrants[i]
	}
	return nil
}
