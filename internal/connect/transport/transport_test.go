package transport

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
)

func writeFile(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestRedialNeverFallsBackToClearText(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	var connections atomic.Int32
	server := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Accepted, TLS: true}, func(c *fakeserver.Conn) {
		c.ReceivePacket()
		if connections.Add(1) <= 2 {
			c.SendRaw([]byte("S"))
			c.StartTLS()
		} else {
			c.SendRaw([]byte("N"))
		}
		c.Drain()
	})
	root, err := os.ReadFile(server.CAFile)
	require.NoError(t, err)
	settings := &Settings{Mode: ModePrefer, RootCert: writeFile(t, t.TempDir(), "root.crt", root)}
	link, err := settings.Connect(t.Context(), Address{Network: "tcp", Address: server.Addr}, nil)
	require.NoError(t, err)
	defer link.Conn.Close()
	require.NotNil(t, link.TLS)

	// The session's certificates serve, even if the files have since gone bad.
	require.NoError(t, os.WriteFile(settings.RootCert, []byte("junk"), 0o600))
	twin, err := link.Redial(t.Context())
	require.NoError(t, err)
	assert.IsType(t, link.Conn, twin)
	require.NoError(t, twin.Close())

	_, err = link.Redial(t.Context())
	assert.ErrorIs(t, err, ErrNoTLS)
}

func TestDirectTLSDemandsALPN(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{cluster.NewAuthority("root").Issue("web").TLS()},
	})
	require.NoError(t, err)
	defer listener.Close()
	served := make(chan net.Conn, 1)
	go func() {
		defer close(served)
		if socket, err := listener.Accept(); err == nil {
			_, _ = io.Copy(io.Discard, socket)
			served <- socket
		}
	}()
	_, err = (&Settings{Mode: ModeRequire, Direct: true}).Connect(t.Context(), Address{Network: "tcp", Address: listener.Addr().String()}, nil)
	assert.ErrorContains(t, err, "ALPN")
	assert.NoError(t, (<-served).Close())
}

func TestVersion1RevocationListsAndTheirExpiry(t *testing.T) {
	dir := t.TempDir()
	ca := cluster.NewAuthority("root")
	good, bad := ca.Issue("good"), ca.Issue("bad")
	// crypto/x509 writes only version 2, so the list is put together here.
	ecdsaWithSHA256 := pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}}
	issued := time.Now().UTC()
	list := revocationList{SignatureAlgorithm: ecdsaWithSHA256}
	body := &list.TBSCertList
	body.Signature, body.Issuer = ecdsaWithSHA256, ca.Cert.Subject.ToRDNSequence()
	body.ThisUpdate, body.NextUpdate = issued, issued.Add(24*time.Hour)
	body.RevokedCertificates = []pkix.RevokedCertificate{{SerialNumber: bad.Cert.SerialNumber, RevocationTime: issued}}
	signed, err := asn1.Marshal(*body)
	require.NoError(t, err)
	digest := sha256.Sum256(signed)
	signature, err := ca.Key.Sign(rand.Reader, digest[:], crypto.SHA256)
	require.NoError(t, err)
	list.SignatureValue = asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}
	der, err := asn1.Marshal(list)
	require.NoError(t, err)
	writeFile(t, dir, "root.crl", der)

	lists := (&Settings{CRL: filepath.Join(dir, "root.crl")}).loadRevocations()
	require.NotNil(t, lists)
	require.Zero(t, lists.lists[0].TBSCertList.Version, "zero stands for version 1")
	now := time.Now().Add(time.Minute)
	assert.NoError(t, lists.check([]*x509.Certificate{good.Cert, ca.Cert}, now))
	assert.ErrorContains(t, lists.check([]*x509.Certificate{bad.Cert, ca.Cert}, now), "revoked")
	assert.ErrorContains(t, lists.check([]*x509.Certificate{good.Cert, ca.Cert}, now.Add(48*time.Hour)), "expired")
}

func TestRSAKeysLoadAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	plain := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	paths := []string{
		writeFile(t, dir, "plain", plain),
		writeFile(t, dir, "notepad", append([]byte("\ufeff"), bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n"))...)),
	}
	for _, path := range paths {
		loaded, err := loadKey(path, "sesame")
		if assert.NoError(t, err, path) {
			assert.True(t, key.Equal(loaded), path)
		}
	}
}

func TestEncryptedKeysOpenOnlyWithTheirPassword(t *testing.T) {
	load := func(name, password string) (crypto.Signer, error) {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		return loadKey(writeFile(t, t.TempDir(), "key", data), password)
	}
	want, err := load("keys/plain.pem", "")
	require.NoError(t, err)
	for _, form := range []string{"legacy", "aes256", "aes128-sha224", "aes192-sha384", "aes256-sha512", "des3-sha1", "scrypt", "pkcs12-des3"} {
		key, err := load("keys/"+form+".pem", "sesame")
		require.NoError(t, err, form)
		assert.Equal(t, want.Public(), key.Public(), form)
		_, err = load("keys/"+form+".pem", "wrong")
		assert.ErrorIs(t, err, errKeyPassword, form)
	}
	_, err = load("camellia.pem", "sesame")
	assert.ErrorContains(t, err, "convert it with")
}

func TestDamagedKeysAreRefused(t *testing.T) {
	data, err := os.ReadFile("testdata/keys/aes256.pem")
	require.NoError(t, err)
	der := pemBlocks(data)[0].Bytes
	for n := range len(der) {
		_, err := decryptPKCS8(der[:n], "sesame")
		require.Error(t, err, "cut at %d", n)
	}
	for _, costs := range [][3]int{{1 << 30, 8, 1}, {2, 1 << 30, 1}, {2, 1, 1 << 20}, {2, 0, 1}, {3, 1, 1}} {
		parameters, err := asn1.Marshal(struct {
			Salt    []byte
			N, R, P int
		}{[]byte("salt"), costs[0], costs[1], costs[2]})
		require.NoError(t, err)
		_, err = deriveScrypt(parameters, "sesame", 32)
		assert.Error(t, err, costs)
	}
}

func TestAddressesAreReadAsGetaddrinfoDoes(t *testing.T) {
	for text, want := range map[string]string{
		"127.1": "127.0.0.1", "0": "0.0.0.0", "10.1.258": "10.1.1.2", "0x7f.0.0.010": "127.0.0.8", "2130706433": "127.0.0.1", "::1": "::1",
	} {
		assert.Equal(t, want, parseAddr(text).String())
	}
	for _, text := range []string{"", "db", "1.", "256.1", "1.2.3.256", "1.2.3.4.5", "4294967296", "08", "0b1", "0o7", "1_0", "+1"} {
		assert.False(t, parseAddr(text).IsValid(), text)
	}
}
