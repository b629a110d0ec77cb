package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/bench/internal/libpq"
)

// Machine describes what the figures were measured on.
type Machine struct {
	CPU    string `json:"cpu"`
	Cores  int    `json:"cores"`
	Memory string `json:"memory"`
	System string `json:"system"`
	Go     string `json:"go"`
	Server string `json:"server"`
	Libpq  string `json:"libpq"`
	Pgx    string `json:"pgx"`
	Pq     string `json:"lib_pq"`
	// RoundTrips holds the seconds that an empty request takes, by network.
	RoundTrips map[string]float64 `json:"round_trip_seconds"`
}

func describeMachine(ctx context.Context, s *server, nets []network) (Machine, error) {
	admin, err := s.admin(ctx)
	if err != nil {
		return Machine{}, err
	}
	defer admin.Close()
	m := Machine{
		CPU:        procField("/proc/cpuinfo", "model name"),
		Cores:      runtime.NumCPU(),
		System:     output("uname", "-srm"),
		Go:         runtime.Version(),
		Server:     admin.Parameter("server_version"),
		Libpq:      libpq.Version(),
		Pgx:        moduleVersion("github.com/jackc/pgx/v5"),
		Pq:         moduleVersion("github.com/lib/pq"),
		RoundTrips: map[string]float64{},
	}
	memory, scale := strings.TrimSuffix(procField("/proc/meminfo", "MemTotal"), " kB"), 1<<20
	if runtime.GOOS == "darwin" {
		m.CPU = output("sysctl", "-n", "machdep.cpu.brand_string")
		memory, scale = output("sysctl", "-n", "hw.memsize"), 1<<30
	}
	m.Memory = unknown
	if size, err := strconv.ParseFloat(memory, 64); err == nil {
		m.Memory = fmt.Sprintf("%.1f GiB", size/float64(scale))
	}
	for _, n := range nets {
		if m.RoundTrips[n.name], err = s.roundTrip(ctx, n); err != nil {
			return Machine{}, fmt.Errorf("measuring the round trip on %s: %w", n.name, err)
		}
	}
	return m, nil
}

const unknown = "unknown"

func procField(path, name string) string {
	text, _ := os.ReadFile(path) // only Linux has it
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return unknown
}

func output(program string, args ...string) string {
	out, err := exec.Command(program, args...).Output()
	if err != nil {
		return unknown
	}
	return strings.TrimSpace(string(out))
}

func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == path {
				return module.Version
			}
		}
	}
	return unknown
}
