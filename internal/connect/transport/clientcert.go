package transport

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// addClientCert makes sure that config has a GetClientCertificate. A Link wraps
// that function to learn whether the server asked for a certificate.
func (s *Settings) addClientCert(config *tls.Config, intermediates []*x509.Certificate) error {
	certs := config.Certificates
	switch {
	case s.CertMode == certDisable:
		certs = nil
	case config.GetClientCertificate != nil:
		return nil
	case len(certs) == 0:
		var err error
		if certs, err = s.loadClientCert(intermediates); err != nil {
			return err
		}
	}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if len(certs) == 0 {
			return &tls.Certificate{}, nil
		}
		for i := range certs {
			if request.SupportsCertificate(&certs[i]) == nil {
				return &certs[i], nil
			}
		}
		// Like libpq, send it even if the server names other authorities: its
		// refusal says more than a missing certificate would.
		return &certs[0], nil
	}
	return nil
}

// loadClientCert returns one certificate, or none if there is no such file.
func (s *Settings) loadClientCert(intermediates []*x509.Certificate) ([]tls.Certificate, error) {
	path := cmp.Or(s.Cert, defaultFile("postgresql.crt"))
	data, err := os.ReadFile(path)
	if missing(err) {
		if s.Cert != "" {
			warn("sslcert", s.Cert, "the file was not found, so no client certificate is sent")
		} else if s.Key != "" {
			warn("sslkey", s.Key, "there is no client certificate to go with it: set sslcert")
		}
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading sslcert: %w", err)
	}
	var cert tls.Certificate
	for _, block := range pemBlocks(data) {
		if block.Type == "CERTIFICATE" {
			cert.Certificate = append(cert.Certificate, block.Bytes)
		}
	}
	if len(cert.Certificate) == 0 {
		return nil, fmt.Errorf("client certificate file %q holds no PEM certificate", path)
	}
	if cert.Leaf, err = x509.ParseCertificate(cert.Certificate[0]); err != nil {
		return nil, fmt.Errorf("client certificate file %q: %w", path, err)
	}
	keyPath := cmp.Or(s.Key, defaultFile("postgresql.key"))
	key, err := loadKey(keyPath, s.KeyPassword)
	if err != nil {
		return nil, fmt.Errorf("private key file %q: %w", keyPath, err)
	}
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	if !ok || !public.Equal(cert.Leaf.PublicKey) {
		return nil, fmt.Errorf("private key file %q does not match the certificate in %q", keyPath, path)
	}
	cert.PrivateKey = key
	CompleteChain(&cert, intermediates)
	return []tls.Certificate{cert}, nil
}

// CompleteChain appends to cert those authorities that lie between it and a root.
// A server that knows only the root needs them, and libpq and lib/pq both take
// them from sslrootcert.
func CompleteChain(cert *tls.Certificate, authorities []*x509.Certificate) {
	for i := 0; i < len(cert.Certificate); i++ {
		child, err := x509.ParseCertificate(cert.Certificate[i])
		if err != nil {
			continue
		}
		// A renewed authority can share its name with an expired one. Both are
		// sent, and the server chooses.
		for _, parent := range authorities {
			if bytes.Equal(parent.RawSubject, child.RawIssuer) && !selfIssued(parent) &&
				!slices.ContainsFunc(cert.Certificate, func(der []byte) bool { return bytes.Equal(der, parent.Raw) }) {
				cert.Certificate = append(cert.Certificate, parent.Raw)
			}
		}
	}
}

var errKeyPassword = errors.New("the key cannot be decrypted: check sslpassword")

// ErrKeyExposed means that the permissions of the sslkey file are too wide.
var ErrKeyExposed = errors.New("lets others read it: use chmod 0600, or 0640 if root owns it")

func loadKey(path, password string) (crypto.Signer, error) {
	info, err := os.Stat(path)
	if missing(err) {
		return nil, &describedError{"there is a client certificate but this file does not exist: set sslkey", err}
	}
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	if tooOpen(info) {
		return nil, fmt.Errorf("mode %04o %w", info.Mode().Perm(), ErrKeyExposed)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for _, block := range pemBlocks(data) {
		if !strings.HasSuffix(block.Type, "PRIVATE KEY") {
			continue
		}
		// Legacy PEM encryption is weak, but keys that use it exist and libpq reads them.
		legacy := x509.IsEncryptedPEMBlock(block) //nolint:staticcheck // see above
		var der []byte
		switch {
		case !legacy && block.Type != "ENCRYPTED PRIVATE KEY":
			return parseKey(block.Bytes)
		case password == "":
			return nil, errors.New("the key is encrypted: set sslpassword")
		case legacy:
			if der, err = x509.DecryptPEMBlock(block, []byte(password)); errors.Is(err, x509.IncorrectPasswordError) { //nolint:staticcheck // see above
				err = errKeyPassword
			}
		default:
			der, err = decryptPKCS8(block.Bytes, password)
		}
		if err != nil {
			return nil, err
		}
		key, err := parseKey(der)
		if err != nil {
			// One wrong password in 256 yields valid padding, and fails only here.
			return nil, errKeyPassword
		}
		return key, nil
	}
	return parseKey(data)
}

func parseKey(der []byte) (crypto.Signer, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("no RSA, ECDSA or Ed25519 key in PEM or DER form was found")
}
