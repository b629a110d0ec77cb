package pgtest

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pqwire/pqwire/internal/testing/cluster"
)

// dsnVariable carries the shared server's DSN to fuzz workers.
const dsnVariable = "PQWIRE_TEST_DSN"

// Main sets shared before any test runs. It stays nil in a fuzz worker.
var shared *cluster.Cluster

// Main runs a package's tests against a shared server, and exits. It clears
// the PG* variables that would steer a connection, sets DATABASE_URL for
// Example functions, and fails the run if a goroutine is left at the end.
func Main(m *testing.M, leakOptions ...goleak.Option) {
	flag.Parse()
	if flagValue("test.fuzzworker") == "true" || flagValue("test.list") != "" {
		os.Exit(m.Run())
	}
	code, err := run(m, leakOptions)
	if err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

func run(m *testing.M, leakOptions []goleak.Option) (code int, err error) {
	if err := clearEnvironment(); err != nil {
		return 1, err
	}
	if shared, err = cluster.Start(cluster.Options{}); err != nil {
		return 1, err
	}
	defer func() { err = errors.Join(err, shared.Close()) }()
	if err := errors.Join(os.Setenv("DATABASE_URL", shared.URL()), os.Setenv(dsnVariable, shared.DSN())); err != nil {
		return 1, err
	}

	// This leaves out the goroutine that waits for the shared server.
	leakOptions = append(leakOptions, goleak.IgnoreCurrent())
	// A failed test may skip its clean-up, and the fuzzer keeps goroutines.
	if code = m.Run(); code != 0 || flagValue("test.fuzz") != "" {
		return code, nil
	}
	return 0, goleak.Find(leakOptions...)
}

// clearEnvironment unsets libpq's variables. None of them starts with "PG_",
// as PG_BINDIR does.
func clearEnvironment() error {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "PG") && !strings.HasPrefix(name, "PG_") {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func flagValue(name string) string { return flag.Lookup(name).Value.String() }
