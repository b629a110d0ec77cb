package conn_test

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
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
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// rehashedName is what "openssl rehash" calls the revocation list of an authority
// that has only a Common Name, in lower case.
func rehashedName(t *testing.T, commonName string) string {
	canonical, err := asn1.Marshal(pkix.RelativeDistinguishedNameSET{{
		Type:  asn1.ObjectIdentifier{2, 5, 4, 3},
		Value: asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: []byte(commonName)},
	}})
	require.NoError(t, err)
	sum := sha1.Sum(canonical)
	return fmt.Sprintf("%08x.r0", binary.LittleEndian.Uint32(sum[:]))
}

// savedKey returns the test key in one of the forms that OpenSSL writes.
func savedKey(t *testing.T, form string) []byte {
	data, err := os.ReadFile("../internal/connect/transport/testdata/keys/" + form)
	require.NoError(t, err)
	return data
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
			file(name+"/"+rehashedName(t, "root"), root.CRL())
			file(name+"/"+rehashedName(t, "middle"), middleList)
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

	block, _ := pem.Decode(savedKey(t, "plain.pem"))
	clientKey, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	require.NoError(t, err)
	client := middle.Sign(x509.Certificate{Subject: pkix.Name{CommonName: "by_cert"}}, clientKey.(crypto.Signer))
	cert, key := " sslcert="+file("client.crt", client.CertPEM), file("client.key", client.KeyPEM)
	t.Run("client certificates", func(t *testing.T) {
		saved := func(form string) string { return " sslkey=" + file(form, savedKey(t, form)) }
		pkcs8, legacy := saved("aes256.pem"), saved("legacy.pem")
		open := file("open.key", client.KeyPEM)
		require.NoError(t, os.Chmod(open, 0o644))
		pair := func(name string, c *cluster.Certificate) string {
			return " sslcert=" + file(name+".crt", c.CertPEM) + " sslkey=" + file(name+".key", c.KeyPEM)
		}
		checkLogins(t, base+" sslmode=require user=by_cert", []loginCase{
			{settings: cert + " sslkey=" + key, tls: true},
			{settings: cert + saved("plain.der"), tls: true},
			{settings: cert + pkcs8 + " sslpassword=sesame", tls: true},
			{settings: cert + saved("des3-sha1.pem") + " sslpassword=sesame", tls: true},
			{settings: cert + legacy + " sslpassword=sesame", tls: true},
			{settings: cert + pkcs8 + " sslpassword=wrong", refusal: "check sslpassword"},
			{settings: cert + legacy + " sslpassword=wrong", refusal: "check sslpassword"},
			{settings: cert + pkcs8, refusal: "set sslpassword", unlikePsql: true}, // psql prompts
			{settings: cert + saved("scrypt.pem") + " sslpassword=sesame", tls: true},
			{settings: cert + saved("pkcs12-des3.pem") + " sslpassword=sesame", tls: true},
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

	t.Run("intermediates come from sslrootcert too", func(t *testing.T) {
		lower := middle.Intermediate("lower")
		holder := lower.Issue("by_cert")
		alone := func(c *x509.Certificate) []byte {
			return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
		}
		checkLogins(t, base+" sslmode=require user=by_cert sslcert="+file("leaf.crt", alone(holder.Cert))+" sslkey="+file("leaf.key", holder.KeyPEM), []loginCase{
			{settings: "sslrootcert=" + file("all.crt", root.CertPEM, alone(middle.Cert), stranger.CertPEM, alone(lower.Cert)), tls: true},
			{settings: trusted, refusal: "cannot connect"},
		})
	})

	t.Run("joined files with byte order marks", func(t *testing.T) {
		bom := []byte("\ufeff")
		both := file("bom.pem", bom, client.CertPEM, bom, client.KeyPEM)
		checkLogins(t, base+" sslmode=verify-full sslrootcert="+file("bom.crt", bom, stranger.CertPEM, bom, root.CertPEM), []loginCase{
			{tls: true},
			{settings: "user=by_cert sslcert=" + both + " sslkey=" + both, tls: true},
			{settings: "sslcrl=" + file("bom.crl", bom, root.CRL(), bom, middle.CRL(serverCert)), refusal: "has been revoked"},
		})
	})

	t.Run("errors wrap those of the standard library", func(t *testing.T) {
		_, err := conn.Connect(t.Context(), base+" sslmode=verify-full host=other"+trusted)
		var name x509.HostnameError
		require.ErrorAs(t, err, &name)
		assert.Equal(t, "other", name.Host)
		var failed *tls.CertificateVerificationError
		require.ErrorAs(t, err, &failed)
		assert.Equal(t, serverCert.Cert.Raw, failed.UnverifiedCertificates[0].Raw)

		_, err = conn.Connect(t.Context(), base+" sslmode=verify-ca"+untrusted)
		assert.ErrorAs(t, err, &failed)
		assert.ErrorAs(t, err, new(x509.UnknownAuthorityError))

		_, err = conn.Connect(t.Context(), base+" sslmode=require"+cert+" sslkey="+filepath.Join(dir, "absent"))
		assert.ErrorIs(t, err, os.ErrNotExist)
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
			{settings: "sslkey=" + absent, tls: true},
			{settings: "requirepeer=" + absent, tls: true},
		})
		defer func() { require.NoError(t, os.RemoveAll(filepath.Join(home, ".postgresql"))) }()
		privateFile(t, home, ".postgresql/root.crl", []byte("junk"))
		checkLogins(t, base+" sslmode=require"+trusted, []loginCase{{tls: true}})
		for _, keyword := range []string{"sslrootcert", "sslcert", "sslcrl", "sslcrl or sslcrldir", "sslkeylogfile", "sslkey", "requirepeer", "root.crl"} {
			assert.Equal(t, 1, strings.Count(logged.String(), "pqwire: "+keyword+" has no effect"), keyword)
		}

		config := parsedConfig(t, base+" sslmode=require"+untrusted)
		config.TLSConfig = &tls.Config{RootCAs: root.Pool()}
		loginWith(t, config)
		assert.Contains(t, logged.String(), "sslrootcert has no effect: TLSConfig")

		// An empty value takes the next pair for its own.
		loginTo(t, base+" sslmode=require"+trusted+" sslcrl= sslpassword=hunter2"+absent)
		assert.Equal(t, 2, strings.Count(logged.String(), "pqwire: sslcrl has no effect"))
		assert.NotContains(t, logged.String(), "hunter2")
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
		checkLogins(t, fakeserver.Start(t, fakeserver.Options{TLS: true, Certificate: tc.cert}, (*fakeserver.Conn).Drain).DSN()+trusted, cases)
	}
	expired := ca.Sign(x509.Certificate{Subject: pkix.Name{CommonName: "db.test"}, NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(-time.Hour)}, nil)
	checkLogins(t, fakeserver.Start(t, fakeserver.Options{TLS: true, Certificate: expired}, (*fakeserver.Conn).Drain).DSN()+trusted,
		[]loginCase{{settings: "host=db.test", refusal: "expired"}})
}

func TestSNIIsSentForNamesOnly(t *testing.T) {
	emptyHome(t)
	server := fakeserver.Start(t, fakeserver.Options{TLS: true, Stage: fakeserver.Started}, func(c *fakeserver.Conn) {
		c.Send(&pgproto3.AuthenticationOk{}, &pgproto3.ParameterStatus{Name: "sni", Value: c.TLS.ConnectionState().ServerName}, fakeserver.Idle())
		c.Drain()
	})
	for settings, want := range map[string]string{"host=localhost": "localhost", "host=localhost sslsni=0": "", "host=127.0.0.1": ""} {
		c := loginTo(t, server.DSN()+" hostaddr=127.0.0.1 sslmode=verify-full sslrootcert="+server.CAFile+" "+settings)
		assert.Equal(t, want, c.Parameter("sni"), settings)
	}
}

func TestServerWithoutTLS(t *testing.T) {
	checkLogins(t, fakeserver.Start(t, fakeserver.Options{}, (*fakeserver.Conn).Drain).DSN(), []loginCase{
		{settings: "sslmode=prefer"},
		{settings: "sslmode=require", refusal: "sslmode=require: the server does not offer TLS"},
	})
}

func TestNothingBeforeTheHandshakeIsTrusted(t *testing.T) {
	for refusal, answer := range map[string][]byte{
		"cannot be trusted": fakeserver.Encode(fakeserver.Error("FATAL", "28000", "visit evil.test")),
		"unencrypted data":  append([]byte("S"), fakeserver.Encode(&pgproto3.AuthenticationOk{}, fakeserver.Idle())...),
		"PostgreSQL server": []byte("HTTP/1.1 400 evil\r\n"),
	} {
		server := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Accepted}, func(c *fakeserver.Conn) {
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
