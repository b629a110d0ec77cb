package pipeline

import (
	"context"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/tracing"
)

var (
	// ErrAborted is the result of a request that the server skipped, because an
	// earlier one of its sync group had failed.
	ErrAborted = result.ErrAborted

	// ErrAbandoned means that the pipeline was closed while a sync group had no
	// Sync. The group was rolled back, and a transaction around it has failed.
	ErrAbandoned = session.ErrAbandoned
)

// A Pipeline sends requests and reads their results, in any interleaving, for
// one goroutine. Results that are in the way of sending are set aside, in memory
// and beyond spool_memory in a temporary file.
//
// Between two sync groups other statements may run on the connection. Inside
// one they are refused, and the group is unharmed.
type Pipeline struct {
	Sender
	Receiver
}

// Start opens a pipeline, which must be closed.
//
// When ctx ends, nothing more is sent and the running statement is cancelled,
// which fails its group. Groups that were already sent whole can still run, so
// the results remain readable and say what happened to each.
func Start(ctx context.Context, c *conn.Conn) (*Pipeline, error) {
	p := newPipe(ctx, (*query.Conn)(c))
	p.span = p.c.Trace(ctx, tracing.Pipeline, "", nil)
	if err := p.attach(); err != nil {
		return nil, p.span.End("", err)
	}
	p.suspend()
	return &Pipeline{Sender{p}, Receiver{p}}, nil
}

// Close waits for what was sent, drops the unread results, and rolls back a
// group that has no Sync. It returns the error of the first failed group whose
// Sync result was not read, or else the reason why some request was not carried
// out, such as [ErrAbandoned]. Closing again returns the same.
func (p *Pipeline) Close() error { return p.Sender.pipe.close() }
