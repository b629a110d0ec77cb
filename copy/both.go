package pgcopy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
)

var errSendClosed = errors.New("the stream is closed for sending")

// A Stream is a COPY in both directions. It carries the messages of the
// replication protocol without reading them. One goroutine may Send while
// another is in Receive, and Close and Shutdown may be called from any.
type Stream struct {
	c       *conn.Conn
	x       *session.Exchange
	command string
	span    result.Span

	sendMu     sync.Mutex
	sendClosed bool // guarded by sendMu

	receiving  chan struct{} // a lock, held while it is full, so that a context can end the wait for it
	receiveErr error         // guarded by receiving; io.EOF after the server's last message

	mu     sync.Mutex
	active int // guarded by mu; the exchange is suspended while no call is

	closeOnce sync.Once
	closeErr  error
}

// Both runs a command that starts a COPY BOTH, such as START_REPLICATION, on a
// connection made with replication=true or replication=database. ctx governs
// the Stream until it is closed, and till then c can do nothing else. Nothing can
// be sent once ctx has ended, so it must outlive a call of [Stream.Shutdown].
func Both(ctx context.Context, c *conn.Conn, command string) (*Stream, error) {
	span := trace(ctx, c, command)
	x, st, err := borrow(ctx, c, command, both)
	if err != nil {
		return nil, span.End("", err)
	}
	x.CannotCommit()
	if err := start(c, x, st, both); err != nil {
		return nil, span.End("", err)
	}
	x.Suspend()
	return &Stream{c: c, x: x, command: command, span: span, receiving: make(chan struct{}, 1)}, nil
}

func (s *Stream) enter() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active++; s.active == 1 {
		s.x.Resume()
	}
}

func (s *Stream) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active--; s.active == 0 {
		s.x.Suspend()
	}
}

// Receive waits for the server's next message, which is valid until the next
// Receive. It returns [io.EOF] once the server has ended its half.
func (s *Stream) Receive() ([]byte, error) { return s.ReceiveContext(context.Background()) }

// ReceiveContext is Receive with a deadline of its own. Once ctx has ended it
// returns ctx's error, even if messages are waiting. No message is lost, and
// the Stream stays usable.
func (s *Stream) ReceiveContext(ctx context.Context) ([]byte, error) {
	select {
	case s.receiving <- struct{}{}:
		defer func() { <-s.receiving }()
	case <-ctx.Done():
		return nil, session.ContextError(ctx)
	}
	if err := session.ContextError(ctx); err != nil {
		return nil, err
	}
	if s.receiveErr != nil {
		return nil, s.receiveErr
	}
	s.enter()
	defer s.leave()
	if s.receiveErr = s.x.Err(); s.receiveErr != nil {
		return nil, s.receiveErr
	}
	typ, body, timedOut, err := s.x.ReceiveUntil(ctx)
	if timedOut {
		return nil, session.ContextError(ctx)
	}
	if typ == protocol.TypeCopyData {
		return body, nil
	}
	if s.receiveErr = err; err == nil {
		s.receiveErr = io.EOF
	}
	return nil, s.receiveErr
}

// Send writes one message, such as a standby status update.
func (s *Stream) Send(message []byte) error { return s.send(&protocol.CopyData{Data: message}, false) }

// CloseSend ends the client's half. The server then ends its own, and Receive
// yields what was still on the way.
func (s *Stream) CloseSend() error { return s.send(&protocol.CopyDone{}, true) }

func (s *Stream) send(m protocol.Message, last bool) error {
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	if s.sendClosed {
		return errSendClosed
	}
	s.enter()
	defer s.leave()
	if !s.x.Released() { // or else the flush says what happened
		s.x.Append(m)
		s.sendClosed = last
	}
	return s.x.FlushDuplex(nil)
}

// Shutdown sends a last message, unless that is nil, and closes the Stream. The
// message is usually a standby status update. A nil error means that the server
// has read it.
//
// Shutdown goes ahead even if ctx has ended. If the server has not finished within
// cancel_grace_period after the end of ctx, the connection is closed.
func (s *Stream) Shutdown(ctx context.Context, last []byte) error {
	defer (*query.Conn)(s.c).Session().LimitCleanup(ctx)()
	var sendErr error
	if last != nil {
		sendErr = s.Send(last)
	}
	return cmp.Or(s.Close(), sendErr)
}

// Close ends both halves, drops what has not been received, and makes the
// connection ready for another command. It returns the error that ended the
// stream, if one did. Only the context of [Both] bounds its wait for the server.
func (s *Stream) Close() error {
	s.closeOnce.Do(func() {
		_ = s.CloseSend() // this ends a blocked Receive; a failure is reported below
		s.receiving <- struct{}{}
		defer func() { <-s.receiving }()
		s.sendMu.Lock()
		defer s.sendMu.Unlock()
		s.enter()
		s.x.DetachBuffer()
		err := s.receiveErr
		if err == nil {
			err = s.x.Err()
		} else if errors.Is(err, io.EOF) {
			err = nil
		}
		s.closeErr = s.span.End("", end(s.c, s.x, s.command, err))
		if s.sendClosed = true; s.receiveErr == nil {
			s.receiveErr = io.EOF
		}
	})
	return s.closeErr
}
