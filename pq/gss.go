package pq

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/connect/auth"
	"github.com/pqwire/pqwire/internal/interruptible"
)

// GSS is the client's side of one GSSAPI login.
type GSS interface {
	// GetInitToken returns the first token for the principal service/host.
	GetInitToken(host string, service string) ([]byte, error)
	// GetInitTokenFromSpn is called instead if krbspn is set.
	GetInitTokenFromSpn(spn string) ([]byte, error)
	// Continue answers a token from the server.
	Continue(inToken []byte) (done bool, outToken []byte, err error)
}

// NewGSSFunc starts a GSSAPI login.
type NewGSSFunc func() (GSS, error)

var newGSS atomic.Pointer[NewGSSFunc]

// RegisterGSSProvider sets what answers a server that asks for GSSAPI. Without
// one, importing pqwire's package kerberos is enough.
func RegisterGSSProvider(newGssArg NewGSSFunc) { newGSS.Store(&newGssArg) }

// gssProvider returns the value for conn.Config.GSS.
func gssProvider(spn string) func(context.Context, string, string) (conn.GSSContext, error) {
	var start NewGSSFunc
	if stored := newGSS.Load(); stored != nil {
		start = *stored
	}
	if start == nil {
		return builtInGSS(spn)
	}
	return func(ctx context.Context, service, host string) (conn.GSSContext, error) {
		gss, err := interruptible.Call(ctx, start, func(GSS) {})
		if err != nil {
			return nil, err
		}
		return &gssLogin{gss: gss, spn: spn, service: service, host: host}, nil
	}
}

// builtInGSS has package kerberos log in to the principal spn. It returns nil, for
// the default, if there is no spn or that package is not linked.
func builtInGSS(spn string) func(context.Context, string, string) (conn.GSSContext, error) {
	start := auth.RegisteredGSS()
	if spn == "" || start == nil {
		return nil
	}
	return func(ctx context.Context, _, _ string) (conn.GSSContext, error) {
		service, host, ok := strings.Cut(spn, "/")
		if !ok {
			return nil, errors.New("krbspn must have the form service/host")
		}
		return start(ctx, service, host)
	}
}

type gssLogin struct {
	gss                GSS
	spn, service, host string
	started            bool
}

type gssStep struct {
	reply []byte
	done  bool
}

func (g *gssLogin) Step(ctx context.Context, token []byte) ([]byte, bool, error) {
	started := g.started
	g.started = true
	token = append([]byte(nil), token...) // the call may outlive the read buffer
	step, err := interruptible.Call(ctx, func() (step gssStep, err error) {
		switch {
		case started:
			step.done, step.reply, err = g.gss.Continue(token)
		case g.spn != "":
			step.reply, err = g.gss.GetInitTokenFromSpn(g.spn)
		default:
			step.reply, err = g.gss.GetInitToken(g.host, g.service)
		}
		return step, err
	}, func(gssStep) {})
	return step.reply, step.done, err
}
