package conn

import (
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/transport"
	"github.com/pqwire/pqwire/protocol"
)

// Availability is what [Probe] found. Its numbers are pg_isready's exit codes.
type Availability int

// The results of [Probe].
const (
	Accepting  Availability = iota // a server is up, whether or not it would let this user in
	Rejecting                      // a server is starting, stopping or recovering
	NoResponse                     // no server answered
	NoAttempt                      // the Config is invalid
)

// String returns pg_isready's words for a.
func (a Availability) String() string {
	switch a {
	case Accepting:
		return "accepting connections"
	case Rejecting:
		return "rejecting connections"
	case NoResponse:
		return "no response"
	case NoAttempt:
		return "no attempt"
	}
	return fmt.Sprintf("Availability(%d)", int(a))
}

// Probe reports whether one of config's hosts is up, as libpq's PQping and
// pg_isready do. It needs no valid user, database or password, and sends no
// password. The error, nil only with [Accepting], gives the reason.
func Probe(ctx context.Context, config *Config) (Availability, error) {
	d, err := newDialing(config)
	if err != nil {
		return NoAttempt, err
	}
	result := NoResponse
	found, _ := d.search(ctx, func(ctx context.Context, _ Host, addr transport.Address) error {
		link, err := d.transport.Connect(ctx, addr, d.knock)
		if err == nil {
			_ = link.Conn.Close()
		} else if server := session.ServerError(err); server != nil && server.Code == codeCannotConnectNow {
			result = Rejecting
		}
		return err
	})
	if found {
		return Accepting, nil
	}
	return result, d.failure()
}

// knock sends the StartupMessage and returns nil on any answer that only a
// running server gives.
func (d *dialing) knock(link *transport.Link) error {
	s := d.newStartup(link, d.config.authSettings().Begin("", nil))
	err := s.begin()
	for err == nil {
		var typ byte
		var body []byte
		if typ, body, err = s.receive(); err != nil {
			break
		}
		switch typ {
		case protocol.TypeAuthentication:
			return nil
		case protocol.TypeErrorResponse:
			err = s.refusal(body)
		case protocol.TypeNegotiateProtocolVersion, protocol.TypeNoticeResponse:
		default:
			err = startupViolation(fmt.Errorf("unexpected message %q", typ))
		}
	}
	if errors.As(err, new(*transport.RefusedError)) {
		return nil
	}
	return err
}
