package engine

import (
	"context"
	"slices"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/tracing"
)

// A Span is an operation that the tracer has been told of. The zero Span, for no
// tracer, does nothing.
type Span struct{ end func(tracing.Outcome) }

// Trace tells the connection's tracer, if it has one, that an operation starts.
func (c *Conn) Trace(ctx context.Context, kind tracing.Kind, sql string, args []any) Span {
	if c.tracer == nil {
		return Span{}
	}
	return Span{c.tracer.Start(ctx, tracing.Operation{
		Kind: kind, SQL: sqltext.MaskPassword(sql),
		Args: slices.Clone(args), // or every caller's would move to the heap, tracer or none
		Host: c.origin.Host, Port: c.origin.Port, User: c.origin.User, Database: c.origin.Database, PID: c.session.PID(),
	})}
}

// End reports the outcome, the first time that it is called, and returns err.
func (s *Span) End(tag CommandTag, err error) error {
	if end := s.end; end != nil {
		s.end = nil
		end(tracing.Outcome{Tag: string(tag), Err: err})
	}
	return err
}

func (c *Conn) traceCancel(ctx context.Context) (end func(error)) {
	span := c.Trace(ctx, tracing.Cancel, "", nil)
	return func(err error) { _ = span.End("", err) }
}
