package main

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSummaryInterpolatesQuartiles(t *testing.T) {
	assert.Equal(t, Summary{7, 7, 7}, summarise([]float64{7}))
	assert.Equal(t, Summary{2, 3, 4}, summarise([]float64{900, 1, 4, 2, 3}))
	assert.Equal(t, Summary{1.75, 2.5, 3.25}, summarise([]float64{4, 3, 2, 1}))
}

func TestTargetsAreJudgedByRatiosWithinEachRound(t *testing.T) {
	entrantWith := func(name string, values ...float64) *entrant {
		e := &entrant{name: name, env: &Env{N: 1}}
		for _, v := range values {
			e.samples = append(e.samples, sample{seconds: v, cpu: v, allocs: v})
		}
		return e
	}
	// The ratio of the medians is 1.5; the median of the ratios is 2.
	entrants := []*entrant{entrantWith("a", 1, 2, 4), entrantWith("b", 2, 3, 8)}
	for target, want := range map[Target][]bool{
		{Of: "a", Peer: "b", Speedup: 2}:               {true},
		{Of: "a", Peer: "b", Speedup: 2.1}:             {false},
		{Of: "a", Peer: "b", MaxCPU: 0.5}:              {true},
		{Of: "a", Peer: "b", MaxCPU: 0.4}:              {false},
		{Of: "a", MaxAllocs: 2}:                        {true},
		{Of: "a", MaxAllocs: 1}:                        {false},
		{Of: "a", Peer: "b", Speedup: 2, On: Loopback}: {true},
		{Of: "a", Peer: "b", Speedup: 2, On: Relay}:    nil,
		{Of: "a", Peer: "not entered", Speedup: 2}:     nil,
	} {
		var got []bool
		for _, v := range newResult(Workload{Targets: []Target{target}}, networks[0], 1, entrants).Targets {
			got = append(got, v.Met)
		}
		assert.Equal(t, want, got, "%+v", target)
	}
}

func TestMeasure(t *testing.T) {
	s := testServer(t)
	o := options{contenders: regexp.MustCompile(""), rounds: 2, scale: 0.5}
	var events string
	logs := func(event string) func(*Env) error {
		return func(*Env) error { events += event; return nil }
	}
	contender := func(name string, divisor int) Contender {
		return Contender{Name: name, Divisor: divisor, Open: func(e *Env) (Round, error) {
			e.Defer(func() { events += "." })
			return func(context.Context) error {
				events += name
				e.Note("position", float64(strings.Count(events, "(")))
				return nil
			}, nil
		}}
	}
	w := Workload{
		N: 100, RelayN: 20, Setup: logs("S"), Reset: logs("("), Check: logs(")"),
		Contenders: []Contender{contender("a", 0), contender("b", 5)},
	}

	t.Run("rotates the order and drops the warm-up", func(t *testing.T) {
		r, err := measure(t.Context(), s, w, networks[2], o)
		require.NoError(t, err)
		assert.Equal(t, "S(a)(b)(b)(a)(a)(b)..", events)
		assert.Equal(t, 4.5, r.Contenders[0].Notes["position"])
		assert.Equal(t, []int{10, 2}, []int{r.Contenders[0].N, r.Contenders[1].N})
	})
	t.Run("stops at a wrong result", func(t *testing.T) {
		w.Check = func(e *Env) error { return e.Expect(2, "SELECT 1") }
		_, err := measure(t.Context(), s, w, networks[0], o)
		assert.EqualError(t, err, "a: check: SELECT 1: got 1, want 2")
	})
	t.Run("checksums notice a changed row", func(t *testing.T) {
		spoil := map[string]string{
			"lookup":      "UPDATE accounts SET name = '' WHERE id = 0",
			"scan":        "UPDATE readings SET valid = false WHERE id = 1",
			"transaction": "ALTER TABLE history ALTER balance TYPE numeric(9, -9)",
		}
		for _, w := range workloads {
			group, _, _ := strings.Cut(w.Name, "/")
			if spoil[group] == "" || w.Name != group+"/native" && w.Name != "lookup/pq" { // the rest share their loops
				continue
			}
			setup := w.Setup
			w.N, w.Setup = 10, func(e *Env) error { return errors.Join(setup(e), e.Exec(spoil[group])) }
			for _, c := range w.Contenders {
				w.Contenders = []Contender{c}
				_, err := measure(t.Context(), s, w, networks[0], o)
				assert.ErrorContains(t, err, ", want ", "%s, %s", w.Name, c.Name)
			}
		}
	})
	t.Run("a job notices rows that differ from the reference", func(t *testing.T) {
		w := workloads[slices.IndexFunc(workloads, func(w Workload) bool { return w.Name == "collect/native" })]
		setup := w.Setup
		for spoil, contenders := range map[string][]Contender{
			"UPDATE source SET related[3] = 8":      w.Contenders[:2],
			"DELETE FROM source WHERE note IS NULL": w.Contenders,
		} {
			w.N, w.Setup = 10, func(e *Env) error { return errors.Join(setup(e), e.Exec(spoil)) }
			for _, c := range contenders {
				w.Contenders = []Contender{c}
				_, err := measure(t.Context(), s, w, networks[0], o)
				assert.ErrorContains(t, err, c.Name+": wrong result", spoil)
			}
		}
	})
	t.Run("uses TLS only where the network says so", func(t *testing.T) {
		for _, n := range networks {
			e := &Env{Ctx: t.Context(), DSN: s.dsn(n)}
			defer e.close()
			c, err := e.Native()
			require.NoError(t, err)
			assert.Equal(t, n.tls, c.TLS() != nil, n.name)
		}
	})
}

func TestCommandPrintsTablesAndWritesJSON(t *testing.T) {
	file := filepath.Join(t.TempDir(), "figures.json")
	o, err := parseOptions([]string{
		"-run", "lookup/pq$", "-contenders", "^(pqwire|lib/pq)$", "-net", "1ms", "-rounds", "2", "-scale", "0.04", "-json", file, "-growth",
	})
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, run(t.Context(), o, &out))
	assert.Contains(t, out.String(), "| lib/pq | 2 |")
	assert.Contains(t, out.String(), "| lookup/pq, pqwire: at least 1.4 times as fast as lib/pq |")
	assert.NotContains(t, out.String(), "raw socket")

	data, err := os.ReadFile(file)
	require.NoError(t, err)
	var report Report
	require.NoError(t, json.Unmarshal(data, &report))
	require.Len(t, report.Results, 1)
	assert.Len(t, report.Results[0].Contenders, 2)
	assert.GreaterOrEqual(t, report.Machine.RoundTrips["1ms"], relayRoundTrip.Seconds())
	assert.Contains(t, out.String(), "| lib/pq | 20 |")
	assert.Len(t, report.Growth, 2)

	out.Reset()
	o.chart, o.files = true, []string{file}
	require.NoError(t, run(t.Context(), o, &out))
	assert.Contains(t, out.String(), ">Package pq against lib/pq, 1ms<")
	assert.Contains(t, out.String(), ">lookup<")
	o.networks = networks[:1]
	assert.ErrorContains(t, run(t.Context(), o, &out), "nothing in the files")
}

func TestTableMergesFilesAndMarksMisses(t *testing.T) {
	w := Workload{Name: "joins/native", Targets: beats(1.05, 0.9)}
	dir := t.TempDir()
	file := func(name, cpu string, n network, own float64) string {
		var entrants []*entrant
		for _, e := range []struct {
			name    string
			seconds float64
		}{{"pqwire", own}, {busyWait, 1}, {"pgx", 4}, {rawSocket, 0.5}} {
			entrants = append(entrants, &entrant{name: e.name, env: &Env{}, samples: []sample{{seconds: e.seconds, cpu: e.seconds * e.seconds}}})
		}
		path := filepath.Join(dir, name)
		require.NoError(t, Report{Machine: Machine{CPU: cpu}, Results: []Result{newResult(w, n, 1, entrants)}}.write(path))
		return path
	}
	command := func(args ...string) (string, error) {
		o, err := parseOptions(args)
		require.NoError(t, err)
		var out strings.Builder
		err = run(t.Context(), o, &out)
		return out.String(), err
	}
	merged := filepath.Join(dir, "merged")
	_, err := command("-merge", "-json", merged, file("old", "x", networks[0], 40), file("relay", "x", networks[2], 5), file("new", "x", networks[0], 2))
	require.NoError(t, err)
	table, err := command("-table", merged, file("tls", "x", networks[1], 4))
	require.NoError(t, err)
	assert.Equal(t, []string{
		"| joins/native | pgx | 2.00 (1.05) | **0.80** (0.95) | **1.00** (1.05) | 0.25 (0.9) | 8.00 |",
		"| joins/native, busy_wait=on | pgx | 4.00 | 4.00 | 4.00 | 0.06 | 8.00 |",
		"",
	}, strings.Split(table, "\n")[2:])

	_, err = command("-table", merged, file("elsewhere", "y", networks[0], 1))
	assert.ErrorContains(t, err, "another machine")
}

func TestChartDrawsALossToTheLeft(t *testing.T) {
	var out strings.Builder
	drawBars(&out, []bar{{"<h>", "a & b", 4}, {"<h>", "<c>", 0.5}})
	var svg struct {
		Rects []struct {
			X     float64 `xml:"x,attr"`
			Width string  `xml:"width,attr"`
		} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal([]byte(out.String()), &svg))
	require.Len(t, svg.Rects, 3) // the first is the background
	win, loss := svg.Rects[1], svg.Rects[2]
	assert.Equal(t, []string{"253.3", "126.7"}, []string{win.Width, loss.Width})
	assert.InDelta(t, win.X-126.7, loss.X, 0.11)
}

func TestGrowthFlagsTimeOrMemoryThatOutrunsTheSize(t *testing.T) {
	costing := func(seconds, bytes float64) Result {
		return Result{Contenders: []Figures{{Seconds: Summary{Median: seconds}, Bytes: bytes}}}
	}
	assert.True(t, compareSizes(costing(1, 100), costing(1.1, 10))[0].Linear)
	assert.True(t, compareSizes(costing(1, 0), costing(1, 0.2))[0].Linear)
	assert.False(t, compareSizes(costing(1, 100), costing(3, 100))[0].Linear)
	assert.False(t, compareSizes(costing(1, 100), costing(1, 300))[0].Linear)
}

func TestBadOptionsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-net wifi":     `no network "wifi"`,
		"-table":        "need files",
		"-merge a.json": "-merge needs -json",
		"-rounds 0":     "-rounds must",
		"-scale 0":      "-scale must",
		"-scale NaN":    "-scale must",
		"-run (":        "-run: ",
		"-contenders (": "-contenders: ",
		"-run nothing":  "no workload matches",
		"lookup":        `unexpected argument "lookup"`,
	} {
		_, err := parseOptions(strings.Fields(args))
		assert.ErrorContains(t, err, want, args)
	}
}
