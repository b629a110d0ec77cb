package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestDemoRunsEveryStepAndLeavesNothing(t *testing.T) {
	dsn := pgtest.Database(t, "")
	c, err := conn.Connect(t.Context(), dsn)
	require.NoError(t, err)
	defer c.Close()
	objects := func() (n int) {
		require.NoError(t, c.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM pg_class WHERE relpersistence <> 't') +
			(SELECT count(*) FROM pg_namespace WHERE nspname !~ '^pg_') + (SELECT count(*) FROM pg_largeobject_metadata)`).Scan(&n))
		return n
	}
	before := objects()
	var out strings.Builder
	require.NoError(t, runDemo(t.Context(), &out, dsn))
	assert.Equal(t, len(steps), strings.Count(out.String(), " ms  "), out.String())
	assert.Equal(t, before, objects())
}
