package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/pqwire/pqwire/internal/socket/pace"
)

// alpn is the application protocol that PostgreSQL 17 and later answer to.
const alpn = "postgresql"

var sslRequest = [8]byte{0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f}

// ErrNoTLS means that the server declined the request for TLS.
var ErrNoTLS = errors.New("the server does not offer TLS")

// Link is an open stream to a server, ready for the first packet.
type Link struct {
	Conn   net.Conn             // what to read and write
	Socket net.Conn             // what was dialled, to close or inspect but not to read
	TLS    *tls.ConnectionState // nil without TLS

	settings *Settings
	address  Address
	config   *tls.Config
	cert     certUse
}

// certUse records what became of the client certificate in a handshake.
type certUse struct{ requested, sent bool }

// RefusedError marks a server's refusal before AuthenticationOk. A login
// function returns it to let sslmode allow or prefer try the other transport.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// handshakeError marks a failure after the server agreed to TLS, from which
// sslmode=prefer falls back.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

// FallbackError means that both TLS and clear text failed. Second decides whether
// another host is tried. errors.Is and errors.As look at Second, then at First.
type FallbackError struct {
	First, Second error
	FirstTLS      bool
}

func (e *FallbackError) Error() string {
	first, second := e.First.Error(), e.Second.Error()
	switch {
	case first == second:
		return first
	case e.FirstTLS:
		return "with TLS: " + first + "; without TLS: " + second
	}
	return "without TLS: " + first + "; with TLS: " + second
}

func (e *FallbackError) Unwrap() []error { return []error{e.Second, e.First} }

// Connect opens a link to addr and runs login on it, a second time on a new
// link where sslmode has a fallback. If ctx ends meanwhile, the socket is closed
// under login and the error is ctx's. A nil login just opens the link.
func (s *Settings) Connect(ctx context.Context, addr Address, login func(*Link) error) (*Link, error) {
	mode := s.mode()
	if addr.Network == "unix" {
		mode = ModeDisable
	}
	wantTLS := mode != ModeDisable && mode != ModeAllow
	link := &Link{settings: s, address: addr}
	first := link.open(ctx, wantTLS, mode == ModePrefer, login)
	if first == nil {
		return link, nil
	}
	refused := errors.As(first, new(*RefusedError))
	switch {
	case mode == ModeAllow && refused:
	case mode == ModePrefer && (refused && link.TLS != nil || errors.As(first, new(handshakeError))):
	default:
		return nil, first
	}
	link = &Link{settings: s, address: addr}
	if second := link.open(ctx, !wantTLS, false, login); second != nil {
		return nil, &FallbackError{First: first, Second: second, FirstTLS: wantTLS}
	}
	return link, nil
}

// Redial opens another stream to the same address, for a CancelRequest. It has
// TLS, with the same certificates, exactly if l has. It is safe for concurrent use.
func (l *Link) Redial(ctx context.Context) (net.Conn, error) {
	twin := &Link{settings: l.settings, address: l.address, config: l.config}
	if err := twin.open(ctx, l.TLS != nil, false, nil); err != nil {
		return nil, err
	}
	return twin.Conn, nil
}

// CheckClientCert enforces sslcertmode=require. Call it at AuthenticationOk.
func (l *Link) CheckClientCert() error {
	switch {
	case l.settings.CertMode != certRequire || l.cert.sent:
		return nil
	case !l.cert.requested:
		return errors.New("sslcertmode=require: the server did not ask for a client certificate")
	}
	return errors.New("sslcertmode=require: the server accepted the connection without a client certificate; set sslcert and sslkey")
}

func (l *Link) open(ctx context.Context, wantTLS, optional bool, login func(*Link) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	socket, err := l.settings.dial(ctx, l.address)
	if err != nil {
		return err
	}
	l.Conn, l.Socket = pace.Wrap(socket, l.settings.BusyWait), socket
	// The socket is closed rather than given a deadline, because the net.Conn of a
	// tunnel may not support deadlines.
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	if wantTLS {
		if err = l.startTLS(ctx); optional && errors.Is(err, ErrNoTLS) {
			err = nil
		}
	}
	if err == nil && login != nil {
		err = login(l)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
	}
	return err
}

func (l *Link) startTLS(ctx context.Context) error {
	s := l.settings
	if !s.Direct {
		if err := requestTLS(l.Socket); err != nil {
			return fmt.Errorf("sslmode=%s: %w", s.mode(), err)
		}
	}
	if err := l.handshake(ctx); err != nil {
		return handshakeError{fmt.Errorf("sslmode=%s: %w", s.mode(), err)}
	}
	return nil
}

func (l *Link) handshake(ctx context.Context) (err error) {
	s := l.settings
	if l.config == nil {
		if l.config, err = s.loadTLSConfig(ctx, l.address.Name); err != nil {
			return err
		}
	}
	config := l.config.Clone()
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		cert, err := l.config.GetClientCertificate(request)
		l.cert = certUse{requested: true, sent: cert != nil && len(cert.Certificate) > 0}
		return cert, err
	}
	stream := tls.Client(l.Conn, config)
	if err = stream.Handshake(); err != nil { // open closes the socket when the context ends
		if s.Direct && !errors.As(err, new(*tls.CertificateVerificationError)) {
			return fmt.Errorf("%w (sslnegotiation=direct needs PostgreSQL 17 or later with TLS on)", err)
		}
		return err
	}
	state := stream.ConnectionState()
	if s.Direct && state.NegotiatedProtocol != alpn {
		return errors.New("sslnegotiation=direct: the server did not confirm the application protocol (ALPN), so it may not be PostgreSQL")
	}
	l.Conn, l.TLS = stream, &state
	return nil
}

// requestTLS sends SSLRequest and reads the one-byte answer. Anyone on the path
// could have written what arrives here, so none of it is shown or kept.
func requestTLS(socket net.Conn) error {
	if _, err := socket.Write(sslRequest[:]); err != nil {
		return fmt.Errorf("sending the TLS request: %w", err)
	}
	var answer [2]byte
	n, err := 0, error(nil)
	for n == 0 && err == nil {
		n, err = socket.Read(answer[:])
	}
	switch {
	case n == 0:
		return fmt.Errorf("no answer to the TLS request: %w", err)
	case answer[0] == 'E':
		return errors.New("the server answered the TLS request with an error, whose text cannot be trusted; see the server's log")
	case answer[0] != 'S' && answer[0] != 'N':
		return fmt.Errorf("invalid answer %q to the TLS request: is this a PostgreSQL server?", answer[0])
	case n > 1:
		return errors.New("unencrypted data followed the answer to the TLS request; someone may be tampering with the connection")
	case answer[0] == 'N':
		return ErrNoTLS
	}
	return nil
}
