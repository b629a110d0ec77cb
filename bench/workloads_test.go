package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	becomeRelay()
	os.Exit(m.Run())
}

func testServer(t *testing.T) *server {
	t.Helper()
	s, err := startServer()
	require.NoError(t, err)
	t.Cleanup(s.close)
	return s
}

func TestEveryWorkloadGivesTheRightResults(t *testing.T) {
	s := testServer(t)
	o := options{contenders: regexp.MustCompile(""), rounds: 1, scale: 0.002}
	for i, w := range workloads {
		// Between them, these two have TLS and the relay both on and off.
		n := networks[3*(i%2)]
		t.Run(w.Name+"/"+n.name, func(t *testing.T) {
			result, err := measure(t.Context(), s, w, n, o)
			require.NoError(t, err)
			require.Len(t, result.Contenders, len(w.Contenders))
		})
	}
}
