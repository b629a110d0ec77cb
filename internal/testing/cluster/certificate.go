package cluster

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"slices"
	"time"
)

// Certificate is a certificate with its private key.
type Certificate struct {
	Cert *x509.Certificate
	Key  crypto.Signer
	// CertPEM holds the certificate, then any intermediate authorities.
	CertPEM []byte
	// KeyPEM holds the key as unencrypted PKCS #8.
	KeyPEM []byte
}

// TLS returns the certificate in the form that crypto/tls takes.
func (c *Certificate) TLS() tls.Certificate { return must(tls.X509KeyPair(c.CertPEM, c.KeyPEM)) }

// Authority issues certificates for tests. Its methods work in memory and fail
// only on a malformed template, which is a bug in the caller, so they panic.
type Authority struct {
	Certificate
	chain []byte // what issued certificates must carry: nothing for a root
}

// NewAuthority returns a new self-signed authority.
func NewAuthority(commonName string) *Authority {
	return &Authority{Certificate: *sign(authorityTemplate(commonName), nil, nil)}
}

// Intermediate returns a new authority signed by a.
func (a *Authority) Intermediate(commonName string) *Authority {
	c := sign(authorityTemplate(commonName), nil, a)
	return &Authority{Certificate: *c, chain: c.CertPEM}
}

// Issue returns a certificate fit for a server or a client. Each alternative
// name becomes an IP address if it reads as one, and a DNS name otherwise.
func (a *Authority) Issue(commonName string, alternativeNames ...string) *Certificate {
	template := x509.Certificate{Subject: pkix.Name{CommonName: commonName}}
	for _, name := range alternativeNames {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return a.Sign(template, nil)
}

// IssueLoopback returns a server certificate for localhost and 127.0.0.1.
func (a *Authority) IssueLoopback() *Certificate {
	// Before version 15, libpq looks for an address among the DNS names only.
	return a.Sign(x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost", Host},
		IPAddresses: []net.IP{net.ParseIP(Host)},
	}, nil)
}

// Sign issues any certificate: an expired one, say, or one for an RSA key.
// A nil key means a new P-256 key, and zero dates mean valid now.
func (a *Authority) Sign(template x509.Certificate, key crypto.Signer) *Certificate {
	return sign(template, key, a)
}

// CRL returns a current revocation list, in PEM, of the given certificates.
func (a *Authority) CRL(revoked ...*Certificate) []byte {
	now := time.Now()
	list := &x509.RevocationList{Number: big.NewInt(now.UnixNano()), ThisUpdate: now.Add(-time.Hour), NextUpdate: now.AddDate(0, 1, 0)}
	for _, c := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: c.Cert.SerialNumber, RevocationTime: list.ThisUpdate})
	}
	return encodePEM("X509 CRL", must(x509.CreateRevocationList(rand.Reader, list, a.Cert, a.Key)))
}

// Pool returns a pool that trusts a alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.Cert)
	return pool
}

func authorityTemplate(commonName string) x509.Certificate {
	return x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
	}
}

// sign makes a certificate, self-signed if issuer is nil.
func sign(template x509.Certificate, key crypto.Signer, issuer *Authority) *Certificate {
	if key == nil {
		key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	}
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().AddDate(0, 1, 0)
	}
	if template.NotBefore.IsZero() {
		template.NotBefore = template.NotAfter.AddDate(0, -2, 0)
	}
	if issuer == nil {
		issuer = &Authority{Certificate: Certificate{Cert: &template, Key: key}}
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, issuer.Cert, key.Public(), issuer.Key))
	return &Certificate{
		Cert:    must(x509.ParseCertificate(der)),
		Key:     key,
		CertPEM: slices.Concat(encodePEM("CERTIFICATE", der), issuer.chain),
		KeyPEM:  encodePEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
