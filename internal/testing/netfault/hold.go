package netfault

import (
	"encoding/binary"
	"errors"
)

// HoldUntilSync makes new connections behave as PgCat does towards its client.
// Parse, Bind, Describe, Execute and Close wait for the next Sync, and Flush is
// dropped. Every other message passes at once, ahead of any that are held, and
// the server's replies pass unchanged. A connection that starts TLS is cut,
// because its messages cannot be read. Heal does not end this.
func (p *Proxy) HoldUntilSync() { p.change(func() { p.holdUntilSync = true }) }

var errUnreadable = errors.New("netfault: the client's bytes are not plain messages")

// syncGate sorts one client's messages into those that pass and those that wait.
type syncGate struct {
	started bool   // the StartupMessage has passed, so messages have a type byte
	partial []byte // the beginning of the next message
	held    []byte
}

// filter takes the client's next bytes and returns those that may pass now.
func (g *syncGate) filter(data []byte) (pass []byte, err error) {
	g.partial = append(g.partial, data...)
	for {
		message, err := g.next()
		if message == nil {
			return pass, err
		}
		if !g.started {
			// SSLRequest, GSSENCRequest and CancelRequest share a made-up major version.
			g.started = message[4] != cancelCode[0]
			pass = append(pass, message...)
			continue
		}
		switch message[0] {
		case 'P', 'B', 'D', 'E', 'C':
			g.held = append(g.held, message...)
		case 'H':
		case 'S':
			pass = append(append(pass, g.held...), message...)
			g.held = nil
		default:
			pass = append(pass, message...)
		}
	}
}

// next removes and returns the first message, or nil if it is incomplete.
func (g *syncGate) next() ([]byte, error) {
	typeSize, shortest := 1, 4
	if !g.started {
		typeSize, shortest = 0, 8
	}
	if len(g.partial) < typeSize+4 {
		return nil, nil
	}
	length := int(int32(binary.BigEndian.Uint32(g.partial[typeSize:])))
	if length < shortest || !g.started && g.partial[0] != 0 {
		return nil, errUnreadable
	}
	if len(g.partial)-typeSize < length {
		return nil, nil
	}
	message := g.partial[:typeSize+length]
	g.partial = g.partial[len(message):]
	return message, nil
}
