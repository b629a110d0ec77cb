package result

import (
	"context"
	"log"
	"runtime/debug"

	"github.com/pqwire/pqwire/tracing"
)

// A Span is an operation that the tracer has been told of. The zero Span, for no
// tracer, does nothing.
type Span struct{ end func(tracing.Outcome) }

// StartSpan tells tracer that op starts.
func StartSpan(ctx context.Context, tracer tracing.Tracer, op tracing.Operation) Span {
	defer surviveTracer()
	return Span{tracer.Start(ctx, op)}
}

// End reports the outcome, the first time that it is called, and returns err.
func (s *Span) End(tag CommandTag, err error) error {
	if s.end != nil {
		s.report(tracing.Outcome{Tag: string(tag), Err: err})
	}
	return err
}

func (s *Span) report(outcome tracing.Outcome) {
	defer surviveTracer()
	end := s.end
	s.end = nil
	end(outcome)
}

// surviveTracer logs a tracer's panic and goes on. Tracers run on the driver's
// goroutines too, and between steps that have to happen together, such as the end
// of a result and the return of its connection to a pool.
func surviveTracer() {
	if v := recover(); v != nil {
		defer func() { _ = recover() }() // the log may go to the handler that panicked
		log.Printf("pqwire: the tracer panicked: %v\n%s", v, debug.Stack())
	}
}
