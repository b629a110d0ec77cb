package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

func printMachine(w io.Writer, m Machine, o options) {
	fmt.Fprintf(w, "# Benchmarks\n\n- %s, %d cores, %s of memory, %s\n", m.CPU, m.Cores, m.Memory, m.System)
	fmt.Fprintf(w, "- %s, PostgreSQL %s, libpq %s, pgx %s, lib/pq %s\n", m.Go, m.Server, m.Libpq, m.Pgx, m.Pq)
	var trips []string
	for _, n := range o.networks {
		trips = append(trips, n.name+" "+duration(m.RoundTrips[n.name]))
	}
	fmt.Fprintf(w, "- Measured round trips: %s\n", strings.Join(trips, ", "))
	fmt.Fprintf(w, "- Medians of %d rounds at scale %g. Spread is half the distance between the quartiles; ratios show theirs in brackets.\n", o.rounds, o.scale)
}

func printResult(w io.Writer, r Result) {
	noted := map[string]float64{}
	for _, f := range r.Contenders {
		maps.Copy(noted, f.Notes)
	}
	notes := slices.Sorted(maps.Keys(noted))

	fmt.Fprintf(w, "\n### %s on %s\n\n", r.Workload, r.Network)
	per := " per " + r.Unit
	printHeader(w, append([]string{
		"Contender", "N", "Round", "Time" + per, "Spread", "Times " + r.Contenders[0].Name + "'s",
		"CPU" + per, "Allocations" + per, "Bytes" + per,
	}, notes...)...)
	for _, f := range r.Contenders {
		cells := []string{
			f.Name, fmt.Sprint(f.N), duration(f.Seconds.Median * float64(f.N)), duration(f.Seconds.Median),
			fmt.Sprintf("±%.1f%%", 50*(f.Seconds.High-f.Seconds.Low)/f.Seconds.Median), bracketed(f.Relative),
			duration(f.CPU.Median), fmt.Sprintf("%.2f", f.Allocs), fmt.Sprintf("%.0f", f.Bytes),
		}
		for _, name := range notes {
			cell := ""
			if value, ok := f.Notes[name]; ok {
				cell = threeDigits(value)
			}
			cells = append(cells, cell)
		}
		printRow(w, cells...)
	}
}

// printTargets prints a row for each claim, with a column for each network.
func printTargets(w io.Writer, results []Result, nets []network) {
	type key struct{ workload, claim string }
	var order []key
	cells := map[key]map[string]string{}
	met, all := 0, 0
	for _, r := range results {
		for _, v := range r.Targets {
			k := key{r.Workload, v.Claim}
			if cells[k] == nil {
				order, cells[k] = append(order, k), map[string]string{}
			}
			word := "**missed**"
			if all++; v.Met {
				word = "met"
				met++
			}
			cells[k][r.Network] = bracketed(v.Measured) + " " + word
		}
	}
	if all == 0 {
		return
	}
	fmt.Fprintf(w, "\n## Targets\n\n%d of %d met.\n\n", met, all)
	header := []string{"Target"}
	for _, n := range nets {
		header = append(header, n.name)
	}
	printHeader(w, header...)
	for _, k := range order {
		row := []string{k.workload + ", " + k.claim}
		for _, n := range nets {
			row = append(row, cells[k][n.name])
		}
		printRow(w, row...)
	}
}

func printHeader(w io.Writer, names ...string) {
	printRow(w, names...)
	fmt.Fprintf(w, "| --- |%s\n", strings.Repeat(" ---: |", len(names)-1))
}

func printRow(w io.Writer, cells ...string) {
	fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
}

func bracketed(s Summary) string {
	return fmt.Sprintf("%.2f (%.2f–%.2f)", s.Median, s.Low, s.High)
}

func duration(seconds float64) string {
	switch {
	case seconds >= 1:
		return threeDigits(seconds) + " s"
	case seconds >= 1e-3:
		return threeDigits(seconds*1e3) + " ms"
	case seconds >= 1e-6:
		return threeDigits(seconds*1e6) + " µs"
	default:
		return threeDigits(seconds*1e9) + " ns"
	}
}

func threeDigits(v float64) string {
	switch {
	case v >= 100:
		return fmt.Sprintf("%.0f", v)
	case v >= 10:
		return fmt.Sprintf("%.1f", v)
	default:
		return fmt.Sprintf("%.2f", v)
	}
}
