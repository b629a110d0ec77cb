package conn_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// loginCase is a set of keywords and what must come of connecting with them.
type loginCase struct {
	settings string
	tls      bool   // on success, whether the session is encrypted
	refusal  string // on failure, part of the error
	// unlikePsql marks a case that psql cannot run or answers differently.
	unlikePsql bool
}

// checkLogins runs each case and, where the installed psql is libpq 18 or later,
// checks that it comes to the same result.
func checkLogins(t *testing.T, base string, cases []loginCase) {
	t.Helper()
	for _, tc := range cases {
		dsn := base + " " + tc.settings
		c, err := conn.Connect(t.Context(), dsn)
		if tc.refusal != "" {
			assert.ErrorContains(t, err, tc.refusal, tc.settings)
		} else if assert.NoError(t, err, tc.settings) {
			assert.Equal(t, tc.tls, c.TLS() != nil, "TLS with %s", tc.settings)
		}
		if err == nil {
			assert.NoError(t, c.Close())
		}
		if server := pgtest.Server(t); server.Version >= 18 && !tc.unlikePsql && !testing.Short() {
			out, err := exec.CommandContext(t.Context(), server.Bin("psql"), "-XwAt", "-c", `\conninfo`, dsn).CombinedOutput()
			if assert.Equal(t, tc.refusal == "", err == nil, "psql with %s: %s", tc.settings, out) && err == nil {
				assert.Contains(t, string(out), fmt.Sprintf("SSL Connection|%t", tc.tls), "psql with %s", tc.settings)
			}
		}
	}
}

// emptyHome hides the user's own ~/.postgresql and ~/.pgpass.
func emptyHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	return home
}

func privateFile(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func parsedConfig(t *testing.T, dsn string) *conn.Config {
	t.Helper()
	config, err := conn.ParseConfig(dsn)
	require.NoError(t, err)
	return config
}

func loginWith(t *testing.T, config *conn.Config) *conn.Conn {
	t.Helper()
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func loginTo(t *testing.T, dsn string) *conn.Conn {
	t.Helper()
	return loginWith(t, parsedConfig(t, dsn))
}

func askText(t *testing.T, c *conn.Conn, sql string) (text string) {
	t.Helper()
	require.NoError(t, c.QueryRow(t.Context(), sql).Scan(&text))
	return text
}

func loginState(err error) string {
	if server := (*conn.Error)(nil); errors.As(err, &server) {
		return server.SQLState()
	}
	return ""
}

// dialLog is a dialer that notes where it was sent.
type dialLog struct {
	mu        sync.Mutex
	addresses []string
	last      net.Conn
}

func (d *dialLog) dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.addresses, d.last = append(d.addresses, address), socket
	return socket, err
}

func (d *dialLog) seen() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return append([]string(nil), d.addresses...)
}

func TestConnectReportsWhatWasNegotiated(t *testing.T) {
	server := pgtest.Server(t)
	for _, dsn := range []string{server.DSN(), server.URL()} {
		c := loginTo(t, dsn)
		assert.Equal(t, cluster.Host, c.Host())
		assert.Equal(t, server.Port, c.Port())
		assert.Equal(t, askText(t, c, "select current_user"), c.User())
		assert.Equal(t, askText(t, c, "select current_database()"), c.Database())
		assert.Equal(t, conn.Protocol30, c.ProtocolVersion())
		assert.Nil(t, c.TLS())
	}
}

func TestConnectOverUnixSocketSkipsTLS(t *testing.T) {
	server := pgtest.Server(t)
	c := loginTo(t, server.DSN()+" password='' sslmode=verify-full host="+server.SocketDir)
	assert.Nil(t, c.TLS())
	assert.Equal(t, server.SocketDir, c.Host())
	assert.Equal(t, "true", askText(t, c, "select (inet_client_addr() is null)::text"))
}

func TestMalformedHostaddrSpoilsOnlyItsOwnEntry(t *testing.T) {
	checkLogins(t, pgtest.DSN(t)+" host=localhost,localhost", []loginCase{
		{settings: "hostaddr=bad,127.0.0.1"},
		{settings: "hostaddr=bad,127.1"},
		{settings: "host=127.1"},
		{settings: "hostaddr=bad,127.0.0.1 dbname=absent", refusal: "invalid hostaddr"},
		{settings: "host='' hostaddr=bad,127.0.0.1 dbname=absent", refusal: "invalid hostaddr"},
	})
}

func TestConfigLiteralIgnoresTheEnvironmentAndIsNeverChanged(t *testing.T) {
	server := pgtest.Server(t)
	emptyHome(t)
	t.Setenv("PGDATABASE", "absent")
	config := &conn.Config{
		Hosts:            []conn.Host{{Name: cluster.Host, Port: server.Port}, {Name: server.SocketDir, Port: server.Port}},
		LoadBalanceHosts: true,
		User:             cluster.Superuser,
		Password:         server.Password,
	}
	before := config.Clone()
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			if c, err := conn.ConnectConfig(t.Context(), config); assert.NoError(t, err) {
				assert.Equal(t, cluster.Superuser, c.Database())
				assert.Equal(t, c.Host() == cluster.Host, c.TLS() != nil, "the default is sslmode=prefer")
				assert.NoError(t, c.Close())
			}
		})
	}
	wg.Wait()
	assert.Equal(t, before, config)
}

func TestStartupParametersReachTheServer(t *testing.T) {
	for _, tc := range []struct{ settings, name, want string }{
		{"application_name=app fallback_application_name=other", "application_name", "app"},
		{"fallback_application_name=other", "application_name", "other"},
		{"application_name='' fallback_application_name=other", "application_name", ""},
		{"options='-c work_mem=7MB'", "work_mem", "7MB"},
		{"search_path=app", "search_path", "app"},
		{"TimeZone=Asia/Tokyo", "timezone", "Asia/Tokyo"},
		{"", "client_encoding", "UTF8"},
		{"client_encoding=auto", "client_encoding", "UTF8"},
		{"client_encoding=LATIN1", "client_encoding", "LATIN1"},
		// The server would refuse any of these that reached it.
		{"keepalives=1 gssencmode=disable tcp_user_timeout=5000 sslcompression=1 gsslib=gssapi statement_mode=oneshot " +
			"statement_cache_size=5 cancel_grace_period=2 max_message_size=1MB spool_memory=1kB spool_limit=1GB fastpath=off busy_wait=off stale_guard=off " +
			"max_scram_iterations=5000 work_mem=9MB", "work_mem", "9MB"},
	} {
		assert.Equal(t, tc.want, askText(t, loginTo(t, pgtest.DSN(t)+" "+tc.settings), "show "+tc.name), tc.settings)
	}
	_, err := conn.Connect(t.Context(), pgtest.DSN(t)+" no_such_parameter=1")
	assert.Equal(t, "42704", loginState(err))
	_, err = conn.Connect(t.Context(), pgtest.DSN(t)+" dbname=absent")
	assert.Equal(t, "3D000", loginState(err))
}

func TestReplicationKeywordStartsAWalSender(t *testing.T) {
	for value, want := range map[string]string{"database": "walsender", "true": "walsender", "off": "client backend"} {
		name := "replication-" + value
		loginTo(t, pgtest.DSN(t)+" target_session_attrs=read-write replication="+value+" application_name="+name)
		assert.Equal(t, want, pgtest.SQL(t, "select backend_type from pg_stat_activity where application_name = '"+name+"'"))
	}
}

func TestConnectSendsNoQueryAndTracesNoSecret(t *testing.T) {
	server := pgtest.Server(t)
	var trace bytes.Buffer
	config := parsedConfig(t, server.DSN())
	config.WireTrace = &trace
	loginWith(t, config)
	for _, name := range []string{"StartupMessage", "AuthenticationSASL", "BackendKeyData", "ReadyForQuery"} {
		assert.Contains(t, trace.String(), name)
	}
	for _, absent := range []string{"\tQuery", "\tParse", server.Password, ",p="} {
		assert.NotContains(t, trace.String(), absent)
	}
}

func TestProtocolVersionIsNegotiated(t *testing.T) {
	server := pgtest.Server(t)
	newest := conn.Protocol30
	if server.Version >= 18 {
		newest = conn.Protocol32
	}
	for settings, want := range map[string]conn.ProtocolVersion{
		"max_protocol_version=3.0":                             conn.Protocol30,
		"max_protocol_version=3.2":                             newest,
		"min_protocol_version=3.0 max_protocol_version=latest": newest,
	} {
		assert.Equal(t, want, loginTo(t, server.DSN()+" "+settings).ProtocolVersion(), settings)
	}
	c, err := conn.Connect(t.Context(), server.DSN()+" min_protocol_version=3.2")
	if newest == conn.Protocol30 {
		require.ErrorContains(t, err, "supports only protocol 3.0")
		return
	}
	require.NoError(t, err)
	assert.Equal(t, "3.2", c.ProtocolVersion().String())
	assert.NoError(t, c.Close())
}

func TestCancelUsesTheSameDialerAddressAndLongKey(t *testing.T) {
	server := pgtest.Server(t)
	config := parsedConfig(t, server.DSN()+" host=localhost sslmode=verify-full max_protocol_version=latest cancel_grace_period=30 sslrootcert="+server.CAFile)
	var dials dialLog
	lookups := 0
	config.Dialer = dials.dial
	config.Resolver = func(context.Context, string) ([]string, error) {
		lookups++
		return []string{cluster.Host}, nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config.OnNotice = func(*conn.Notice) { cancel() }
	_, err := loginWith(t, config).Exec(ctx, "do $$ begin raise notice 'running'; perform pg_sleep(60); end $$")
	assert.Equal(t, "57014", loginState(err))
	assert.Equal(t, 1, lookups)
	require.Greater(t, len(dials.seen()), 1)
	for _, address := range dials.seen() {
		assert.Equal(t, server.Addr, address)
	}
}

func ExampleConnectConfig() {
	config, err := conn.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	config.ApplicationName = "billing"
	config.SSLMode = conn.SSLRequire
	config.ChannelBinding = conn.ChannelBindingRequire

	c, err := conn.ConnectConfig(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println(c.Parameter("application_name"), c.TLS() != nil)
	// Output: billing true
}
