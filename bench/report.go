package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
)

// Report is what -json writes.
type Report struct {
	Machine Machine  `json:"machine"`
	Results []Result `json:"results"`
	Growth  []Growth `json:"growth,omitempty"`
}

func (r Report) write(path string) error {
	if path == "" {
		return nil
	}
	data, err := json.MarshalIndent(r, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o666)
}

// readReports merges files from -json. Of two results for one workload and
// network, the later file's is kept.
func readReports(paths []string) (Report, error) {
	var all Report
	trips := map[string]float64{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return all, err
		}
		var r Report
		if err := json.Unmarshal(data, &r); err != nil {
			return all, fmt.Errorf("%s is not from -json: %w", path, err)
		}
		if all.Machine.CPU != "" && (r.Machine.CPU != all.Machine.CPU || r.Machine.Cores != all.Machine.Cores) {
			return all, fmt.Errorf("%s is from another machine than %s", path, paths[0])
		}
		maps.Copy(trips, r.Machine.RoundTrips)
		all.Machine, all.Growth = r.Machine, append(all.Growth, r.Growth...)
		for _, result := range r.Results {
			all.Results = append(slices.DeleteFunc(all.Results, func(old Result) bool {
				return old.Workload == result.Workload && old.Network == result.Network
			}), result)
		}
	}
	all.Machine.RoundTrips = trips
	place := func(r Result) int {
		return slices.IndexFunc(workloads, func(w Workload) bool { return w.Name == r.Workload })
	}
	slices.SortStableFunc(all.Results, func(a, b Result) int {
		return cmp.Or(place(a)-place(b), cmp.Compare(a.Workload, b.Workload))
	})
	return all, nil
}

// present runs nothing, and shows or writes what the options select from their files.
func present(out io.Writer, o options) error {
	report, err := readReports(o.files)
	if err != nil {
		return err
	}
	report.Results = slices.DeleteFunc(report.Results, func(r Result) bool {
		return !o.names.MatchString(r.Workload) || !slices.ContainsFunc(o.networks, func(n network) bool { return n.name == r.Network })
	})
	if err := report.write(o.json); err != nil {
		return err
	}
	switch {
	case o.table:
		return printTable(out, report.Results)
	case o.chart:
		return chart(out, report.Results, o.contenders)
	}
	return nil
}
