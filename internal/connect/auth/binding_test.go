package auth

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The certificates are from "openssl req -x509 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:max".
func TestBindingToACertificateWithALongPSSSalt(t *testing.T) {
	for path, function := range map[string]crypto.Hash{"testdata/pss-sha256.der": crypto.SHA256, "testdata/pss-sha384.der": crypto.SHA384} {
		der, err := os.ReadFile(path)
		require.NoError(t, err)
		cert, err := x509.ParseCertificate(der)
		require.NoError(t, err)
		login := new(Settings).Begin("db", &tls.ConnectionState{PeerCertificates: []*x509.Certificate{cert}})
		binding, err := login.channelBinding([]string{mechanismSCRAMPlus})
		require.NoError(t, err, path)
		want := function.New()
		want.Write(der)
		assert.Equal(t, want.Sum(nil), binding.Data, path)
	}
}
