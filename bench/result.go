package main

import (
	"fmt"
	"math"
	"slices"
)

// Result is the outcome of one workload on one network.
type Result struct {
	Workload   string    `json:"workload"`
	Network    string    `json:"network"`
	Unit       string    `json:"unit"`
	N          int       `json:"n"`
	Contenders []Figures `json:"contenders"`
	Targets    []Verdict `json:"targets,omitempty"`
}

// Figures are one contender's, per unit of work.
type Figures struct {
	Name    string  `json:"name"`
	N       int     `json:"n"`
	Seconds Summary `json:"seconds"`
	CPU     Summary `json:"cpu_seconds"`
	Allocs  float64 `json:"allocs"`
	Bytes   float64 `json:"allocated_bytes"`
	// Relative is its time divided by the first contender's, round by round.
	Relative Summary `json:"relative_time"`
	// The rounds themselves let -table compare any two contenders.
	RoundSeconds []float64          `json:"round_seconds"`
	RoundCPU     []float64          `json:"round_cpu_seconds"`
	Notes        map[string]float64 `json:"notes,omitempty"`
}

// Verdict says whether a target was met, going by the median.
type Verdict struct {
	Target   Target  `json:"target"`
	Claim    string  `json:"claim"`
	Measured Summary `json:"measured"`
	Met      bool    `json:"met"`
}

// Summary is the median of a figure over the rounds, between its quartiles.
type Summary struct {
	Low    float64 `json:"q1"`
	Median float64 `json:"median"`
	High   float64 `json:"q3"`
}

func summarise(values []float64) Summary {
	sorted := slices.Sorted(slices.Values(values))
	quantile := func(q float64) float64 {
		whole, part := math.Modf(q * float64(len(sorted)-1))
		i := int(whole)
		return sorted[i] + part*(sorted[min(i+1, len(sorted)-1)]-sorted[i])
	}
	return Summary{quantile(0.25), quantile(0.5), quantile(0.75)}
}

type figure func(sample) float64

func seconds(s sample) float64    { return s.seconds }
func cpuSeconds(s sample) float64 { return s.cpu }
func allocs(s sample) float64     { return s.allocs }

func (e *entrant) summary(f figure) Summary { return summarise(e.values(f)) }

func (e *entrant) values(f figure) []float64 {
	values := make([]float64, len(e.samples))
	for i, s := range e.samples {
		values[i] = f(s)
	}
	return values
}

// ratio divides a's figure by b's within each round, so that a slow spell of the
// machine, which both share, cancels out.
func ratio(a, b *entrant, f figure) Summary { return ratioOf(a.values(f), b.values(f)) }

func ratioOf(a, b []float64) Summary {
	const tiny = 1e-15 // a very short round can show no CPU time at all
	values := make([]float64, len(a))
	for i := range values {
		values[i] = max(a[i], tiny) / max(b[i], tiny)
	}
	return summarise(values)
}

func newResult(w Workload, n network, size int, entrants []*entrant) Result {
	r := Result{Workload: w.Name, Network: n.name, Unit: w.Unit, N: size}
	for _, e := range entrants {
		f := Figures{
			Name:         e.name,
			N:            e.env.N,
			Seconds:      e.summary(seconds),
			CPU:          e.summary(cpuSeconds),
			Allocs:       e.summary(allocs).Median,
			Bytes:        e.summary(func(s sample) float64 { return s.bytes }).Median,
			Relative:     ratio(e, entrants[0], seconds),
			RoundSeconds: e.values(seconds),
			RoundCPU:     e.values(cpuSeconds),
			Notes:        map[string]float64{},
		}
		for name := range e.samples[0].notes {
			f.Notes[name] = e.summary(func(s sample) float64 { return s.notes[name] }).Median
		}
		r.Contenders = append(r.Contenders, f)
	}
	for _, t := range w.Targets {
		of, peer := findEntrant(entrants, t.Of), findEntrant(entrants, t.Peer)
		if (t.On == 0 || t.On == n.link) && of != nil && (peer != nil || t.Peer == "") {
			r.Targets = append(r.Targets, judge(t, w.Unit, of, peer))
		}
	}
	return r
}

func judge(t Target, unit string, of, peer *entrant) Verdict {
	switch {
	case t.MaxAllocs > 0:
		got := of.summary(allocs)
		// The runtime and the round's own set-up add a few to each round.
		met := math.Round(got.Median*100)/100 <= t.MaxAllocs
		return Verdict{t, fmt.Sprintf("%s: at most %.3g allocations per %s", t.Of, t.MaxAllocs, unit), got, met}
	case t.MaxCPU > 0:
		got := ratio(of, peer, cpuSeconds)
		return Verdict{t, fmt.Sprintf("%s: at most %.3g of the client CPU of %s", t.Of, t.MaxCPU, t.Peer), got, got.Median <= t.MaxCPU}
	default:
		got := ratio(peer, of, seconds)
		return Verdict{t, fmt.Sprintf("%s: at least %.3g times as fast as %s", t.Of, t.Speedup, t.Peer), got, got.Median >= t.Speedup}
	}
}
