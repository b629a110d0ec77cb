package main

import (
	"fmt"
	"slices"
	"strings"
)

// A network is one way to reach the server.
type network struct {
	name string
	link Links
	tls  bool
}

var networks = []network{
	{"loopback", Loopback, false},
	{"loopback-tls", Loopback, true},
	{"1ms", Relay, false},
	{"1ms-tls", Relay, true},
}

func parseNetworks(list string) ([]network, error) {
	if list == "all" {
		return networks, nil
	}
	var chosen []network
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(networks, func(n network) bool { return n.name == name })
		if i < 0 {
			return nil, fmt.Errorf("-net: no network %q: choose all, or from loopback, loopback-tls, 1ms and 1ms-tls", name)
		}
		chosen = append(chosen, networks[i])
	}
	return chosen, nil
}
