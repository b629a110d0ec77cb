package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestStrayArgumentIsNotShown(t *testing.T) {
	for _, command := range [][]string{{}, {"demo"}, {"conform"}, {"lo"}, {"lo", "ls"}} {
		root := newRootCommand()
		root.SetArgs(append(command, "password=tulip"))
		err := root.ExecuteContext(t.Context())
		require.ErrorContains(t, err, "--dsn")
		require.NotContains(t, err.Error(), "tulip")
	}
}
