package kerberos_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/kerberos"
	"github.com/pqwire/pqwire/pq"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const realm = "PQWIRE.TEST"

func krb5Conf(kdcAddr string) []byte {
	return fmt.Appendf(nil, `[libdefaults]
  default_realm = %[1]s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
[realms]
  %[1]s = {
    kdc = %[2]s
  }
`, realm, kdcAddr)
}

// startKDC runs MIT's KDC on loopback. Its sandbox holds krb5.conf, the keytabs
// server.keytab and alice.keytab, and alice's ticket cache alice.cache.
func startKDC(t *testing.T) *cluster.Sandbox {
	box, err := cluster.NewSandbox()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, box.Close()) })
	listener, err := net.Listen("tcp", cluster.Host+":0")
	require.NoError(t, err)
	addr := listener.Addr().String()

	require.NoError(t, box.WriteFile("krb5.conf", krb5Conf(addr)))
	require.NoError(t, box.WriteFile("kdc.conf", fmt.Appendf(nil, `[kdcdefaults]
  kdc_listen = %[2]s
  kdc_tcp_listen = %[2]s
[realms]
  %[1]s = {
    database_name = %[3]s/principal
    key_stash_file = %[3]s/stash
  }
[logging]
  default = FILE:%[3]s/kdc.log
`, realm, addr, box.Dir)))
	command := func(name string, args ...string) *exec.Cmd {
		path, err := cluster.FindProgram(name)
		require.NoError(t, err)
		cmd := box.Command(path, args...)
		cmd.Env = append(cmd.Env, "KRB5_CONFIG="+box.Path("krb5.conf"), "KRB5_KDC_PROFILE="+box.Path("kdc.conf"))
		return cmd
	}
	out, err := command("kdb5_util", "create", "-s", "-P", "master").CombinedOutput()
	require.NoError(t, err, "%s", out)
	admin := command("kadmin.local", "-p", "admin")
	admin.Stdin = strings.NewReader(`addprinc -randkey postgres/localhost
addprinc -randkey other/localhost
addprinc -randkey stranger/localhost
addprinc -randkey +requires_preauth alice
ktadd -k ` + box.Path("server.keytab") + ` postgres/localhost other/localhost
ktadd -k ` + box.Path("alice.keytab") + " alice\n")
	out, err = admin.CombinedOutput()
	require.NoError(t, err, "%s", out)

	require.NoError(t, listener.Close())
	kdc := command("krb5kdc", "-n")
	require.NoError(t, kdc.Start())
	t.Cleanup(func() {
		assert.NoError(t, kdc.Process.Kill())
		_ = kdc.Wait() // reports the kill
	})
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		out, err := command("kinit", "-k", "-t", box.Path("alice.keytab"), "-c", box.Path("alice.cache"), "alice").CombinedOutput()
		assert.NoError(c, err, "%s", out)
	}, 30*time.Second, 20*time.Millisecond)
	return box
}

func TestKerberos(t *testing.T) {
	kdc := startKDC(t)
	server := pgtest.Start(t, cluster.Options{
		Settings: map[string]string{"krb_server_keyfile": kdc.Path("server.keytab")},
		HBA:      []string{"host all alice,bob all gss include_realm=0"},
		Env:      []string{"KRB5_CONFIG=" + kdc.Path("krb5.conf"), "KRB5RCACHEDIR=" + kdc.Dir},
		SQL:      "create user alice; create user bob",
	})
	dsn := server.DSN() + " host=localhost hostaddr=127.0.0.1 user=alice password='' "
	t.Setenv("KRB5_CONFIG", kdc.Path("absent.conf")+string(filepath.ListSeparator)+kdc.Path("krb5.conf"))
	t.Setenv("KRB5CCNAME", "FILE:"+kdc.Path("alice.cache"))
	t.Setenv("KRB5_CLIENT_KTNAME", "")

	t.Run("krbspn under package pq", func(t *testing.T) {
		c, err := pq.Open(dsn + "host=unknown.invalid krbspn=other/localhost")
		require.NoError(t, err)
		require.NoError(t, c.Close())
		_, err = pq.Open(dsn + "krbspn=absent/localhost")
		assert.ErrorContains(t, err, "no Kerberos ticket for absent/localhost")
	})

	require.NoError(t, kdc.WriteFile("truncated", []byte{5, 4, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0xff, 0xff}))

	for _, tc := range []struct {
		name, settings string
		env            map[string]string
		credentials    *kerberos.Credentials
		refusal        string
	}{
		{name: "ticket cache", settings: "require_auth=gss"},
		{name: "over TLS", settings: "require_auth=gss sslmode=require"},
		{name: "krbsrvname", settings: "krbsrvname=other"},
		{name: "harmless GSS keywords", settings: "gsslib=gssapi gssencmode=prefer gssdelegation=0"},
		{name: "keytab", credentials: &kerberos.Credentials{Keytab: kdc.Path("alice.keytab")}},
		{name: "keytab and principal", credentials: &kerberos.Credentials{Keytab: kdc.Path("alice.keytab"), Principal: "alice"}},
		{name: "client keytab from the environment", env: map[string]string{"KRB5CCNAME": kdc.Path("absent"), "KRB5_CLIENT_KTNAME": kdc.Path("alice.keytab")}},
		{name: "another role", settings: "user=bob", refusal: `GSSAPI authentication failed for user "bob"`},
		{name: "service that the KDC lacks", settings: "krbsrvname=absent", refusal: "no Kerberos ticket for absent/localhost"},
		{name: "service that the server lacks", settings: "krbsrvname=stranger", refusal: "Kerberos identity"},
		{name: "no ticket", env: map[string]string{"KRB5CCNAME": kdc.Path("absent")}, refusal: "run kinit"},
		{name: "keyring cache", env: map[string]string{"KRB5CCNAME": "KEYRING:persistent:0"}, refusal: "type KEYRING"},
		{name: "truncated cache", credentials: &kerberos.Credentials{Cache: kdc.Path("truncated")}, refusal: "malformed"},
		{name: "not a keytab", credentials: &kerberos.Credentials{Keytab: kdc.Path("krb5.conf")}, refusal: "not a keytab"},
		{name: "no host name", settings: "host=''", refusal: "set host"},
		{name: "require_auth", settings: "require_auth=scram-sha-256", refusal: "asked for gss"},
		{name: "channel_binding", settings: "sslmode=require channel_binding=require", refusal: "channel_binding=require"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for name, value := range tc.env {
				t.Setenv(name, value)
			}
			config, err := conn.ParseConfig(dsn + tc.settings)
			require.NoError(t, err)
			if tc.credentials != nil {
				config.GSS = tc.credentials.Start
			}
			c, err := conn.ConnectConfig(t.Context(), config)
			if tc.refusal != "" {
				require.ErrorContains(t, err, tc.refusal)
				return
			}
			require.NoError(t, err)
			defer c.Close()
			var principal string
			require.NoError(t, c.QueryRow(t.Context(),
				"select principal from pg_stat_gssapi where pid = pg_backend_pid() and gss_authenticated").Scan(&principal))
			assert.Equal(t, "alice@"+realm, principal)
		})
	}

	t.Run("a reply to another login is refused", func(t *testing.T) {
		config, err := conn.ParseConfig(dsn)
		require.NoError(t, err)
		var recorded recorder
		config.GSS = func(ctx context.Context, service, host string) (_ conn.GSSContext, err error) {
			recorded.GSSContext, err = kerberos.Credentials{}.Start(ctx, service, host)
			return &recorded, err
		}
		c, err := conn.ConnectConfig(t.Context(), config)
		require.NoError(t, err)
		require.NoError(t, c.Close())
		require.NotEmpty(t, recorded.token)

		for _, forged := range [][]byte{recorded.token, recorded.token[:20], {}} {
			fresh, err := kerberos.Credentials{}.Start(t.Context(), "postgres", "localhost")
			require.NoError(t, err)
			_, _, err = fresh.Step(t.Context(), nil)
			require.NoError(t, err)
			_, done, err := fresh.Step(t.Context(), forged)
			assert.ErrorContains(t, err, "did not prove")
			assert.False(t, done)
		}
	})

	t.Run("a silent KDC does not outlast the context", func(t *testing.T) {
		silent, err := net.Listen("tcp", cluster.Host+":0")
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		held := make(chan net.Conn, 1)
		go func() {
			socket, _ := silent.Accept()
			held <- socket
			cancel()
		}()
		path := filepath.Join(t.TempDir(), "krb5.conf")
		require.NoError(t, os.WriteFile(path, krb5Conf(silent.Addr().String()), 0o600))
		_, err = kerberos.Credentials{Config: path}.Start(ctx, "postgres", "localhost")
		assert.ErrorIs(t, err, context.Canceled)
		require.NoError(t, silent.Close())
		if socket := <-held; socket != nil {
			require.NoError(t, socket.Close())
		}
	})
}

// recorder keeps the last token that the server sent.
type recorder struct {
	conn.GSSContext
	token []byte
}

func (r *recorder) Step(ctx context.Context, token []byte) ([]byte, bool, error) {
	r.token = token
	return r.GSSContext.Step(ctx, token)
}
