package fakeserver

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"runtime"

	"github.com/jackc/pgproto3/v2"
)

// Conn is the server's side of one connection.
//
// Its methods return no errors. When the client hangs up or the server closes,
// they end the handler, as runtime.Goexit does: many tests expect the client to
// leave halfway. A malformed or unexpected message also fails the test.
type Conn struct {
	Startup pgproto3.StartupMessage
	// ProcessID numbers the server's sessions from 1.
	ProcessID uint32
	// TLS is nil in the clear.
	TLS *tls.Conn

	ctx    context.Context
	server *Server
	socket *net.TCPConn
	reader *bufio.Reader
	writer io.Writer
}

func newConn(ctx context.Context, s *Server, socket *net.TCPConn) *Conn {
	return &Conn{ctx: ctx, server: s, socket: socket, reader: bufio.NewReader(socket), writer: socket}
}

// Context ends when the server closes. A handler that must neither read nor
// hang up waits on it.
func (c *Conn) Context() context.Context { return c.ctx }

// Send writes messages in one write.
func (c *Conn) Send(messages ...pgproto3.BackendMessage) { c.SendRaw(Encode(messages...)) }

// SendRaw writes any bytes.
func (c *Conn) SendRaw(data []byte) {
	_, err := c.writer.Write(data)
	c.check(err)
}

// ReceivePacket reads a length and the body that it announces: a message with
// no type byte, as at startup.
func (c *Conn) ReceivePacket() []byte {
	var length int32
	c.check(binary.Read(c.reader, binary.BigEndian, &length))
	if length < 4 {
		c.fail("a message length of %d", length)
	}
	var body bytes.Buffer
	_, err := io.CopyN(&body, c.reader, int64(length)-4)
	c.check(err)
	return body.Bytes()
}

// ReceiveFrame reads one message without decoding it.
func (c *Conn) ReceiveFrame() (kind byte, body []byte) {
	kind, err := c.reader.ReadByte()
	c.check(err)
	return kind, c.ReceivePacket()
}

// Receive reads one message, which the caller may keep. Type 'p' comes as a
// GSSResponse, with the whole body in Data; [Expect] decodes its other forms.
func (c *Conn) Receive() pgproto3.FrontendMessage {
	kind, body := c.ReceiveFrame()
	message := newMessage(kind)
	if message == nil {
		c.fail("a message of unknown type %q", kind)
	}
	c.decode(message, body)
	return message
}

// ReceiveRequest reads up to and including the next message that calls for an
// answer: Query, FunctionCall, Sync or Flush. Terminate ends the handler.
func (c *Conn) ReceiveRequest() []pgproto3.FrontendMessage {
	var request []pgproto3.FrontendMessage
	for {
		message := c.Receive()
		request = append(request, message)
		switch message.(type) {
		case *pgproto3.Query, *pgproto3.FunctionCall, *pgproto3.Sync, *pgproto3.Flush:
			return request
		case *pgproto3.Terminate:
			runtime.Goexit()
		}
	}
}

// Expect reads one message, which must be a T: Expect[pgproto3.Query](c).
func Expect[T any, P interface {
	*T
	pgproto3.FrontendMessage
}](c *Conn) P {
	message := P(new(T))
	kind, body := c.ReceiveFrame()
	if want := kindOf(message); kind != want {
		c.fail("a message of type %q in place of %T", kind, message)
	}
	c.decode(message, body)
	return message
}

// Drain discards all input, and returns when the client hangs up.
func (c *Conn) Drain() { _, _ = io.Copy(io.Discard, c.reader) }

// Reset aborts the connection with a TCP reset, and ends the handler.
func (c *Conn) Reset() {
	c.check(c.socket.SetLinger(0))
	runtime.Goexit()
}

func (c *Conn) decode(message pgproto3.FrontendMessage, body []byte) {
	if err := message.Decode(body); err != nil {
		c.fail("a malformed %T: %v", message, err)
	}
}

func (c *Conn) check(err error) {
	if err != nil {
		runtime.Goexit()
	}
}

func (c *Conn) fail(format string, args ...any) {
	c.server.t.Errorf("script: the client sent "+format, args...)
	runtime.Goexit()
}
