package auth

import (
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"hash"

	"github.com/xdg-go/scram"
)

const oidRSAPSS = "1.2.840.113549.1.1.10"

var pssHashes = map[string]func() hash.Hash{
	"2.16.840.1.101.3.4.2.1": sha256.New,
	"2.16.840.1.101.3.4.2.2": sha512.New384,
	"2.16.840.1.101.3.4.2.3": sha512.New,
}

// endpointBinding returns tls-server-end-point (RFC 5929): the server's
// certificate, hashed with the function that its signature uses.
func endpointBinding(state *tls.ConnectionState) (scram.ChannelBinding, error) {
	if len(state.PeerCertificates) > 0 {
		der := state.PeerCertificates[0].Raw
		if newHash := pssHash(der); newHash != nil {
			h := newHash()
			h.Write(der)
			return scram.ChannelBinding{Type: scram.ChannelBindingTLSServerEndpoint, Data: h.Sum(nil)}, nil
		}
	}
	return scram.NewTLSServerEndpointBinding(state)
}

// pssHash returns the hash of a certificate's RSA-PSS signature, or nil.
// crypto/x509 names it only if the salt is as long as the hash, and OpenSSL's
// default salt is longer.
func pssHash(der []byte) func() hash.Hash {
	var cert struct {
		Body      asn1.RawValue
		Algorithm pkix.AlgorithmIdentifier
	}
	if _, err := asn1.Unmarshal(der, &cert); err != nil || cert.Algorithm.Algorithm.String() != oidRSAPSS {
		return nil
	}
	var params struct {
		Hash pkix.AlgorithmIdentifier `asn1:"explicit,tag:0"`
	}
	if _, err := asn1.Unmarshal(cert.Algorithm.Parameters.FullBytes, &params); err != nil {
		return nil
	}
	return pssHashes[params.Hash.Algorithm.String()]
}
