package conn_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/cluster"
	"github.com/pqwire/pqwire/internal/pgtest"
	"github.com/pqwire/pqwire/internal/script"
)

func runOpenSSL(t *testing.T, args ...string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "openssl", args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// systemRoot is made once, because crypto/x509 reads the system's roots once.
var systemRoot = sync.OnceValue(func() *cluster.Authority { return cluster.NewAuthority("root") })

func TestTLSAgainstARealServer(t *testing.T) {
	home := emptyHome(t)
	root, stranger := systemRoot(), cluster.NewAuthority("stranger")
	middle := root.Intermediate("middle")
	serverCert := middle.Issue("server", "localhost", "127.0.0.1")
	server := pgtest.Start(t, cluster.Options{
		CA:          root,
		Certificate: serverCert,
		HBA: []string{
			"hostssl all tls_only all trust", "hostnossl all tls_only all reject",
			"hostnossl all clear_only all trust", "hostssl all clear_only all reject",
			"hostssl all by_cert all cert", "hostnossl all by_cert all reject",
		},
		SQL: "create user tls_only; create user clear_only; create user by_cert",
	})
	dir := t.TempDir()
	file := func(name string, data ...[]byte) string { return privateFile(t, dir, name, bytes.Join(data, nil)) }
	trusted := " sslrootcert=" + file("root.crt", root.CertPEM)
	untrusted := " sslrootcert=" + file("stranger.crt", stranger.CertPEM)
	base := server.DSN() + " hostaddr=127.0.0.1 host=localhost"

	t.Run("sslmode", func(t *testing.T) {
		checkLogins(t, base, []loginCase{
			{settings: "sslmode=disable"},
			{settings: "sslmode=disable user=tls_only", refusal: "pg_hba.conf rejects"},
			{settings: "sslmode=allow"},
			{settings: "sslmode=allow user=tls_only", tls: true},
			{settings: "sslmode=prefer", tls: true},
			{settings: "sslmode=prefer user=clear_only"},
			{settings: "sslmode=prefer" + untrusted},
			{settings: "sslmode=prefer user=tls_only" + untrusted, refusal: "unknown authority"},
			{settings: "sslmode=require", tls: true},
			{settings: "sslmode=require user=clear_only", refusal: "pg_hba.conf rejects"},
			{settings: "sslmode=require host=other" + trusted, tls: true},
			{settings: "sslmode=require" + untrusted, refusal: "unknown authority"},
			{settings: "sslmode=require sslrootcert=" + file("junk", []byte("junk")), refusal: "no PEM certificate"},
			{settings: "sslmode=verify-ca", refusal: "no root certificate"},
			{settings: "sslmode=verify-ca host=other" + trusted, tls: true},
			{settings: "sslmode=verify-ca" + untrusted, refusal: "unknown authority"},
			{settings: "sslmode=verify-ca sslrootcert=" + file("middle.crt", middle.CertPEM), refusal: "unknown authority"},
			{settings: "sslmode=verify-full" + trusted, tls: true},
			{settings: "sslmode=verify-full host=127.0.0.1" + trusted, tls: true},
			{settings: "sslmode=verify-full sslrootcert=" + file("bundle.crt", stranger.CertPEM, root.CertPEM), tls: true},
			{settings: "sslmode=verify-full host=other" + trusted, refusal: `sslmode=verify-full: certificate is for "localhost", "127.0.0.1", not "other"`},
			{settings: "sslmode=verify-full host=''" + trusted, refusal: "set host as well as hostaddr"},
		})
	})

	t.Run("sslrootcert=system", func(t *testing.T) {
		t.Setenv("SSL_CERT_FILE", filepath.Join(dir, "root.crt"))
		t.Setenv("SSL_CERT_DIR", home)
		const system = " sslmode=verify-full sslrootcert=system"
		checkLogins(t, pgtest.DSN(t)+system, []loginCase{{refusal: "failed the check"}, {settings: "sslmode=require", refusal: "too weak"}})
		if runtime.GOOS == "linux" { // elsewhere the variables do not move the store
			checkLogins(t, base+system, []loginCase{{tls: true}, {settings: "host=other", refusal: "certificate is for"}})
		}
	})

	t.Run("prefer retries only before AuthenticationOk", func(t *testing.T) {
		for settings, want := range map[string]int{"password=wrong": 2, "dbname=absent": 1, "password=''": 1} {
			var dials dialLog
			config := parsedConfig(t, base+" sslmode=prefer "+settings)
			config.Dialer = dials.dial
			_, err := conn.ConnectConfig(t.Context(), config)
			require.Error(t, err)
			assert.Len(t, dials.seen(), want, settings)
		}
	})

	t.Run("revocation", func(t *testing.T) {
		good, revoked := file("good.crl", root.CRL(), middle.CRL()), file("revoked.crl", root.CRL(), middle.CRL(serverCert))
		hashed := func(name string, middleList []byte) string {
			file(name+"/root.crl", root.CRL())
			file(name+"/middle.crl", middleList)
			runOpenSSL(t, "rehash", filepath.Join(dir, name))
			return filepath.Join(dir, name)
		}
		checkLogins(t, base+" sslmode=verify-full"+trusted, []loginCase{
			{settings: "sslcrl=" + good, tls: true},
			{settings: "sslcrl=" + revoked, refusal: "has been revoked"},
			{settings: "sslmode=require sslcrl=" + revoked, refusal: "has been revoked"},
			{settings: "sslcrl=" + file("issuer.crl", root.CRL(&middle.Certificate), middle.CRL()), refusal: `"CN=middle" has been revoked`},
			{settings: "sslcrl=" + file("partial.crl", middle.CRL()), refusal: `no revocation list from "CN=root"`},
			{settings: "sslcrl=" + file("forged.crl", root.CRL(), cluster.NewAuthority("middle").CRL()), refusal: `no revocation list from "CN=middle"`},
			{settings: "sslcrldir=" + hashed("good", middle.CRL()), tls: true},
			{settings: "sslcrldir=" + hashed("revoked", middle.CRL(serverCert)), refusal: "has been revoked"},
			{settings: "sslcrldir=" + filepath.Join(dir, "absent"), refusal: "no revocation list"},
		})
	})

	client := middle.Issue("by_cert")
	cert, key := " sslcert="+file("client.crt", client.CertPEM), file("client.key", client.KeyPEM)
	t.Run("client certificates", func(t *testing.T) {
		converted := func(name string, args ...string) string {
			path := file(name)
			runOpenSSL(t, append(args, "-in", key, "-out", path)...)
			return " sslkey=" + path
		}
		pkcs8 := converted("pkcs8.key", "pkcs8", "-topk8", "-v2", "aes-256-cbc", "-passout", "pass:sesame")
		legacy := converted("legacy.key", "ec", "-aes128", "-passout", "pass:sesame")
		open := file("open.key", client.KeyPEM)
		require.NoError(t, os.Chmod(open, 0o644))
		pair := func(name string, c *cluster.Certificate) string {
			return " sslcert=" + file(name+".crt", c.CertPEM) + " sslkey=" + file(name+".key", c.KeyPEM)
		}
		checkLogins(t, base+" sslmode=require user=by_cert", []loginCase{
			{settings: cert + " sslkey=" + key, tls: true},
			{settings: cert + converted("der.key", "pkey", "-outform", "DER"), tls: true},
			{settings: cert + pkcs8 + " sslpassword=sesame", tls: true},
			{settings: cert + converted("des.key", "pkcs8", "-topk8", "-v2", "des3", "-v2prf", "hmacWithSHA1", "-passout", "pass:sesame") + " sslpassword=sesame", tls: true},
			{settings: cert + legacy + " sslpassword=sesame", tls: true},
			{settings: cert + pkcs8 + " sslpassword=wrong", refusal: "check sslpassword"},
			{settings: cert + legacy + " sslpassword=wrong", refusal: "check sslpassword"},
			{settings: cert + pkcs8, refusal: "set sslpassword", unlikePsql: true}, // psql prompts
			{settings: cert + converted("scrypt.key", "pkcs8", "-topk8", "-scrypt", "-passout", "pass:sesame") + " sslpassword=sesame", refusal: "openssl pkcs8", unlikePsql: true},
			{settings: "", refusal: "requires a valid client certificate"},
			{settings: cert, refusal: "set sslkey"},
			{settings: cert + " sslkey=" + open, refusal: "chmod 0600"},
			{settings: cert + " sslkey=" + file("other.key", serverCert.KeyPEM), refusal: "does not match"},
			{settings: pair("someone", root.Issue("someone")), refusal: "certificate authentication failed"},
			{settings: pair("foreign", stranger.Issue("by_cert")), refusal: "cannot connect"},
			{settings: cert + " sslcertmode=require sslkey=" + key, tls: true},
			{settings: cert + " sslcertmode=disable sslkey=" + key, refusal: "requires a valid client certificate"},
			{settings: "user=tls_only sslcertmode=require", refusal: "without a client certificate"},
			{settings: "user=clear_only sslmode=disable sslcertmode=require", refusal: "did not ask for a client certificate"},
		})
	})

	t.Run("default files", func(t *testing.T) {
		defer func() { require.NoError(t, os.RemoveAll(filepath.Join(home, ".postgresql"))) }()
		privateFile(t, home, ".postgresql/root.crt", root.CertPEM)
		privateFile(t, home, ".postgresql/postgresql.crt", client.CertPEM)
		privateFile(t, home, ".postgresql/postgresql.key", client.KeyPEM)
		checkLogins(t, base, []loginCase{{settings: "sslmode=verify-full user=by_cert", tls: true}})
		privateFile(t, home, ".postgresql/root.crl", append(root.CRL(), middle.CRL(serverCert)...))
		checkLogins(t, base, []loginCase{{settings: "sslmode=require", refusal: "has been revoked"}})
	})

	t.Run("files that libpq passes over are logged", func(t *testing.T) {
		var logged bytes.Buffer
		defer slog.SetDefault(slog.Default())
		slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
		absent := filepath.Join(dir, "absent")
		checkLogins(t, base+" sslmode=require", []loginCase{
			{settings: "sslrootcert=" + absent, tls: true},
			{settings: "sslrootcert=" + absent, tls: true},
			{settings: "sslcert=" + absent, tls: true},
			{settings: "sslcrl=" + absent + trusted, tls: true},
			{settings: "sslcrl=" + absent, tls: true},
			{settings: "sslkeylogfile=" + absent + "/keys", tls: true},
		})
		for _, keyword := range []string{"sslrootcert", "sslcert", "sslcrl", "sslcrl or sslcrldir", "sslkeylogfile"} {
			assert.Equal(t, 1, strings.Count(logged.String(), "pqwire: "+keyword+" has no effect"), keyword)
		}
	})

	t.Run("versions, direct negotiation and the key log", func(t *testing.T) {
		const version = "select version from pg_stat_ssl where pid = pg_backend_pid()"
		dsn := base + " sslmode=require "
		assert.Equal(t, "TLSv1.2", askText(t, loginTo(t, dsn+"ssl_max_protocol_version=tlsv1.2"), version))
		keys := filepath.Join(dir, "keys.log")
		assert.Equal(t, "TLSv1.3", askText(t, loginTo(t, dsn+"ssl_min_protocol_version=TLSv1.3 sslkeylogfile="+keys), version))
		logged, err := os.ReadFile(keys)
		require.NoError(t, err)
		assert.Contains(t, string(logged), "CLIENT_TRAFFIC_SECRET_0 ")

		direct := loginCase{settings: "sslnegotiation=direct", tls: true}
		if server.Version < 17 {
			direct.refusal = "needs PostgreSQL 17"
		}
		checkLogins(t, dsn, []loginCase{
			direct,
			{settings: "sslnegotiation=direct sslmode=prefer", refusal: "too weak"},
			{settings: "ssl_min_protocol_version=TLSv1 ssl_max_protocol_version=TLSv1.1", refusal: "tls:"},
		})
	})

	t.Run("tls.Config", func(t *testing.T) {
		own := errors.New("refused by the caller")
		for _, tc := range []struct {
			settings, refusal string
			config            *tls.Config
		}{
			{config: &tls.Config{RootCAs: root.Pool()}},
			{config: &tls.Config{}, settings: trusted},
			{config: &tls.Config{RootCAs: root.Pool(), ServerName: "localhost"}, settings: "host=other"},
			{config: &tls.Config{RootCAs: root.Pool(), Certificates: []tls.Certificate{client.TLS()}}, settings: "user=by_cert sslcertmode=require"},
			{config: &tls.Config{InsecureSkipVerify: true}},
			{config: &tls.Config{RootCAs: stranger.Pool()}, refusal: "unknown authority"},
			{config: &tls.Config{RootCAs: root.Pool()}, settings: "user=clear_only", refusal: "pg_hba.conf rejects"},
			{config: &tls.Config{RootCAs: root.Pool()}, settings: "host=other", refusal: "not other"},
			{config: &tls.Config{RootCAs: root.Pool()}, settings: "sslcrl=" + filepath.Join(dir, "revoked.crl"), refusal: "has been revoked"},
			{config: &tls.Config{RootCAs: stranger.Pool(), InsecureSkipVerify: true}, settings: "sslmode=verify-ca", refusal: "unknown authority"},
			{config: &tls.Config{RootCAs: root.Pool(), VerifyConnection: func(tls.ConnectionState) error { return own }}, refusal: own.Error()},
			{config: &tls.Config{}, settings: "sslmode=disable", refusal: "contradicts"},
		} {
			file("revoked.crl", root.CRL(), middle.CRL(serverCert))
			config := parsedConfig(t, base+" sslmode=prefer "+tc.settings)
			config.TLSConfig = tc.config
			if tc.refusal == "" {
				assert.NotNil(t, loginWith(t, config).TLS(), tc.settings)
				assert.Empty(t, tc.config.NextProtos, "the caller's tls.Config was changed")
				continue
			}
			_, err := conn.ConnectConfig(t.Context(), config)
			assert.ErrorContains(t, err, tc.refusal, tc.settings)
		}
	})
}

func TestCertificateNamesFollowLibpq(t *testing.T) {
	emptyHome(t)
	ca := cluster.NewAuthority("root")
	trusted := " hostaddr=127.0.0.1 sslmode=verify-full sslrootcert=" + privateFile(t, t.TempDir(), "root.crt", ca.CertPEM)
	for _, tc := range []struct {
		cert       *cluster.Certificate
		match, not []string
	}{
		{ca.Issue("db.test"), []string{"db.test", "DB.Test"}, []string{"db.test.", "x.db.test"}},
		{ca.Issue("db.test", "san.test"), []string{"san.test"}, []string{"db.test"}},
		{ca.Issue("db.test", "192.0.2.1"), []string{"db.test", "192.0.2.1"}, []string{"192.0.2.2", "::ffff:192.0.2.1"}},
		{ca.Issue("192.0.2.1", "san.test"), []string{"192.0.2.1"}, nil},
		{ca.Issue("192.0.2.1", "2001:db8::1"), []string{"2001:db8:0::1"}, []string{"192.0.2.1"}},
		{ca.Issue("*.db.test"), []string{"a.db.test"}, []string{"db.test", "a.b.db.test", ".db.test"}},
		{ca.Issue("x", "p*.db.test"), nil, []string{"pg.db.test"}},
		{ca.Sign(x509.Certificate{DNSNames: []string{"192.0.2.1"}, Subject: pkix.Name{CommonName: "x"}}, nil), []string{"192.0.2.1"}, nil},
	} {
		var cases []loginCase
		for _, host := range tc.match {
			cases = append(cases, loginCase{settings: "host=" + host, tls: true})
		}
		for _, host := range tc.not {
			cases = append(cases, loginCase{settings: "host=" + host, refusal: "certificate is for"})
		}
		checkLogins(t, script.Start(t, script.Options{TLS: true, Certificate: tc.cert}, (*script.Conn).Drain).DSN()+trusted, cases)
	}
	expired := ca.Sign(x509.Certificate{Subject: pkix.Name{CommonName: "db.test"}, NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(-time.Hour)}, nil)
	checkLogins(t, script.Start(t, script.Options{TLS: true, Certificate: expired}, (*script.Conn).Drain).DSN()+trusted,
		[]loginCase{{settings: "host=db.test", refusal: "expired"}})
}

func TestSNIIsSentForNamesOnly(t *testing.T) {
	emptyHome(t)
	server := script.Start(t, script.Options{TLS: true, Stage: script.Started}, func(c *script.Conn) {
		c.Send(&pgproto3.AuthenticationOk{}, &pgproto3.ParameterStatus{Name: "sni", Value: c.TLS.ConnectionState().ServerName}, script.Idle())
		c.Drain()
	})
	for settings, want := range map[string]string{"host=localhost": "localhost", "host=localhost sslsni=0": "", "host=127.0.0.1": ""} {
		c := loginTo(t, server.DSN()+" hostaddr=127.0.0.1 sslmode=verify-full sslrootcert="+server.CAFile+" "+settings)
		assert.Equal(t, want, c.Parameter("sni"), settings)
	}
}

func TestServerWithoutTLS(t *testing.T) {
	checkLogins(t, script.Start(t, script.Options{}, (*script.Conn).Drain).DSN(), []loginCase{
		{settings: "sslmode=prefer"},
		{settings: "sslmode=require", refusal: "sslmode=require: the server does not offer TLS"},
	})
}

func TestNothingBeforeTheHandshakeIsTrusted(t *testing.T) {
	for refusal, answer := range map[string][]byte{
		"cannot be trusted": script.Encode(script.Error("FATAL", "28000", "visit evil.test")),
		"unencrypted data":  append([]byte("S"), script.Encode(&pgproto3.AuthenticationOk{}, script.Idle())...),
		"PostgreSQL server": []byte("HTTP/1.1 400 evil\r\n"),
	} {
		server := script.Start(t, script.Options{Stage: script.Accepted}, func(c *script.Conn) {
			c.ReceivePacket()
			c.SendRaw(answer)
			c.Drain()
		})
		var dials dialLog
		config := parsedConfig(t, server.DSN()+" sslmode=prefer host=127.0.0.1,127.0.0.1")
		config.Dialer = dials.dial
		_, err := conn.ConnectConfig(t.Context(), config)
		require.ErrorContains(t, err, refusal)
		assert.NotContains(t, err.Error(), "evil")
		assert.Len(t, dials.seen(), 1, "neither clear text nor the next host may be tried")
	}
}
