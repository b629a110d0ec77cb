package fakeserver

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
)

// Options adjusts a server. The zero value refuses TLS and trusts everyone.
type Options struct {
	// TLS makes the server accept TLS, after an SSLRequest or directly.
	TLS bool
	// Certificate replaces the one that Server.CAFile vouches for.
	Certificate *cluster.Certificate
	// Stage is the point at which the handler takes over.
	Stage Stage
	// Parameters add to or replace those that Conn.Welcome reports.
	Parameters map[string]string
	// OnCancel runs for each cancel request, whose socket stays open until it
	// returns. ctx ends when the server closes.
	OnCancel func(ctx context.Context, request Cancel)
}

// Stage is a point in a connection's life.
type Stage int

const (
	// Ready is after a trust login and the first ReadyForQuery.
	Ready Stage = iota
	// Started is after the StartupMessage: the handler authenticates.
	Started
	// Accepted is before any byte is read: the handler also gets TLS
	// negotiation and cancel requests.
	Accepted
)

// Cancel is a cancel request that the server received.
type Cancel struct {
	ProcessID uint32
	Key       []byte
	TLS       bool
}

// Server runs a handler for each connection.
type Server struct {
	Addr string // for net.Dial
	Port int
	// With Options.TLS, CAFile names the authority's certificate, and
	// Certificate is the server's, for localhost and 127.0.0.1.
	CAFile      string
	Certificate *cluster.Certificate

	t       testing.TB
	options Options
	handler func(*Conn)
	close   func()

	mu       sync.Mutex
	sessions int      // guarded by mu
	cancels  []Cancel // guarded by mu
}

// Start returns a server on loopback that closes when the test ends. Each
// connection runs handler in its own goroutine, and closes when that returns.
func Start(t testing.TB, options Options, handler func(*Conn)) *Server {
	t.Helper()
	s := &Server{t: t, options: options, handler: handler, Certificate: options.Certificate}
	if options.TLS && s.Certificate == nil {
		ca := cluster.NewAuthority("scripted server CA")
		s.Certificate = ca.IssueLoopback()
		s.CAFile = filepath.Join(t.TempDir(), "ca.crt")
		require.NoError(t, os.WriteFile(s.CAFile, ca.CertPEM, 0o600))
	}
	listener, err := net.Listen("tcp", cluster.Host+":0")
	require.NoError(t, err)
	s.Addr, s.Port = listener.Addr().String(), listener.Addr().(*net.TCPAddr).Port

	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	workers.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			workers.Go(func() { s.serve(ctx, socket.(*net.TCPConn)) })
		}
	})
	s.close = func() {
		_ = listener.Close() // fails only if already closed
		cancel()
		workers.Wait()
	}
	t.Cleanup(s.close)
	return s
}

// Close ends every connection and waits for the handlers.
func (s *Server) Close() { s.close() }

// DSN returns a keyword/value string for the server. It demands TLS if the
// server offers it.
func (s *Server) DSN() string {
	mode := "disable"
	if s.options.TLS {
		mode = "require"
	}
	return fmt.Sprintf("host=%s port=%d user=test dbname=test sslmode=%s", cluster.Host, s.Port, mode)
}

// Cancels returns the cancel requests so far. Each is listed before its socket
// closes.
func (s *Server) Cancels() []Cancel {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.cancels)
}

// Sessions returns the number of StartupMessages so far.
func (s *Server) Sessions() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions
}

func (s *Server) serve(ctx context.Context, socket *net.TCPConn) {
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	c := newConn(ctx, s, socket)
	if s.options.Stage != Accepted {
		c.ReceiveStartup()
	}
	if s.options.Stage == Ready {
		c.Welcome()
	}
	s.handler(c)
}

func (s *Server) tlsConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{s.Certificate.TLS()}, NextProtos: []string{"postgresql"}}
}
