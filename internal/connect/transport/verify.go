package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A describedError has a message of its own. It wraps the error that the standard
// library would give for the same fault, so that callers can test for that.
type describedError struct {
	message string
	cause   error
}

func (e *describedError) Error() string { return e.message }
func (e *describedError) Unwrap() error { return e.cause }

// verifier checks a server's certificate by libpq's rules.
type verifier struct {
	roots         *x509.CertPool // nil for the system's
	intermediates []*x509.Certificate
	revocations   *revocations // nil if none are configured
	host          string       // empty to leave the name unchecked
	now           func() time.Time
}

// addVerifier makes config check the server's certificate as the settings ask.
// It returns the intermediate certificates that it found in sslrootcert.
func (s *Settings) addVerifier(config *tls.Config, host string) ([]*x509.Certificate, error) {
	v := &verifier{roots: config.RootCAs, now: config.Time}
	if v.now == nil {
		v.now = time.Now
	}
	if s.mode() == ModeVerifyFull || !config.InsecureSkipVerify {
		if host == "" {
			return nil, errors.New("there is no name to check the certificate against: set host as well as hostaddr")
		}
		v.host = host
	}
	if v.roots != nil && s.RootCert != "" {
		warn("sslrootcert", s.RootCert, "TLSConfig has RootCAs of its own")
	}
	if v.roots == nil && s.RootCert != systemRoots {
		path := cmp.Or(s.RootCert, defaultFile("root.crt"))
		_, err := os.Stat(path)
		switch {
		case err == nil:
			if err := v.loadRoots(path); err != nil {
				return nil, err
			}
		case !config.InsecureSkipVerify && s.RootCert == "":
			// The caller's tls.Config means the system's roots.
		case s.verifies() || !config.InsecureSkipVerify:
			return nil, fmt.Errorf("no root certificate: set sslrootcert to the CA's file or to \"system\": %w", err)
		default:
			if s.RootCert != "" {
				warn("sslrootcert", s.RootCert, "the file was not found, so the server's certificate is not checked")
			}
			if list := cmp.Or(s.CRL, s.CRLDir); list != "" {
				warn("sslcrl or sslcrldir", list, "without a root certificate the server's certificate is not checked")
			}
			return nil, nil
		}
	}
	v.revocations = s.loadRevocations()
	// A chain that ended at an intermediate would hide that one's own revocation.
	if s.TrustIntermediates && v.revocations == nil {
		for _, cert := range v.intermediates {
			v.roots.AddCert(cert)
		}
	}
	config.RootCAs = v.roots
	next := config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := v.verify(state); err != nil {
			return &describedError{err.Error(), &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}}
		}
		if next != nil {
			return next(state)
		}
		return nil
	}
	return v.intermediates, nil
}

// loadRoots reads a root certificate file. As in OpenSSL, only a self-issued
// certificate ends a chain; the others in the file help to build one.
func (v *verifier) loadRoots(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("reading sslrootcert: %w", err)
	}
	certs, err := ParseCertificates(data)
	if err != nil {
		return fmt.Errorf("root certificate file %q: %w", path, err)
	}
	v.roots = x509.NewCertPool()
	for _, cert := range certs {
		if selfIssued(cert) {
			v.roots.AddCert(cert)
		} else {
			v.intermediates = append(v.intermediates, cert)
		}
	}
	return nil
}

func (v *verifier) verify(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 {
		return errors.New("the server sent no certificate")
	}
	leaf, now := state.PeerCertificates[0], v.now()
	chains := state.VerifiedChains // set if crypto/tls has checked chain and name itself
	if len(chains) == 0 {
		options := x509.VerifyOptions{Roots: v.roots, Intermediates: x509.NewCertPool(), CurrentTime: now}
		for _, cert := range slices.Concat(state.PeerCertificates[1:], v.intermediates) {
			options.Intermediates.AddCert(cert)
		}
		var err error
		if chains, err = leaf.Verify(options); err != nil {
			return fmt.Errorf("the server's certificate failed the check against sslrootcert: %w", err)
		}
		if v.host != "" {
			if err := checkName(leaf, v.host); err != nil {
				return &describedError{err.Error(), x509.HostnameError{Certificate: leaf, Host: v.host}}
			}
		}
	}
	if v.revocations == nil {
		return nil
	}
	var err error
	for _, chain := range chains {
		if err = v.revocations.check(chain, now); err == nil {
			break
		}
	}
	return err
}

var oidCommonName = asn1.ObjectIdentifier{2, 5, 4, 3}

// checkName applies libpq's rules, which differ from RFC 6125's: the Common
// Name counts unless there is an alternative name of the host's own kind, and
// an IP address also matches a DNS name with the same text.
func checkName(cert *x509.Certificate, host string) error {
	ip, err := netip.ParseAddr(host)
	hostIsIP := err == nil
	names := slices.Clone(cert.DNSNames)
	if hostIsIP && len(cert.IPAddresses) == 0 || !hostIsIP && len(cert.DNSNames) == 0 {
		for _, attribute := range cert.Subject.Names {
			if name, ok := attribute.Value.(string); ok && attribute.Type.Equal(oidCommonName) {
				names = append(names, name)
				break
			}
		}
	}
	if slices.ContainsFunc(names, func(name string) bool { return matchName(name, host) }) {
		return nil
	}
	for _, raw := range cert.IPAddresses {
		addr, _ := netip.AddrFromSlice(raw)
		if hostIsIP && addr == ip {
			return nil
		}
		names = append(names, addr.String())
	}
	if len(names) == 0 {
		return fmt.Errorf("certificate names no host, so it cannot be for %q", host)
	}
	for i, name := range names {
		names[i] = strconv.Quote(name)
	}
	return fmt.Errorf("certificate is for %s, not %q", strings.Join(slices.Compact(names), ", "), host)
}

func matchName(pattern, host string) bool {
	pattern, host = lowerASCII(pattern), lowerASCII(host)
	if pattern == host {
		return true
	}
	domain, wild := strings.CutPrefix(pattern, "*.")
	label, rest, _ := strings.Cut(host, ".")
	return wild && domain != "" && label != "" && rest == domain
}

// lowerASCII leaves other letters alone: Unicode folding would let the Kelvin
// sign pass for a "k".
func lowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}
