package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
)

type options struct {
	workloads    []Workload
	contenders   *regexp.Regexp
	networks     []network
	rounds       int
	scale        float64
	names        *regexp.Regexp
	list         bool
	growth       bool
	chart, table bool
	files        []string // from -json, to present instead of running
	brief        bool     // use the relay only for the workloads that aim at it
	json         string
	cpuProfile   string
}

func main() {
	becomeRelay()
	o, err := parseOptions(os.Args[1:])
	if err == nil {
		err = run(context.Background(), o, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	names := flags.String("run", "", "run the workloads that match this `regexp`")
	contenders := flags.String("contenders", "", "run the contenders that match this `regexp`")
	nets := flags.String("net", "", "all, or comma-separated `networks`: loopback, loopback-tls, 1ms, 1ms-tls (default loopback, and 1ms where a target is set for it)")
	flags.IntVar(&o.rounds, "rounds", 5, "timed rounds for each contender, after one to warm up")
	flags.Float64Var(&o.scale, "scale", 1, "multiply the size of every round by this `factor`")
	flags.BoolVar(&o.list, "list", false, "list the workloads and run none")
	flags.StringVar(&o.json, "json", "", "also write the figures to this `file`")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile, tagged by workload and contender, to this `file`")
	flags.BoolVar(&o.growth, "growth", false, "run each workload at ten times the size too, and compare the cost per unit")
	flags.BoolVar(&o.chart, "chart", false, "print an SVG chart of the -json files that follow the flags")
	flags.BoolVar(&o.table, "table", false, "print one Markdown table of the -json files that follow the flags")
	merge := flags.Bool("merge", false, "write the -json files that follow the flags as one, to the file that -json names")
	err := flags.Parse(args)
	o.files = flags.Args()
	presenting := o.chart || o.table || *merge
	switch {
	case err != nil:
		return o, err
	case presenting && len(o.files) == 0:
		return o, errors.New("-table, -chart and -merge need files from -json, after the flags")
	case *merge && o.json == "":
		return o, errors.New("-merge needs -json, to name the file to write")
	case !presenting && len(o.files) > 0:
		return o, fmt.Errorf("unexpected argument %q: choose workloads with -run", flags.Arg(0))
	case o.rounds < 1:
		return o, errors.New("-rounds must be at least 1")
	case o.scale <= 0 || math.IsNaN(o.scale) || math.IsInf(o.scale, 0):
		return o, errors.New("-scale must be a positive number")
	}
	switch {
	case *nets == "" && presenting:
		*nets = "all"
	case *nets == "":
		*nets, o.brief = "loopback,1ms", true
	}
	if o.networks, err = parseNetworks(*nets); err != nil {
		return o, err
	}
	if o.contenders, err = regexp.Compile(*contenders); err != nil {
		return o, fmt.Errorf("-contenders: %w", err)
	}
	if o.names, err = regexp.Compile(*names); err != nil {
		return o, fmt.Errorf("-run: %w", err)
	}
	for _, w := range workloads {
		entered := slices.ContainsFunc(w.Contenders, func(c Contender) bool { return o.contenders.MatchString(c.Name) })
		if entered && o.names.MatchString(w.Name) {
			o.workloads = append(o.workloads, w)
		}
	}
	if len(o.workloads) == 0 {
		return o, errors.New("no workload matches -run and -contenders: see -list")
	}
	return o, nil
}

// run fails on an error or a wrong result, but not on a missed target.
func run(ctx context.Context, o options, out io.Writer) error {
	if len(o.files) > 0 {
		return present(out, o)
	}
	if o.list {
		for _, w := range o.workloads {
			fmt.Fprintf(out, "%-24s %s\n", w.Name, w.About)
		}
		return nil
	}
	s, err := startServer()
	if err != nil {
		return err
	}
	defer s.close()
	var report Report
	if report.Machine, err = describeMachine(ctx, s, o.networks); err != nil {
		return err
	}
	// Writing now shows a bad path before the long wait.
	if err := report.write(o.json); err != nil {
		return err
	}
	if o.cpuProfile != "" {
		f, err := os.Create(o.cpuProfile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	printMachine(out, report.Machine, o)
	for _, w := range o.workloads {
		fmt.Fprintf(out, "\n## %s\n\n%s\n", w.Name, w.About)
		for _, n := range o.networks {
			if o.brief && n.link == Relay && !w.aimsAtRelay() {
				continue
			}
			result, err := measure(ctx, s, w, n, o)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", w.Name, n.name, err)
			}
			printResult(out, result)
			report.Results = append(report.Results, result)
			if o.growth {
				larger := o
				larger.scale *= growthFactor
				large, err := measure(ctx, s, w, n, larger)
				if err != nil {
					return fmt.Errorf("%s on %s, at the larger size: %w", w.Name, n.name, err)
				}
				printResult(out, large)
				report.Growth = append(report.Growth, compareSizes(result, large)...)
			}
			if err := report.write(o.json); err != nil {
				return err
			}
		}
	}
	printTargets(out, report.Results, o.networks)
	printGrowth(out, report.Growth)
	return nil
}
