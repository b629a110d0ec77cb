package main

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
)

// A bar is how many times as fast as a peer pqwire was.
type bar struct {
	heading, label string
	speedup        float64
}

// chart draws the comparisons with the other drivers that match peers, under a
// heading for each API, peer and network.
func chart(w io.Writer, results []Result, peers *regexp.Regexp) error {
	var bars []bar
	for _, r := range results {
		for _, p := range pairings(r) {
			speedup, ok := r.speedup(p.of, p.peer)
			if !ok || !peers.MatchString(p.peer) {
				continue
			}
			api, label := "Native", p.label()
			if strings.Contains(p.workload, "/sql") {
				api = "database/sql"
			} else if strings.Contains(p.workload, "/pq") {
				api = "Package pq"
			}
			peer := p.peer
			if peer == "pgxpool" {
				peer = "pgx"
			}
			if slices.Contains([]string{"pgx", "lib/pq", "libpq"}, peer) {
				label = strings.NewReplacer("/native", "", "/sql", "", "/pq", "").Replace(label)
				bars = append(bars, bar{fmt.Sprintf("%s against %s, %s", api, peer, r.Network), label, speedup})
			}
		}
	}
	if len(bars) == 0 {
		return errors.New("-chart: nothing in the files matches -run, -net and -contenders")
	}
	slices.SortStableFunc(bars, func(a, b bar) int {
		return cmp.Or(cmp.Compare(a.heading, b.heading), cmp.Compare(b.speedup, a.speedup))
	})
	drawBars(w, bars)
	return nil
}

// drawBars uses a logarithmic axis from 1, so a loss points left, and as far as
// a win of the same size points right.
func drawBars(w io.Writer, bars []bar) {
	const plot, row, top, margin, perLetter = 380.0, 17, 56, 56, 7
	low, high, labels := 0.0, 1.0, 0
	headings := map[string]bool{}
	for _, b := range bars {
		headings[b.heading] = true
		low, high = min(low, math.Log2(b.speedup)), max(high, math.Log2(b.speedup))
		labels = max(labels, perLetter*len(b.label), perLetter*len(b.heading)+margin/2)
	}
	x := func(log float64) float64 { return float64(labels) + 16 + plot*(log-low)/(high-low) }
	bottom := top + row*(len(bars)+2*len(headings)-1)

	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" viewBox="0 0 %.0[1]f %[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">`+"\n", x(high)+margin, bottom+12)
	fmt.Fprintln(w, `<rect width="100%" height="100%" fill="#fff"/>`)
	fmt.Fprintln(w, `<text x="12" y="22" font-weight="bold">Times as fast as the peer (logarithmic; higher is better)</text>`)
	for log := math.Ceil(low); log <= high; log++ {
		fmt.Fprintf(w, `<path d="M%.1f %dV%d" stroke="#d0d7de"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%g</text>`+"\n", x(log), top-4, bottom, top-10, math.Exp2(log))
	}
	y := top - 2*row
	for i, b := range bars {
		if i == 0 || b.heading != bars[i-1].heading {
			y += 2 * row
			fmt.Fprintf(w, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y+13, html.EscapeString(b.heading))
		}
		y += row
		from, to, colour := x(0), x(math.Log2(b.speedup)), "#336791"
		if to < from {
			from, to, colour = to, from, "#c2410c"
		}
		fmt.Fprintf(w, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labels+8, y+13, html.EscapeString(b.label))
		fmt.Fprintf(w, `<rect x="%.1f" y="%d" width="%.1f" height="12" fill="%s"/>`, from, y+3, to-from, colour)
		fmt.Fprintf(w, `<text x="%.1f" y="%d">%s</text>`+"\n", to+5, y+13, threeDigits(b.speedup))
	}
	fmt.Fprintln(w, "</svg>")
}
