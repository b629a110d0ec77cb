package pgcopy_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/tracing"
)

// copyTracer keeps the tag or the error of each COPY.
type copyTracer []string

func (ends *copyTracer) Start(_ context.Context, operation tracing.Operation) func(tracing.Outcome) {
	return func(outcome tracing.Outcome) {
		if outcome.Err != nil {
			outcome.Tag += outcome.Err.Error()
		}
		if operation.Kind == tracing.Copy {
			*ends = append(*ends, outcome.Tag)
		}
	}
}

func TestEachCopyIsTracedOnce(t *testing.T) {
	config, err := conn.ParseConfig(pgtest.Schema(t))
	require.NoError(t, err)
	var ends copyTracer
	config.Tracer = &ends
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer c.Close()
	run(t, c, createItems)

	_, err = pgcopy.From(t.Context(), c, itemsIn, strings.NewReader("1\ta\n"))
	require.NoError(t, err)
	w := newWriter(t, c, items)
	write(t, w, 2, "b")
	run(t, c, "select 1")
	write(t, w, 3, "c")
	requireClose(t, w, 2)
	_, err = pgcopy.To(t.Context(), c, "copy items to stdout", io.Discard)
	require.NoError(t, err)
	readAll(t, c, "select generate_series(1, 4)")
	newWriter(t, c, items).Abort()
	require.Panics(t, func() { _, _ = pgcopy.From(t.Context(), c, itemsIn, nil) })
	assert.Equal(t, copyTracer{"COPY 1", "COPY 2", "COPY 3", "COPY 4", "the load was aborted", "the COPY was ended by a panic"}, ends)
}
