package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A Workload is one job that several contenders do in turn.
type Workload struct {
	Name  string // what -run matches, such as "lookup/native"
	About string // one sentence, printed above the tables
	Unit  string // what N counts, in the singular: "query", "row", "MiB"
	// N is the size of a round on loopback, and RelayN through the relay, where
	// zero means N. Both are multiplied by -scale, and never fall below 1.
	N, RelayN int

	// The hooks are optional and untimed. Setup runs once for each network, in
	// an empty schema. Reset runs before every round of every contender, and
	// Check after it, each with that contender's Env.
	Setup, Reset, Check func(e *Env) error

	// Contenders are listed with pqwire first: the others are compared with it.
	Contenders []Contender
	Targets    []Target
}

// aimsAtRelay reports whether w has a target for the relay alone that asks for more than a tie.
func (w Workload) aimsAtRelay() bool {
	return slices.ContainsFunc(w.Targets, func(t Target) bool { return t.On == Relay && t.Speedup > tie })
}

// A Contender is one way to do a workload.
type Contender struct {
	Name string
	// Open connects and prepares, untimed, once for each network.
	Open func(e *Env) (Round, error)
	// Divisor, if above 1, shrinks the rounds of a contender too slow for all of
	// N. Figures are compared per unit, so its cost must be linear in N.
	Divisor int
}

func quarter(c Contender) Contender {
	c.Divisor = 4
	return c
}

// A Round does Env.N units of work against the clock. It fails on a wrong
// result, unless the workload's Check would see that.
type Round func(ctx context.Context) error

// using makes a contender that needs no preparation but a connection, such as
// that from (*Env).Native.
func using[C any](name string, connect func(*Env) (C, error), round func(context.Context, *Env, C) error) Contender {
	return Contender{Name: name, Open: func(e *Env) (Round, error) {
		c, err := connect(e)
		return func(ctx context.Context) error { return round(ctx, e, c) }, err
	}}
}

// A Target is a claim about a contender. Exactly one of its bounds is set.
type Target struct {
	Of   string `json:"of"`             // a contender
	Peer string `json:"peer,omitempty"` // another; empty with MaxAllocs
	On   Links  `json:"-"`              // everywhere if zero

	Speedup   float64 `json:"speedup,omitempty"`    // the least that Peer's time may be, divided by Of's
	MaxCPU    float64 `json:"max_cpu,omitempty"`    // the most that Of's client CPU may be, divided by Peer's
	MaxAllocs float64 `json:"max_allocs,omitempty"` // the most that Of may allocate per unit
}

// Links selects networks by their distance, with or without TLS.
type Links int

// The distances.
const (
	Loopback Links = iota + 1
	Relay
)

var workloads []Workload

func register(w Workload) {
	known := func(name string) bool {
		return slices.ContainsFunc(w.Contenders, func(c Contender) bool { return c.Name == name })
	}
	for _, t := range w.Targets {
		if !known(t.Of) || t.MaxAllocs == 0 && !known(t.Peer) {
			panic(fmt.Sprintf("workload %s: the target %+v names no contender", w.Name, t))
		}
	}
	workloads = append(workloads, w)
	slices.SortStableFunc(workloads, func(a, b Workload) int {
		groupA, _, _ := strings.Cut(a.Name, "/")
		groupB, _, _ := strings.Cut(b.Name, "/")
		return strings.Compare(groupA, groupB)
	})
}
