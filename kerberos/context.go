package kerberos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/connect/auth"
	"github.com/pqwire/pqwire/internal/interruptible"
)

func init() {
	auth.RegisterGSS(func(ctx context.Context, service, host string) (auth.GSSContext, error) {
		return Credentials{}.Start(ctx, service, host)
	})
}

// Start gets a ticket for service/host. Its method value fits conn.Config.GSS.
//
// It returns as soon as ctx ends. A request to a silent KDC then goes on in the
// background until it times out, after some seconds for each KDC.
func (c Credentials) Start(ctx context.Context, service, host string) (conn.GSSContext, error) {
	// gokrb5 takes no context.
	started, err := interruptible.Call(ctx, func() (*securityContext, error) { return c.start(ctx, service, host) }, nil)
	if err != nil {
		return nil, err
	}
	return started, nil
}

// recoverAsError turns a panic into an error: gokrb5 indexes past the end of truncated
// files and messages.
func recoverAsError(what string, err *error) {
	if recover() != nil {
		*err = errors.New(what + " is malformed")
	}
}

func (c Credentials) start(ctx context.Context, service, host string) (_ *securityContext, err error) {
	defer recoverAsError("the ticket cache or the KDC's answer", &err)
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	defer client.Destroy()

	principal := func(host string) string { return service + "/" + strings.ToLower(strings.TrimSuffix(host, ".")) }
	ticket, key, err := client.GetServiceTicket(principal(host))
	if err != nil && client.Config.LibDefaults.DNSCanonicalizeHostname {
		// DNS can be forged, so the name as given comes first.
		if name, dnsErr := net.DefaultResolver.LookupCNAME(ctx, host); dnsErr == nil && principal(name) != principal(host) {
			ticket, key, err = client.GetServiceTicket(principal(name))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("no Kerberos ticket for %s: %w", principal(host), err)
	}
	token, err := spnego.NewKRB5TokenAPREQ(client, ticket, key,
		[]int{gssapi.ContextFlagMutual, gssapi.ContextFlagInteg}, []int{flags.APOptionMutualRequired})
	if err != nil {
		return nil, err
	}
	s := &securityContext{key: key}
	if s.request, err = token.Marshal(); err != nil {
		return nil, err
	}
	// The request holds its authenticator only in encrypted form.
	if err := token.APReq.DecryptAuthenticator(key); err != nil {
		return nil, err
	}
	s.sent = token.APReq.Authenticator
	return s, nil
}

// securityContext is the mutual authentication of RFC 4121: one request, and one
// reply in which the server echoes the request's time under the session key.
type securityContext struct {
	request []byte // nil once sent
	key     types.EncryptionKey
	sent    types.Authenticator
}

func (s *securityContext) Step(_ context.Context, token []byte) (reply []byte, done bool, err error) {
	if s.request != nil {
		reply, s.request = s.request, nil
		return reply, false, nil
	}
	if err := s.verify(token); err != nil {
		return nil, false, fmt.Errorf("the server did not prove its Kerberos identity: %w", err)
	}
	return nil, true, nil
}

func (s *securityContext) verify(data []byte) (err error) {
	defer recoverAsError("its reply", &err)
	var token spnego.KRB5Token
	if err := token.Unmarshal(data); err != nil {
		return err
	}
	if token.IsKRBError() {
		return token.KRBError
	}
	if !token.IsAPRep() {
		return errors.New("its reply is not an AP-REP")
	}
	plain, err := crypto.DecryptEncPart(token.APRep.EncPart, s.key, keyusage.AP_REP_ENCPART)
	if err != nil {
		return err
	}
	var echo messages.EncAPRepPart
	if err := echo.Unmarshal(plain); err != nil {
		return err
	}
	if !echo.CTime.Equal(s.sent.CTime) || echo.Cusec != s.sent.Cusec {
		return errors.New("its reply answers another request")
	}
	return nil
}
