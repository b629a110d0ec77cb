package protocol

import "slices"

// The codes that tell the authentication requests apart.
const (
	authOk                = 0
	authKerberosV5        = 2
	authCleartextPassword = 3
	authMD5Password       = 5
	authGSS               = 7
	authGSSContinue       = 8
	authSSPI              = 9
	authSASL              = 10
	authSASLContinue      = 11
	authSASLFinal         = 12
)

func newAuthentication(code uint32) Message {
	switch code {
	case authOk:
		return new(AuthenticationOk)
	case authKerberosV5:
		return new(AuthenticationKerberosV5)
	case authCleartextPassword:
		return new(AuthenticationCleartextPassword)
	case authMD5Password:
		return new(AuthenticationMD5Password)
	case authGSS:
		return new(AuthenticationGSS)
	case authGSSContinue:
		return new(AuthenticationGSSContinue)
	case authSSPI:
		return new(AuthenticationSSPI)
	case authSASL:
		return new(AuthenticationSASL)
	case authSASLContinue:
		return new(AuthenticationSASLContinue)
	case authSASLFinal:
		return new(AuthenticationSASLFinal)
	}
	return nil
}

func appendAuthentication(dst []byte, code uint32, data []byte) ([]byte, error) {
	p := plan{size: 4}
	p.add(len(data))
	dst, err := p.begin(dst, TypeAuthentication)
	if err != nil {
		return dst, err
	}
	return append(appendUint32(dst, code), data...), nil
}

// decodeCode checks a body that is a code and nothing else.
func decodeCode(name string, code uint32, body []byte) error {
	c := cursor{rest: body}
	c.code(code)
	return c.finish(name)
}

// AuthenticationOk says that the client is authenticated.
type AuthenticationOk struct{}

// Append implements [Message].
func (*AuthenticationOk) Append(dst []byte) ([]byte, error) {
	return appendAuthentication(dst, authOk, nil)
}

// Decode implements [Message].
func (*AuthenticationOk) Decode(body []byte) error {
	return decodeCode("AuthenticationOk", authOk, body)
}

// AuthenticationKerberosV5 asks for a method that no supported server offers.
type AuthenticationKerberosV5 struct{}

// Append implements [Message].
func (*AuthenticationKerberosV5) Append(dst []byte) ([]byte, error) {
	return appendAuthentication(dst, authKerberosV5, nil)
}

// Decode implements [Message].
func (*AuthenticationKerberosV5) Decode(body []byte) error {
	return decodeCode("AuthenticationKerberosV5", authKerberosV5, body)
}

// AuthenticationCleartextPassword asks for a [PasswordMessage] with the password itself.
type AuthenticationCleartextPassword struct{}

// Append implements [Message].
func (*AuthenticationCleartextPassword) Append(dst []byte) ([]byte, error) {
	return appendAuthentication(dst, authCleartextPassword, nil)
}

// Decode implements [Message].
func (*AuthenticationCleartextPassword) Decode(body []byte) error {
	return decodeCode("AuthenticationCleartextPassword", authCleartextPassword, body)
}

// AuthenticationMD5Password asks for a [PasswordMessage] with a salted hash.
type AuthenticationMD5Password struct {
	Salt [4]byte
}

// Append implements [Message].
func (m *AuthenticationMD5Password) Append(dst []byte) ([]byte, error) {
	return appendAuthentication(dst, authMD5Password, m.Salt[:])
}

// Decode implements [Message].
func (m *AuthenticationMD5Password) Decode(body []byte) error {
	c := cursor{rest: body}
	c.code(authMD5Password)
	for i := range m.Salt {
		m.Salt[i] = c.byte()
	}
	return c.finish("AuthenticationMD5Password")
}

// AuthenticationGSS starts a GSSAPI exchange.
type AuthenticationGSS struct{}

// Append implements [Message].
func (*AuthenticationGSS) Append(dst []byte) ([]byte, error) {
	return appendAuthentication(dst, authGSS, nil)
}

// Decode implements [Message].
func (*AuthenticationGSS) Decode(body []byte) error {
	return decodeCode("AuthenticationGSS", authGSS, body)
}

// AuthenticationSSPI starts an SSPI exchange.
type AuthenticationSSPI struct{}

// Append implements [Message].
func (*AuthenticationSSPI) Append(dst []byte) ([]byte, error) {
	return appendAuthentication(dst, authSSPI, nil)
}

// Decode implements [Message].
func (*AuthenticationSSPI) Decode(body []byte) error {
	return decodeCode("AuthenticationSSPI", authSSPI, body)
}

// AuthenticationGSSContinue carries the server's next GSSAPI or SSPI token.
type AuthenticationGSSContinue struct {
	Data []byte
}

// Append implements [Message].
func (m *AuthenticationGSSContinue) Append(dst []byte) ([]byte, error) {
	return appendAuthentication(dst, authGSSContinue, m.Data)
}

// Decode implements [Message].
func (m *AuthenticationGSSContinue) Decode(body []byte) error {
	c := cursor{rest: body}
	c.code(authGSSContinue)
	m.Data = c.remainder()
	return c.finish("AuthenticationGSSContinue")
}

// AuthenticationSASL starts a SASL exchange.
type AuthenticationSASL struct {
	Mechanisms []string // the server's favourite first
}

// Append implements [Message].
func (m *AuthenticationSASL) Append(dst []byte) ([]byte, error) {
	p := plan{size: 4 + 1}
	p.count("SASL mechanisms", len(m.Mechanisms))
	for _, name := range m.Mechanisms {
		p.name("SASL mechanism", name)
	}
	dst, err := p.begin(dst, TypeAuthentication)
	if err != nil {
		return dst, err
	}
	dst = appendUint32(dst, authSASL)
	for _, name := range m.Mechanisms {
		dst = appendString(dst, name)
	}
	return append(dst, 0), nil
}

// Decode implements [Message].
func (m *AuthenticationSASL) Decode(body []byte) error {
	c := cursor{rest: body}
	c.code(authSASL)
	m.Mechanisms = m.Mechanisms[:0]
	for i := 0; c.more(); i++ {
		if i == maxCount {
			return malformed("AuthenticationSASL", tooManyItems)
		}
		m.Mechanisms = extend(m.Mechanisms)
		c.string(&m.Mechanisms[i])
	}
	return c.finish("AuthenticationSASL")
}

// AuthenticationSASLContinue carries a SASL challenge.
type AuthenticationSASLContinue struct {
	Data []byte
}

// Append implements [Message].
func (m *AuthenticationSASLContinue) Append(dst []byte) ([]byte, error) {
	return appendAuthentication(dst, authSASLContinue, m.Data)
}

// Decode implements [Message].
func (m *AuthenticationSASLContinue) Decode(body []byte) error {
	c := cursor{rest: body}
	c.code(authSASLContinue)
	m.Data = c.remainder()
	return c.finish("AuthenticationSASLContinue")
}

// AuthenticationSASLFinal carries the outcome of a SASL exchange.
type AuthenticationSASLFinal struct {
	Data []byte
}

// Append implements [Message].
func (m *AuthenticationSASLFinal) Append(dst []byte) ([]byte, error) {
	return appendAuthentication(dst, authSASLFinal, m.Data)
}

// Decode implements [Message].
func (m *AuthenticationSASLFinal) Decode(body []byte) error {
	c := cursor{rest: body}
	c.code(authSASLFinal)
	m.Data = c.remainder()
	return c.finish("AuthenticationSASLFinal")
}

// PasswordMessage carries a password, in the clear or hashed.
type PasswordMessage struct {
	Password string
}

// Append implements [Message].
func (m *PasswordMessage) Append(dst []byte) ([]byte, error) {
	return appendStringFrame(dst, TypePasswordMessage, "password", m.Password)
}

// Decode implements [Message].
func (m *PasswordMessage) Decode(body []byte) error {
	c := cursor{rest: body}
	c.string(&m.Password)
	return c.finish("PasswordMessage")
}

// SASLInitialResponse picks a SASL mechanism and carries its first message.
type SASLInitialResponse struct {
	Mechanism string
	Data      []byte // nil if there is no first message
}

// Append implements [Message].
func (m *SASLInitialResponse) Append(dst []byte) ([]byte, error) {
	p := plan{size: 4}
	p.string("SASL mechanism", m.Mechanism)
	p.add(len(m.Data))
	dst, err := p.begin(dst, TypeSASLInitialResponse)
	if err != nil {
		return dst, err
	}
	return appendValue(appendString(dst, m.Mechanism), m.Data), nil
}

// Decode implements [Message].
func (m *SASLInitialResponse) Decode(body []byte) error {
	c := cursor{rest: body}
	c.string(&m.Mechanism)
	m.Data = c.value()
	return c.finish("SASLInitialResponse")
}

// SASLResponse answers an [AuthenticationSASLContinue].
type SASLResponse struct {
	Data []byte
}

// Append implements [Message].
func (m *SASLResponse) Append(dst []byte) ([]byte, error) {
	return appendDataFrame(dst, TypeSASLResponse, m.Data)
}

// Decode implements [Message].
func (m *SASLResponse) Decode(body []byte) error {
	m.Data = slices.Clip(body)
	return nil
}

// GSSResponse carries the client's next GSSAPI or SSPI token.
type GSSResponse struct {
	Data []byte
}

// Append implements [Message].
func (m *GSSResponse) Append(dst []byte) ([]byte, error) {
	return appendDataFrame(dst, TypeGSSResponse, m.Data)
}

// Decode implements [Message].
func (m *GSSResponse) Decode(body []byte) error {
	m.Data = slices.Clip(body)
	return nil
}
