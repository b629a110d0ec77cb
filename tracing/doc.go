// Package tracing observes what connections do. Set a [Tracer] in
// conn.Config.Tracer; without one, tracing costs a nil check.
//
// [Log] makes one for log/slog. The module pqwire/tracing/otel has one for OpenTelemetry.
package tracing
