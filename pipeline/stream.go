package pipeline

import (
	"cmp"
	"context"
	"errors"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/tracing"
)

var errUnwound = errors.New("a function of the stream panicked or ended its goroutine")

// Stream runs a pipeline with send on a new goroutine and receive on the
// caller's, and returns when both have. Nothing is set aside: while receive does
// not read, send is held back, so receive must wait for send only inside Next.
// Neither may use the connection.
//
// Results that receive leaves unread are dropped. If receive fails, the pipeline
// ends as if ctx had, and so does the context that send was given. If send
// fails, the groups that it has ended still run. Either way a group with no Sync
// is rolled back. A panic in either reaches the caller after that.
//
// The error is that of receive, or else of send, or else as from [Pipeline.Close].
func Stream(ctx context.Context, c *conn.Conn, send func(context.Context, *Sender) error, receive func(*Receiver) error) (err error) {
	span := (*query.Conn)(c).Trace(ctx, tracing.Pipeline, "", nil)
	defer func() { _ = span.End("", err) }()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p := newPipe(ctx, (*query.Conn)(c))
	p.duplex = newDuplex()
	if err := p.attach(); err != nil {
		return err
	}
	var panicked any
	sendErr, sent := errUnwound, make(chan struct{})
	go func() {
		defer close(sent)
		defer p.duplex.wakeReceiver()
		defer p.duplex.sendingEnded.Store(true)
		defer p.endSending()
		defer func() { panicked = recover() }()
		sendErr = send(ctx, &Sender{p})
	}()
	defer func() {
		if err != nil {
			cancel(err)
		}
		unread := p.drain()
		<-sent
		err = cmp.Or(err, sendErr, unread, p.close())
		if panicked != nil {
			panic(panicked)
		}
	}()
	err = errUnwound // stands unless receive returns
	return receive(&Receiver{p})
}
