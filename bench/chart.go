package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"math"
	"os"
	"slices"
)

// A bar is how many times as fast as a peer pqwire was, met or missed.
type bar struct {
	label   string
	speedup float64
}

// chart draws the speed targets in a -json file that the options select.
func chart(w io.Writer, o options) error {
	data, err := os.ReadFile(o.chart)
	if err != nil {
		return err
	}
	var report Report
	if err := json.Unmarshal(data, &report); err != nil {
		return fmt.Errorf("-chart: %s is not from -json: %w", o.chart, err)
	}
	var bars []bar
	for _, r := range report.Results {
		if !o.names.MatchString(r.Workload) || !slices.ContainsFunc(o.networks, func(n network) bool { return n.name == r.Network }) {
			continue
		}
		for _, v := range r.Targets {
			if v.Target.Speedup == 0 || !o.contenders.MatchString(v.Target.Peer) || v.Measured.Median <= 0 {
				continue
			}
			label := fmt.Sprintf("%s, %s: %s against %s", r.Workload, r.Network, v.Target.Of, v.Target.Peer)
			bars = append(bars, bar{label, v.Measured.Median})
		}
	}
	if len(bars) == 0 {
		return errors.New("-chart: no speed target in the file matches -run, -net and -contenders")
	}
	drawBars(w, bars)
	return nil
}

// drawBars uses a logarithmic axis from 1, so a loss points left, and as far as
// a win of the same size points right.
func drawBars(w io.Writer, bars []bar) {
	const plot, row, top, margin, perLetter = 380.0, 22, 56, 56, 7
	low, high, labels := 0.0, 1.0, 0
	for _, b := range bars {
		low, high = min(low, math.Log2(b.speedup)), max(high, math.Log2(b.speedup))
		labels = max(labels, perLetter*len(b.label))
	}
	x := func(log float64) float64 { return float64(labels) + 16 + plot*(log-low)/(high-low) }
	bottom := top + row*len(bars)

	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" viewBox="0 0 %.0[1]f %[2]d" font-family="sans-serif" font-size="13" fill="#1f2328">`+"\n", x(high)+margin, bottom+12)
	fmt.Fprintln(w, `<rect width="100%" height="100%" fill="#fff"/>`)
	fmt.Fprintln(w, `<text x="12" y="22" font-weight="bold">Times as fast as the peer (logarithmic; higher is better)</text>`)
	for log := math.Ceil(low); log <= high; log++ {
		fmt.Fprintf(w, `<path d="M%.1f %dV%d" stroke="#d0d7de"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%g</text>`+"\n", x(log), top-4, bottom, top-10, math.Exp2(log))
	}
	for i, b := range bars {
		y, from, to, colour := top+row*i, x(0), x(math.Log2(b.speedup)), "#336791"
		if to < from {
			from, to, colour = to, from, "#c2410c"
		}
		fmt.Fprintf(w, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labels+8, y+15, html.EscapeString(b.label))
		fmt.Fprintf(w, `<rect x="%.1f" y="%d" width="%.1f" height="16" fill="%s"/>`, from, y+3, to-from, colour)
		fmt.Fprintf(w, `<text x="%.1f" y="%d">%s</text>`+"\n", to+5, y+15, threeDigits(b.speedup))
	}
	fmt.Fprintln(w, "</svg>")
}
