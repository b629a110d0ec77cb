package pq_test

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conninfo"
	"github.com/pqwire/pqwire/internal/connect/account"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
)

const usesTLS = `SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()`

func TestDefaultsAreLocalhostAndTLS(t *testing.T) {
	server := pgtest.Server(t)
	connector, err := pq.NewConnectorConfig(pq.Config{Port: uint16(server.Port), User: cluster.Superuser, Password: server.Password, TZ: "Asia/Tokyo"})
	require.NoError(t, err)
	db := sql.OpenDB(connector)
	defer db.Close()
	assert.True(t, ask[bool](t, db, usesTLS))
	assert.Equal(t, "Asia/Tokyo", ask[string](t, db, `SHOW TimeZone`))

	extras := open(t, server.DSN()+" binary_parameters=yes disable_prepared_binary_result=yes krbspn=a/b sslinline=true keepalives=1 DateStyle=German")
	assert.Equal(t, 1234, ask[int](t, extras, `SELECT $1::int4`, []byte("1234")))
	assert.Equal(t, "German, DMY", ask[string](t, extras, `SHOW DateStyle`))
}

func TestLoginErrorsAreBare(t *testing.T) {
	plain := pgtest.Start(t, cluster.Options{Settings: map[string]string{"ssl": "off"}, HBA: []string{"host all ticket all gss"}})
	assert.Same(t, pq.ErrSSLNotSupported, open(t, fmt.Sprintf("port=%d", plain.Port)).Ping())
	assert.IsType(t, &pq.Error{}, open(t, plain.DSN()+" password=wrong").Ping())
	assert.ErrorContains(t, open(t, "nonsense").Ping(), "pq: ")

	pq.RegisterGSSProvider(func() (pq.GSS, error) { return namingGSS{}, nil })
	defer pq.RegisterGSSProvider(nil)
	assert.ErrorContains(t, open(t, plain.DSN()+" user=ticket").Ping(), "no ticket for postgres/127.0.0.1")
	assert.ErrorContains(t, open(t, plain.DSN()+" user=ticket krbspn=a/b").Ping(), "no ticket for a/b")

	err := open(t, fmt.Sprintf("postgres://127.0.0.1:%d/secret@db?sslmode=disable&user=postgres&password=%s", plain.Port, plain.Password)).Ping()
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "secret")

	require.NoError(t, plain.Stop(cluster.Fast))
	assert.IsType(t, &net.OpError{}, open(t, plain.DSN()).Ping())
}

func TestUnknownSystemUser(t *testing.T) {
	defer func(lookup func() (*user.User, error)) { account.Lookup = lookup }(account.Lookup)
	account.Lookup = func() (*user.User, error) { return nil, user.UnknownUserIdError(1) }
	port := pgtest.Server(t).Port
	assert.Same(t, pq.ErrCouldNotDetectUsername, open(t, fmt.Sprintf("port=%d", port)).Ping())
	_, err := pq.NewConnectorConfig(pq.Config{Port: uint16(port)})
	assert.Same(t, pq.ErrCouldNotDetectUsername, err)
}

type namingGSS struct{ pq.GSS }

func (g namingGSS) GetInitToken(host, service string) ([]byte, error) {
	return g.GetInitTokenFromSpn(service + "/" + host)
}

func (namingGSS) GetInitTokenFromSpn(spn string) ([]byte, error) {
	return nil, errors.New("no ticket for " + spn)
}

func TestTLSExtensions(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	server, stranger := pgtest.Server(t), cluster.NewAuthority("stranger")
	client := server.CA.Issue("client")
	with := func(o conninfo.Options) *sql.DB { return open(t, server.DSN()+" "+o.Encode()) }
	inline := conninfo.Options{"sslmode": "verify-full", "sslinline": "true", "sslrootcert": string(server.CA.CertPEM), "sslcert": string(client.CertPEM), "sslkey": string(client.KeyPEM)}
	assert.Equal(t, "/CN=client", ask[string](t, with(inline), `SELECT client_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid()`))
	inline["sslrootcert"], inline["sslmode"] = string(stranger.CertPEM), "require"
	assert.ErrorContains(t, with(inline).Ping(), "authority")
	assert.ErrorContains(t, with(conninfo.Options{"sslmode": "verify-full"}).Ping(), "authority", "checked against the system's roots")

	custom := conninfo.Options{"sslmode": "pqgo-own"}
	require.NoError(t, pq.RegisterTLSConfig("own", &tls.Config{RootCAs: server.CA.Pool()}))
	assert.True(t, ask[bool](t, with(custom), usesTLS))
	require.NoError(t, pq.RegisterTLSConfig("own", &tls.Config{RootCAs: stranger.Pool()}))
	assert.ErrorContains(t, with(custom).Ping(), "authority")
	require.NoError(t, pq.RegisterTLSConfig("own", nil))
	assert.ErrorContains(t, with(custom).Ping(), "sslmode")

	both := filepath.Join(t.TempDir(), "client.pem")
	require.NoError(t, os.WriteFile(both, append(client.CertPEM, client.KeyPEM...), 0o600))
	require.NoError(t, os.Chmod(both, 0o644))
	assert.Same(t, pq.ErrSSLKeyHasWorldPermissions, with(conninfo.Options{"sslmode": "require", "sslcert": both, "sslkey": both}).Ping())
}

type dialer func() (net.Conn, error)

func (d dialer) Dial(string, string) (net.Conn, error)                       { return d() }
func (d dialer) DialTimeout(string, string, time.Duration) (net.Conn, error) { return d() }

func TestContextBoundsADialerThatTakesNone(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	near, far := net.Pipe()
	release := make(chan struct{})
	connector, err := pq.NewConnector(pgtest.DSN(t))
	require.NoError(t, err)
	connector.Dialer(dialer(func() (net.Conn, error) {
		cancel()
		<-release
		return near, nil
	}))
	_, err = connector.Connect(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	close(release)
	_, err = far.Read(make([]byte, 1))
	assert.Error(t, err, "the late socket is closed")
}
