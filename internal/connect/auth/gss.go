package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// GSSContext is the client's side of one GSSAPI security context.
type GSSContext interface {
	// Step takes the server's token, nil at first, and returns the token to
	// send, if any, and whether the context is now established.
	Step(ctx context.Context, token []byte) (reply []byte, done bool, err error)
}

// GSSProvider starts a security context with the principal service/host.
type GSSProvider func(ctx context.Context, service, host string) (GSSContext, error)

var registeredGSS atomic.Pointer[GSSProvider]

// RegisterGSS sets the provider for Settings that have none.
func RegisterGSS(provider GSSProvider) { registeredGSS.Store(&provider) }

// RegisteredGSS returns the provider that RegisterGSS set, or nil.
func RegisteredGSS() GSSProvider {
	if registered := registeredGSS.Load(); registered != nil {
		return *registered
	}
	return nil
}

func (e *Exchange) startGSS(ctx context.Context, method string) ([]byte, error) {
	if err := e.choose(method); err != nil {
		return nil, err
	}
	provider := e.settings.GSS
	if provider == nil {
		provider = RegisteredGSS()
	}
	if provider == nil {
		return nil, errors.New(`the server asked for Kerberos authentication: import _ "github.com/pqwire/pqwire/kerberos"`)
	}
	if e.host == "" {
		return nil, errors.New("the server asked for Kerberos authentication, which needs its name: set host")
	}
	var err error
	if e.gss, err = provider(ctx, cmp.Or(e.settings.KerberosService, "postgres"), e.host); err != nil {
		return nil, fmt.Errorf("%s authentication: %w", method, err)
	}
	return e.stepGSS(ctx, nil)
}

func (e *Exchange) stepGSS(ctx context.Context, token []byte) ([]byte, error) {
	reply, done, err := e.gss.Step(ctx, token)
	if err != nil {
		return nil, fmt.Errorf("%s authentication: %w", e.method, err)
	}
	e.answered = done
	if len(reply) == 0 {
		return nil, nil
	}
	return reply, nil
}
