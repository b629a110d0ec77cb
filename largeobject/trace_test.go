package largeobject_test

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/tracing"
)

// outcomes records how each fastpath operation ended.
type outcomes []error

func (all *outcomes) Start(_ context.Context, op tracing.Operation) func(tracing.Outcome) {
	if op.Kind != tracing.Fastpath {
		return nil
	}
	return func(o tracing.Outcome) { *all = append(*all, o.Err) }
}

func TestEachCallThatReachesTheServerIsTracedOnce(t *testing.T) {
	t.Parallel()
	config, err := conn.ParseConfig(pgtest.DSN(t))
	require.NoError(t, err)
	var seen outcomes
	config.Tracer = &seen
	c, err := conn.ConnectConfig(background, config)
	require.NoError(t, err)
	defer c.Close()

	oid, err := largeobject.Import(background, c, bytes.NewReader(make([]byte, mib)))
	require.NoError(t, err)
	_, err = largeobject.Export(background, c, 1, io.Discard)
	require.Error(t, err)
	require.Equal(t, outcomes{nil, err}, seen)

	seen = nil
	begin(t, c)
	o := open(t, c, oid, largeobject.ReadWrite)
	write(t, o, []byte("buffered"))
	write(t, o, make([]byte, mib))
	require.NoError(t, o.Close())
	require.Equal(t, outcomes{nil, nil, nil}, seen)
}
