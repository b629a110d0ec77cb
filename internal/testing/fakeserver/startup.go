package fakeserver

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"maps"
	"net"
	"runtime"
	"slices"

	"github.com/jackc/pgproto3/v2"
)

// The codes that stand in place of a protocol version.
const (
	cancelCode = 1234<<16 | 5678
	sslCode    = 1234<<16 | 5679
	gssCode    = 1234<<16 | 5680
)

// tlsHandshake is the first byte of a TLS ClientHello.
const tlsHandshake = 0x16

// SecretKey is the cancel key that Welcome gives every session.
const SecretKey = 0x5ec2e7

var usualParameters = map[string]string{
	"client_encoding":               "UTF8",
	"DateStyle":                     "ISO, MDY",
	"default_transaction_read_only": "off",
	"in_hot_standby":                "off",
	"integer_datetimes":             "on",
	"IntervalStyle":                 "postgres",
	"is_superuser":                  "off",
	"server_encoding":               "UTF8",
	"server_version":                "18.0",
	"standard_conforming_strings":   "on",
	"TimeZone":                      "UTC",
}

// ReceiveStartup negotiates encryption and reads the StartupMessage into
// c.Startup. If a cancel request comes instead, it records that and ends the
// handler. Only a handler of the stage Accepted calls it.
func (c *Conn) ReceiveStartup() {
	s := c.server
	first, err := c.reader.Peek(1)
	c.check(err)
	if first[0] == tlsHandshake && s.options.TLS {
		c.StartTLS()
	}
	for {
		body := c.ReceivePacket()
		if len(body) < 4 {
			c.fail("a startup packet of %d bytes", len(body))
		}
		switch code := binary.BigEndian.Uint32(body); {
		case code == sslCode && s.options.TLS:
			c.SendRaw([]byte{'S'})
			c.StartTLS()
		case code == sslCode, code == gssCode:
			c.SendRaw([]byte{'N'})
		case code == cancelCode && len(body) >= 8:
			c.cancel(Cancel{ProcessID: binary.BigEndian.Uint32(body[4:]), Key: body[8:], TLS: c.TLS != nil})
		default:
			// pgproto3 knows only version 3.0, which has the same layout.
			binary.BigEndian.PutUint32(body, pgproto3.ProtocolVersionNumber)
			if err := c.Startup.Decode(body); err != nil {
				c.fail("a malformed StartupMessage: %v", err)
			}
			c.Startup.ProtocolVersion = code
			s.mu.Lock()
			s.sessions++
			c.ProcessID = uint32(s.sessions)
			s.mu.Unlock()
			return
		}
	}
}

func (c *Conn) cancel(request Cancel) {
	s := c.server
	s.mu.Lock()
	s.cancels = append(s.cancels, request)
	s.mu.Unlock()
	if s.options.OnCancel != nil {
		s.options.OnCancel(c.ctx, request)
	}
	runtime.Goexit()
}

// StartTLS runs the server's side of a TLS handshake. It needs Options.TLS.
func (c *Conn) StartTLS() {
	c.TLS = tls.Server(bufferedConn{c.socket, c.reader}, c.server.tlsConfig())
	c.check(c.TLS.Handshake())
	c.reader, c.writer = bufio.NewReader(c.TLS), c.TLS
}

// bufferedConn lets TLS read the bytes that were already peeked at.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// Welcome ends a login: AuthenticationOk, the usual parameters, BackendKeyData
// and ReadyForQuery.
func (c *Conn) Welcome() {
	parameters := maps.Clone(usualParameters)
	maps.Copy(parameters, c.server.options.Parameters)
	messages := []pgproto3.BackendMessage{&pgproto3.AuthenticationOk{}}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		messages = append(messages, &pgproto3.ParameterStatus{Name: name, Value: parameters[name]})
	}
	c.Send(append(messages, &pgproto3.BackendKeyData{ProcessID: c.ProcessID, SecretKey: SecretKey}, Idle())...)
}
