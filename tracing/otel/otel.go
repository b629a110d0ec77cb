// Package pqotel reports pqwire's operations as OpenTelemetry spans, and a pool's
// Stats as metrics. It is a module of its own, so that the driver does not depend
// on OpenTelemetry.
package pqotel

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/pqwire/pqwire/tracing"
)

const scope = "github.com/pqwire/pqwire"

// Options say what the spans hold.
type Options struct {
	// Args adds each statement's arguments, and the text of errors that can quote them.
	Args bool
}

// New returns a Tracer that makes one client span for each operation, as a
// child of the span in the operation's context. A nil provider means the global one.
func New(provider trace.TracerProvider, options Options) tracing.Tracer {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	return &tracer{provider.Tracer(scope), options}
}

type tracer struct {
	spans   trace.Tracer
	options Options
}

func (t *tracer) Start(ctx context.Context, op tracing.Operation) func(tracing.Outcome) {
	_, span := t.spans.Start(ctx, string(op.Kind)+" "+op.Database, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("db.system.name", "postgresql"),
		attribute.String("db.namespace", op.Database),
		attribute.String("server.address", op.Host),
		attribute.Int("server.port", op.Port),
	))
	if !span.IsRecording() {
		span.End()
		return nil
	}
	if op.SQL != "" {
		span.SetAttributes(attribute.String("db.query.text", exportable(op.SQL)))
	}
	if t.options.Args {
		for i, text := range op.ArgTexts() {
			span.SetAttributes(attribute.String("db.query.parameter."+strconv.Itoa(i), text))
		}
	}
	return func(outcome tracing.Outcome) {
		if outcome.Tag != "" {
			span.SetAttributes(attribute.String("pqwire.command_tag", outcome.Tag))
		}
		if outcome.Err != nil {
			t.fail(span, op, outcome.Err)
		}
		span.End()
	}
}

func (t *tracer) fail(span trace.Span, op tracing.Operation, err error) {
	kind := "_OTHER"
	if server := (interface{ SQLState() string })(nil); errors.As(err, &server) {
		kind = server.SQLState()
		span.SetAttributes(attribute.String("db.response.status_code", kind))
	}
	span.SetAttributes(attribute.String("error.type", kind))
	if t.options.Args {
		span.SetStatus(codes.Error, exportable(err.Error()))
	} else {
		span.SetStatus(codes.Error, exportable(op.ErrorText(err)))
	}
}

// exportable mends text in another client encoding. OTLP's strings must be UTF-8.
func exportable(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
