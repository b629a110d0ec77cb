package pqotel_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	pqotel "github.com/pqwire/pqwire/tracing/otel"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestSpansNestAndShowArgumentsOnlyIfAsked(t *testing.T) {
	for _, args := range []bool{false, true} {
		recorder := tracetest.NewSpanRecorder()
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
		config, err := conn.ParseConfig(pgtest.DSN(t))
		require.NoError(t, err)
		config.Tracer = pqotel.New(provider, pqotel.Options{Args: args})
		ctx, parent := provider.Tracer("test").Start(t.Context(), "request")
		c, err := conn.ConnectConfig(ctx, config)
		require.NoError(t, err)
		_, err = c.Exec(ctx, "SELECT $1::int, $2::int", "secret", 7)
		require.Error(t, err)
		c.Close()

		require.Len(t, recorder.Ended(), 2)
		span := recorder.Ended()[1]
		assert.Equal(t, parent.SpanContext(), span.Parent())
		assert.Equal(t, codes.Error, span.Status().Code)
		assert.Contains(t, span.Attributes(), attribute.String("db.query.text", "SELECT $1::int, $2::int"))
		assert.Contains(t, span.Attributes(), attribute.String("db.response.status_code", "22P02"))
		if args {
			assert.Contains(t, span.Attributes(), attribute.String("db.query.parameter.0", "secret"))
			assert.Contains(t, span.Attributes(), attribute.String("db.query.parameter.1", "7"))
		} else {
			assert.NotContains(t, fmt.Sprint(span.Attributes(), span.Status()), "secret")
		}
	}
}

func TestSpansHoldOnlyUTF8(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	config, err := conn.ParseConfig(pgtest.DSN(t))
	require.NoError(t, err)
	config.Tracer = pqotel.New(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)), pqotel.Options{})
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer c.Close()
	_, err = c.Exec(t.Context(), "SELECT '\xe9'")
	require.Error(t, err)
	assert.Contains(t, recorder.Ended()[1].Attributes(), attribute.String("db.query.text", "SELECT '\uFFFD'"))
}

func ExampleNew() {
	recorder := tracetest.NewSpanRecorder()
	config, err := conn.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	config.Database = "postgres"
	config.Tracer = pqotel.New(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)), pqotel.Options{})

	c, err := conn.ConnectConfig(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(recorder.Ended()[0].Name())
	// Output: connect postgres
}
