package transport

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// revocationList is the deprecated form because its successor refuses version 1
// lists, which is what "openssl ca -gencrl" writes unless told otherwise.
type revocationList = pkix.CertificateList

type revocations struct{ lists []*revocationList }

// hashedName matches the names that "openssl rehash" gives revocation lists.
var hashedName = regexp.MustCompile(`^[0-9a-f]{8}\.r[0-9]+$`)

// loadRevocations returns nil if revocation is not to be checked.
func (s *Settings) loadRevocations() *revocations {
	r := &revocations{}
	if s.CRL == "" && s.CRLDir == "" {
		path := defaultFile("root.crl")
		if err := r.load(path); err != nil {
			if !missing(err) {
				warn("root.crl", path, err.Error())
			}
			return nil
		}
		return r
	}
	if s.CRL != "" {
		if err := r.load(s.CRL); err != nil {
			warn("sslcrl", s.CRL, err.Error())
			if s.CRLDir == "" {
				return nil
			}
		}
	}
	// Errors can be ignored here: they leave an issuer without a list, and check
	// then refuses the certificate.
	entries, _ := os.ReadDir(s.CRLDir)
	for _, entry := range entries {
		if hashedName.MatchString(entry.Name()) {
			_ = r.load(filepath.Join(s.CRLDir, entry.Name()))
		}
	}
	return r
}

func (r *revocations) load(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before := len(r.lists)
	add := func(der []byte) {
		if list, err := x509.ParseDERCRL(der); err == nil { //nolint:staticcheck // see revocationList
			r.lists = append(r.lists, list)
		}
	}
	blocks := pemBlocks(data)
	if len(blocks) == 0 {
		add(data)
	}
	for _, block := range blocks {
		if block.Type == "X509 CRL" {
			add(block.Bytes)
		}
	}
	if len(r.lists) == before {
		return errors.New("the file holds no revocation list")
	}
	return nil
}

// check demands, as libpq does, a current list from the issuer of every
// certificate in the chain.
func (r *revocations) check(chain []*x509.Certificate, now time.Time) error {
	for i, cert := range chain {
		issuer := chain[min(i+1, len(chain)-1)]
		var issuerName pkix.RDNSequence
		if _, err := asn1.Unmarshal(issuer.RawSubject, &issuerName); err != nil {
			return fmt.Errorf("reading the name of a certificate's issuer: %w", err)
		}
		found, current := false, false
		for _, list := range r.lists {
			body := &list.TBSCertList
			if body.Issuer.String() != issuerName.String() || issuer.CheckCRLSignature(list) != nil { //nolint:staticcheck // see revocationList
				continue
			}
			found = true
			if now.Before(body.ThisUpdate) || !body.NextUpdate.IsZero() && now.After(body.NextUpdate) {
				continue
			}
			current = true
			for _, revoked := range body.RevokedCertificates {
				if revoked.SerialNumber.Cmp(cert.SerialNumber) == 0 {
					return fmt.Errorf("certificate %q has been revoked", cert.Subject)
				}
			}
		}
		if !found {
			return fmt.Errorf("sslcrl and sslcrldir hold no revocation list from %q", issuer.Subject)
		}
		if !current {
			return fmt.Errorf("the revocation list from %q has expired or is not yet valid: fetch a new one", issuer.Subject)
		}
	}
	return nil
}
