package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A pairing is a row of the table: one of pqwire's contenders beside a peer.
type pairing struct{ workload, of, peer string }

// label leaves out the contender if it is plain pqwire.
func (p pairing) label() string {
	if variant := strings.TrimLeft(strings.TrimPrefix(p.of, "pqwire"), ", "); variant != "" {
		return p.workload + ", " + variant
	}
	return p.workload
}

// pairings returns the first contender beside each other driver, then what else
// has a target. With the busy wait on, it is compared with the first peer only.
func pairings(r Result) []pairing {
	var all []pairing
	add := func(of, peer string) {
		if p := (pairing{r.Workload, of, peer}); peer != "" && !slices.Contains(all, p) {
			all = append(all, p)
		}
	}
	for _, f := range r.Contenders {
		if own := r.Contenders[0].Name; strings.HasPrefix(own, "pqwire") && slices.Contains([]string{"pgx", "pgxpool", "lib/pq", "libpq"}, f.Name) {
			add(own, f.Name)
		}
	}
	for _, v := range r.Targets {
		add(v.Target.Of, v.Target.Peer)
	}
	if r.figures(busyWait).Name != "" && len(all) > 0 {
		add(busyWait, all[0].peer)
	}
	return all
}

// compare divides a figure of a by that of b, round by round.
func (r Result) compare(a, b string, of func(Figures) []float64) (float64, bool) {
	x, y := of(r.figures(a)), of(r.figures(b))
	if len(x) == 0 || len(x) != len(y) {
		return 0, false
	}
	return ratioOf(x, y).Median, true
}

func (r Result) figures(name string) Figures {
	if i := slices.IndexFunc(r.Contenders, func(f Figures) bool { return f.Name == name }); i >= 0 {
		return r.Contenders[i]
	}
	return Figures{}
}

func (r Result) speedup(of, peer string) (float64, bool) {
	return r.compare(peer, of, func(f Figures) []float64 { return f.RoundSeconds })
}

// cell shows a figure with its target, if bound finds one for the pairing.
func (r Result) cell(p pairing, value float64, measured bool, bound func(Target) float64) string {
	if !measured {
		return ""
	}
	text := threeDigits(value)
	for _, v := range r.Targets {
		if t := v.Target; t.Of == p.of && t.Peer == p.peer && bound(t) > 0 {
			if !v.Met {
				text = "**" + text + "**"
			}
			return fmt.Sprintf("%s (%.3g)", text, bound(t))
		}
	}
	return text
}

// printTable prints the table of docs/performance.md.
func printTable(w io.Writer, results []Result) error {
	var rows []pairing
	for _, r := range results {
		for _, p := range pairings(r) {
			if !slices.Contains(rows, p) {
				// A target may apply on only one network, so a workload's rows can come late.
				at := len(rows)
				for i, q := range rows {
					if q.workload == p.workload {
						at = i + 1
					}
				}
				rows = slices.Insert(rows, at, p)
			}
		}
	}
	if len(rows) == 0 {
		return errors.New("-table: nothing in the files compares pqwire with a peer")
	}
	printRow(w, "Work", "Against", "Loopback", "1 ms", "TLS", "Share of CPU", "Raw socket")
	printRow(w, "---", "---", "---:", "---:", "---:", "---:", "---:")
	for _, p := range rows {
		on := func(network string) Result {
			if i := slices.IndexFunc(results, func(r Result) bool { return r.Workload == p.workload && r.Network == network }); i >= 0 {
				return results[i]
			}
			return Result{}
		}
		cells := []string{p.label(), p.peer}
		for _, network := range []string{"loopback", "1ms", "loopback-tls"} {
			speedup, ok := on(network).speedup(p.of, p.peer)
			cells = append(cells, on(network).cell(p, speedup, ok, func(t Target) float64 { return t.Speedup }))
		}
		r := on("loopback")
		cpu, ok := r.compare(p.of, p.peer, func(f Figures) []float64 { return f.RoundCPU })
		cells = append(cells, r.cell(p, cpu, ok, func(t Target) float64 { return t.MaxCPU }))
		limit, ok := r.speedup(rawSocket, p.peer)
		printRow(w, append(cells, r.cell(pairing{of: rawSocket}, limit, ok, nil))...)
	}
	return nil
}
