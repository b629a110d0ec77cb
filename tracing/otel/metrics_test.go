package pqotel_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
	pqotel "github.com/pqwire/pqwire/tracing/otel"
)

// collect returns each point by its metric's name and its attributes' values.
func collect(t *testing.T, reader sdk.Reader) map[string]float64 {
	var data metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &data))
	points := map[string]float64{}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			addPoints[int64](points, m)
			addPoints[float64](points, m)
		}
	}
	return points
}

func addPoints[N int64 | float64](points map[string]float64, m metricdata.Metrics) {
	sum, _ := m.Data.(metricdata.Sum[N])
	for _, point := range sum.DataPoints {
		key := m.Name
		for _, a := range point.Attributes.ToSlice() {
			key += " " + a.Value.AsString()
		}
		points[key] = float64(point.Value)
	}
}

func TestPoolStatsAreMetricsUntilUnregistered(t *testing.T) {
	p, err := pool.New(t.Context(), pgtest.DSN(t), pool.Config{MaxConns: 1, MaxLifetime: time.Nanosecond})
	require.NoError(t, err)
	defer p.Close()
	reader := sdk.NewManualReader()
	registration, err := pqotel.ObservePool(sdk.NewMeterProvider(sdk.WithReader(reader)), "main", p)
	require.NoError(t, err)

	require.NoError(t, p.Ping(t.Context()))
	held, err := p.Acquire(t.Context())
	require.NoError(t, err)
	defer held.Release()
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- p.Ping(ctx) }()
	require.Eventually(t, func() bool { return collect(t, reader)["db.client.connection.pending_requests main"] == 1 }, 30*time.Second, time.Millisecond)
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)

	assert.Equal(t, map[string]float64{
		"db.client.connection.count main idle": 0, "db.client.connection.count main used": 1,
		"db.client.connection.max main": 1, "db.client.connection.pending_requests main": 0, "db.client.connection.timeouts main": 1,
		"pqwire.pool.connecting main": 0, "pqwire.pool.opened main": 2, "pqwire.pool.acquired main": 2,
		"pqwire.pool.closed main lifetime": 1, "pqwire.pool.closed main idle": 0, "pqwire.pool.closed main other": 0,
		"pqwire.pool.waited main": 0, "pqwire.pool.wait_time main": 0, "pqwire.pool.shared main": 0,
	}, collect(t, reader))
	require.NoError(t, registration.Unregister())
	assert.Empty(t, collect(t, reader))
}
