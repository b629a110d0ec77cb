package transport

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/cluster"
	"github.com/pqwire/pqwire/internal/script"
)

func writeFile(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func openssl(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "openssl", args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestRedialNeverFallsBackToClearText(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	var connections atomic.Int32
	server := script.Start(t, script.Options{Stage: script.Accepted, TLS: true}, func(c *script.Conn) {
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
	assert.ErrorIs(t, err, errNoTLS)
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
	writeFile(t, dir, "ca.crt", ca.CertPEM)
	writeFile(t, dir, "ca.key", ca.KeyPEM)
	writeFile(t, dir, "bad.crt", bad.CertPEM)
	writeFile(t, dir, "index", nil)
	writeFile(t, dir, "ca.conf", []byte("[ca]\ndefault_ca=own\n[own]\ndatabase=index\ncertificate=ca.crt\nprivate_key=ca.key\ndefault_md=sha256\n"))
	openssl(t, dir, "ca", "-config", "ca.conf", "-revoke", "bad.crt")
	openssl(t, dir, "ca", "-config", "ca.conf", "-gencrl", "-crldays", "1", "-out", "root.crl")

	lists := (&Settings{CRL: filepath.Join(dir, "root.crl")}).loadRevocations()
	require.NotNil(t, lists)
	require.Zero(t, lists.lists[0].TBSCertList.Version, "zero stands for version 1")
	now := time.Now().Add(time.Minute)
	assert.NoError(t, lists.check([]*x509.Certificate{good.Cert, ca.Cert}, now))
	assert.ErrorContains(t, lists.check([]*x509.Certificate{bad.Cert, ca.Cert}, now), "revoked")
	assert.ErrorContains(t, lists.check([]*x509.Certificate{good.Cert, ca.Cert}, now.Add(48*time.Hour)), "expired")
}

func TestRSAKeysLoadInEveryForm(t *testing.T) {
	dir := t.TempDir()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	plain := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	paths := []string{
		writeFile(t, dir, "plain", plain),
		writeFile(t, dir, "notepad", append([]byte("\ufeff"), bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n"))...)),
	}
	for _, form := range [][2]string{{"aes-128-cbc", "hmacWithSHA224"}, {"aes-192-cbc", "hmacWithSHA384"}, {"aes-256-cbc", "hmacWithSHA512"}} {
		paths = append(paths, writeFile(t, dir, form[0], nil))
		openssl(t, dir, "pkcs8", "-topk8", "-in", "plain", "-out", form[0], "-v2", form[0], "-v2prf", form[1], "-passout", "pass:sesame")
	}
	for _, path := range paths {
		loaded, err := loadKey(path, "sesame")
		if assert.NoError(t, err, path) {
			assert.True(t, key.Equal(loaded), path)
		}
	}

	// An encrypted key cut short anywhere is an error, never a panic.
	data, err := os.ReadFile(paths[len(paths)-1])
	require.NoError(t, err)
	der := pemBlocks(data)[0].Bytes
	for n := range len(der) {
		_, err := decryptPKCS8(der[:n], "sesame")
		require.Error(t, err, "cut at %d", n)
	}
}
