package main

import (
	"fmt"
	"io"
)

const (
	growthFactor = 10
	// growthLimit allows for noise and for caches. Quadratic cost would show as 10.
	growthLimit = 1.5
)

// Growth compares a contender's cost per unit at two sizes, larger over smaller.
type Growth struct {
	Workload  string  `json:"workload"`
	Network   string  `json:"network"`
	Contender string  `json:"contender"`
	Time      float64 `json:"time"`
	CPU       float64 `json:"cpu"`
	Bytes     float64 `json:"allocated_bytes"`
	Linear    bool    `json:"linear"`
}

func compareSizes(small, large Result) []Growth {
	var all []Growth
	for i, s := range small.Contenders {
		l := large.Contenders[i]
		g := Growth{
			Workload: small.Workload, Network: small.Network, Contender: s.Name,
			Time: l.Seconds.Median / s.Seconds.Median,
			// The floors keep a ratio of next to nothing from meaning something.
			CPU:   max(l.CPU.Median, 1e-9) / max(s.CPU.Median, 1e-9),
			Bytes: max(l.Bytes, 1) / max(s.Bytes, 1),
		}
		g.Linear = g.Time <= growthLimit && g.Bytes <= growthLimit
		all = append(all, g)
	}
	return all
}

func printGrowth(w io.Writer, all []Growth) {
	if len(all) == 0 {
		return
	}
	fmt.Fprintf(w, "\n## Growth\n\nCost per unit at %d times the size, as a ratio. Linear means time and bytes of at most %g.\n\n", growthFactor, growthLimit)
	printHeader(w, "Work", "Network", "Time", "Client CPU", "Allocated bytes", "Linear")
	for _, g := range all {
		word := "**no**"
		if g.Linear {
			word = "yes"
		}
		printRow(w, g.Workload+", "+g.Contender, g.Network, threeDigits(g.Time), threeDigits(g.CPU), threeDigits(g.Bytes), word)
	}
}
