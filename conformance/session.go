package conformance

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pqwire/pqwire/internal/connect/transport"
)

const (
	// maxRemembered bounds the parameters and notifications kept for a session.
	maxRemembered = 1000
	// splitPause is usually enough for the peer to read each piece by itself.
	splitPause = 500 * time.Microsecond

	gotNothing = "nothing within the time limit"

	codeNotSupported = "0A000"
	codeNoPrivilege  = "42501"
)

// A session is one connection of a running check. Only the check's goroutine
// uses its fields.
type session struct {
	*trial
	name    string
	link    *transport.Link
	reader  *bufio.Reader
	release func() bool   // stops the time limit from closing the socket
	written chan struct{} // closed once all that was sent has been written
	split   int           // the size of a write, if not 0

	ahead         []message // read, but left for the next step
	body          []byte    // of the last message read
	wantsAnswer   bool      // the next reply is a single byte
	notifications []message // arrived while something else was expected
	parameters    map[string]string

	method, mechanisms string // of the login
	pid                uint32
	key                []byte
	status             string // of the last ReadyForQuery
	busy               bool   // something was sent after it
	closed             bool   // by either side
}

func (r *trial) attach(name string, link *transport.Link) *session {
	s := &session{
		trial: r, name: name, link: link, reader: bufio.NewReader(link.Conn),
		written: make(chan struct{}), parameters: map[string]string{},
	}
	close(s.written)
	s.release = context.AfterFunc(r.ctx, func() { _ = link.Socket.Close() })
	r.sessions[name] = s
	r.opened = append(r.opened, s)
	return s
}

// write returns at once, so that a script can send more than the socket holds
// before it reads. A failed write shows as a missing reply.
func (s *session) write(data []byte) {
	previous, done := s.written, make(chan struct{})
	s.written, s.busy = done, true
	stream, split := s.link.Conn, s.split
	go func() {
		defer close(done)
		<-previous
		for split > 0 && len(data) > split {
			if _, err := stream.Write(data[:split]); err != nil {
				return
			}
			data = data[split:]
			time.Sleep(splitPause)
		}
		_, _ = stream.Write(data)
	}()
}

// frame encodes m and records it as sent.
func (s *session) frame(m message) ([]byte, error) {
	switch m.name {
	case "StartupMessage":
		given := m.fields
		m.fields = s.target.startupParameters()
		maps.Copy(m.fields, given)
	case "SSLRequest", "GSSENCRequest":
		s.wantsAnswer = true
	}
	s.record(s.name, "> "+m.String())
	return encode(m)
}

func (s *session) send(m message) error {
	data, err := s.frame(m)
	if err == nil {
		s.write(data)
	}
	return err
}

// receive returns the next reply. An error says what came in place of one.
func (s *session) receive() (message, error) {
	if len(s.ahead) > 0 {
		m := s.ahead[0]
		s.ahead = s.ahead[1:]
		return m, nil
	}
	m, err := s.read()
	switch {
	case s.ctx.Err() != nil:
		if errors.As(err, new(malformedError)) {
			return m, err
		}
		return m, errors.New(gotNothing)
	case errors.Is(err, io.EOF):
		m = newMessage("Closed")
	case err != nil:
		return m, err
	}
	// What every login reports would crowd out the rest.
	if m.name != "ParameterStatus" || s.status != "" {
		s.record(s.name, "< "+m.String())
	}
	return m, s.note(m)
}

func (s *session) read() (message, error) {
	if s.wantsAnswer {
		s.wantsAnswer = false
		answer := make([]byte, 64) // room for bytes that should not follow
		n, _ := s.reader.Read(answer)
		if n == 0 {
			return message{}, io.EOF
		}
		return newMessage("Answer", string(answer[:n])), nil
	}
	typ, body, err := readFrame(s.reader)
	if err != nil {
		return message{}, err
	}
	s.body = body
	return decode(typ, body)
}

// note keeps what a client must remember of m.
func (s *session) note(m message) error {
	switch m.name {
	case "Closed":
		s.closed = true
	case "ReadyForQuery":
		s.status, s.busy = m.text(0), false
	case "BackendKeyData":
		s.pid, s.key = binary.BigEndian.Uint32(s.body), s.body[4:]
	case "AuthenticationSASL":
		s.mechanisms = m.text(0)
	case "ParameterStatus":
		s.parameters[strings.ToLower(clip(m.text(0), maxValue))] = clip(m.text(1), maxLine)
	}
	if len(s.parameters)+len(s.notifications) > maxRemembered {
		return errors.New("a flood of parameters or notifications")
	}
	return nil
}

func (s *session) unread(m message) { s.ahead = slices.Insert(s.ahead, 0, m) }

// setAside takes the messages that may come at any time out of the stream.
func (s *session) setAside(m message) bool {
	if m.name == "NotificationResponse" {
		s.notifications = append(s.notifications, m)
		return true
	}
	return m.name == "NoticeResponse" || m.name == "ParameterStatus"
}

// next returns the next reply that is not asynchronous. want is for the report.
func (s *session) next(want string) (message, error) {
	for {
		m, err := s.receive()
		if err != nil {
			return m, &verdict{status: Fail, want: want, got: err.Error()}
		}
		if m.name == "ErrorResponse" && m.text(0) == codeNotSupported {
			return m, differs(want, m)
		}
		if !s.setAside(m) {
			return m, nil
		}
	}
}

// expect reads the replies that one clause, with its alternatives, describes.
func (s *session) expect(alternatives ...clause) error {
	times := alternatives[0].times
	for n := 0; n != times; n++ {
		m, matched, err := s.offer(alternatives)
		switch {
		case err != nil:
			return &verdict{status: Fail, want: s.describe(alternatives), got: err.Error()}
		case matched:
		case times == anyNumber:
			s.unread(m)
			return nil
		default:
			return differs(s.describe(alternatives), m)
		}
	}
	return nil
}

// offer returns the first reply that matches, or else the one that differs.
func (s *session) offer(alternatives []clause) (m message, matched bool, err error) {
	wanted := func(name string) bool {
		return slices.ContainsFunc(alternatives, func(c clause) bool { return c.name == name })
	}
	if wanted("NotificationResponse") && len(s.notifications) > 0 {
		s.unread(s.notifications[0])
		s.notifications = s.notifications[1:]
	}
	var nearMiss *message
	for {
		if m, err = s.receive(); err != nil {
			return m, false, err
		}
		if m.name == "ErrorResponse" && m.text(0) == codeNotSupported {
			return m, false, nil
		}
		if slices.ContainsFunc(alternatives, func(c clause) bool { return s.variables.match(c, m) }) {
			return m, true, nil
		}
		if wanted(m.name) && m.name == "NotificationResponse" || !s.setAside(m) {
			if nearMiss != nil && alternatives[0].times != anyNumber {
				m = *nearMiss
			}
			return m, false, nil
		}
		if wanted(m.name) && nearMiss == nil {
			nearMiss = new(message)
			*nearMiss = m
		}
	}
}

func (s *session) describe(alternatives []clause) string {
	texts := make([]string, len(alternatives))
	for i, c := range alternatives {
		texts[i] = s.variables.show(c)
	}
	return strings.Join(texts, " | ")
}

// query runs SQL whose replies are not under test, and returns its last row.
// A server's error comes back as a verdict of Error or Unsupported.
func (s *session) query(sql string) (row message, err error) {
	if err := s.send(newMessage("Query", sql)); err != nil {
		return row, err
	}
	row = newMessage("no row")
	var refusal error
	for completed := false; ; {
		const want = "the results of a query"
		m, err := s.next(want)
		switch {
		case err != nil:
			return row, err
		case m.name == "DataRow":
			row = m
		case m.name == "CommandComplete":
			completed = true
		case m.name == "ErrorResponse" && refusal == nil:
			refusal = refused(m)
		case m.name == "ReadyForQuery" && (completed || refusal != nil):
			return row, refusal
		case m.name == "Closed" && refusal != nil:
			return row, differs(want, message{name: "Closed after " + refusal.Error()})
		case m.name != "RowDescription":
			return row, differs(want, m)
		}
	}
}

// hangUp closes the socket with no word to the server, not even in TLS.
func (s *session) hangUp() {
	s.release()
	_ = s.link.Socket.Close()
	<-s.written
	s.closed = true
}
