package transport

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"strings"
)

// CleanPEM returns data without byte order marks, which encoding/pem does not
// skip. Joining files that each start with one leaves marks in the middle.
func CleanPEM(data []byte) []byte {
	return bytes.ReplaceAll(data, []byte("\ufeff"), []byte("\n"))
}

func pemBlocks(data []byte) []*pem.Block {
	data = CleanPEM(data)
	var blocks []*pem.Block
	for {
		block, rest := pem.Decode(data)
		if block == nil {
			return blocks
		}
		blocks, data = append(blocks, block), rest
	}
}

// ParseCertificates returns the certificates of a PEM bundle. It fails only if
// none is usable, as one entry that Go cannot parse must not spoil the others.
func ParseCertificates(data []byte) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	problem := errors.New("it holds no PEM certificate")
	for _, block := range pemBlocks(data) {
		if !strings.HasSuffix(block.Type, "CERTIFICATE") {
			continue
		}
		// A "TRUSTED CERTIFICATE" has OpenSSL's own data behind the certificate.
		var der asn1.RawValue
		if _, err := asn1.Unmarshal(block.Bytes, &der); err != nil {
			problem = err
			continue
		}
		cert, err := x509.ParseCertificate(der.FullBytes)
		if err != nil {
			problem = err
			continue
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, problem
	}
	return certs, nil
}

func selfIssued(cert *x509.Certificate) bool { return bytes.Equal(cert.RawSubject, cert.RawIssuer) }
