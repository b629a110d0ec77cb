package protocol

import "fmt"

// These requests stand where a StartupMessage has its version.
const (
	codeCancel = 1234<<16 | 5678
	codeSSL    = 1234<<16 | 5679
	codeGSSENC = 1234<<16 | 5680
)

// Bounds of a cancel key. Protocol 3.0 uses exactly the lower one.
const (
	minKeySize = 4
	maxKeySize = 256
)

// Parameter is one setting in a [StartupMessage].
type Parameter struct {
	Name  string
	Value string
}

// StartupMessage opens a session. Like [SSLRequest], [GSSENCRequest] and
// [CancelRequest] it has no type byte: read it with [Reader.NextStartup].
type StartupMessage struct {
	Version    uint32 // Version30 or Version32; Decode leaves judging it to the caller
	Parameters []Parameter
}

// Append implements [Message].
func (m *StartupMessage) Append(dst []byte) ([]byte, error) {
	p := plan{size: 1}
	for _, param := range m.Parameters {
		p.name("startup parameter name", param.Name)
		p.string("startup parameter value", param.Value)
	}
	dst, err := p.beginStartup(dst, m.Version)
	if err != nil {
		return dst, err
	}
	for _, param := range m.Parameters {
		dst = appendString(appendString(dst, param.Name), param.Value)
	}
	return append(dst, 0), nil
}

// Decode implements [Message].
func (m *StartupMessage) Decode(body []byte) error {
	c := cursor{rest: body}
	if len(body) > maxStartupSize {
		c.fail("is over 10000 bytes")
	}
	m.Version = c.uint32()
	m.Parameters = m.Parameters[:0]
	for i := 0; c.more(); i++ {
		m.Parameters = extend(m.Parameters)
		c.string(&m.Parameters[i].Name)
		c.string(&m.Parameters[i].Value)
	}
	return c.finish("StartupMessage")
}

// SSLRequest asks for TLS. The answer is one unframed byte, 'S' or 'N'.
type SSLRequest struct{}

// Append implements [Message].
func (*SSLRequest) Append(dst []byte) ([]byte, error) {
	var p plan
	return p.beginStartup(dst, codeSSL)
}

// Decode implements [Message].
func (*SSLRequest) Decode(body []byte) error { return decodeCode("SSLRequest", codeSSL, body) }

// GSSENCRequest asks for GSSAPI encryption. The answer is one unframed byte, 'G' or 'N'.
type GSSENCRequest struct{}

// Append implements [Message].
func (*GSSENCRequest) Append(dst []byte) ([]byte, error) {
	var p plan
	return p.beginStartup(dst, codeGSSENC)
}

// Decode implements [Message].
func (*GSSENCRequest) Decode(body []byte) error { return decodeCode("GSSENCRequest", codeGSSENC, body) }

// CancelRequest cancels the statement of the session that gave out this
// [BackendKeyData]. It is sent on a connection of its own.
type CancelRequest struct {
	PID uint32
	Key []byte
}

// Append implements [Message].
func (m *CancelRequest) Append(dst []byte) ([]byte, error) {
	p := planKey(len(m.Key))
	dst, err := p.beginStartup(dst, codeCancel)
	if err != nil {
		return dst, err
	}
	return append(appendUint32(dst, m.PID), m.Key...), nil
}

// Decode implements [Message].
func (m *CancelRequest) Decode(body []byte) error {
	c := cursor{rest: body}
	c.code(codeCancel)
	m.PID = c.uint32()
	m.Key = c.key()
	return c.finish("CancelRequest")
}

// BackendKeyData gives the client what it needs for a [CancelRequest].
type BackendKeyData struct {
	PID uint32
	Key []byte // 4 bytes in protocol 3.0, 4 to 256 in 3.2
}

// Append implements [Message].
func (m *BackendKeyData) Append(dst []byte) ([]byte, error) {
	p := planKey(len(m.Key))
	dst, err := p.begin(dst, TypeBackendKeyData)
	if err != nil {
		return dst, err
	}
	return append(appendUint32(dst, m.PID), m.Key...), nil
}

// Decode implements [Message].
func (m *BackendKeyData) Decode(body []byte) error {
	c := cursor{rest: body}
	m.PID = c.uint32()
	m.Key = c.key()
	return c.finish("BackendKeyData")
}

// planKey plans a process ID and a cancel key of n bytes.
func planKey(n int) plan {
	p := plan{size: 4 + int64(n)}
	if n < minKeySize || n > maxKeySize {
		p.err = fmt.Errorf("cancel key has %d bytes: the protocol allows %d to %d", n, minKeySize, maxKeySize)
	}
	return p
}

func (c *cursor) key() []byte {
	if len(c.rest) < minKeySize || len(c.rest) > maxKeySize {
		c.fail("has a cancel key that is not 4 to 256 bytes long")
	}
	return c.remainder()
}

// NegotiateProtocolVersion says that the server lacks the minor version, or
// some of the "_pq_." options, that the client asked for.
type NegotiateProtocolVersion struct {
	// Version is the newest that the server offers. The manual calls it a minor
	// version, but PostgreSQL sends the whole number, such as Version30.
	Version uint32
	Options []string // those it does not know
}

// Append implements [Message].
func (m *NegotiateProtocolVersion) Append(dst []byte) ([]byte, error) {
	p := plan{size: 4 + 4}
	p.count("protocol options", len(m.Options))
	for _, name := range m.Options {
		p.string("protocol option", name)
	}
	dst, err := p.begin(dst, TypeNegotiateProtocolVersion)
	if err != nil {
		return dst, err
	}
	dst = appendUint32(appendUint32(dst, m.Version), uint32(len(m.Options)))
	for _, name := range m.Options {
		dst = appendString(dst, name)
	}
	return dst, nil
}

// Decode implements [Message].
func (m *NegotiateProtocolVersion) Decode(body []byte) error {
	c := cursor{rest: body}
	m.Version = c.uint32()
	switch n := c.uint32(); {
	case uint(n) > uint(len(c.rest)):
		c.fail(overlongList)
	case n > maxCount:
		c.fail(tooManyItems)
	default:
		m.Options = resize(m.Options, int(n))
		for i := range m.Options {
			c.string(&m.Options[i])
		}
	}
	return c.finish("NegotiateProtocolVersion")
}
