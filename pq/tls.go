package pq

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/pqwire/pqwire/conninfo"
	"github.com/pqwire/pqwire/internal/connect/account"
	"github.com/pqwire/pqwire/internal/connect/transport"
)

const (
	customModePrefix = "pqgo-"
	systemRoots      = "system"
)

var tlsConfigs sync.Map // of *tls.Config, by key

// RegisterTLSConfig makes sslmode=pqgo-KEY use config, from the next connection
// on. A nil config removes the key. The error is always nil.
func RegisterTLSConfig(key string, config *tls.Config) error {
	key = strings.TrimPrefix(key, customModePrefix)
	if config == nil {
		tlsConfigs.Delete(key)
	} else {
		tlsConfigs.Store(key, config)
	}
	return nil
}

func registeredTLS(mode SSLMode) (*tls.Config, bool) {
	key, custom := strings.CutPrefix(string(mode), customModePrefix)
	stored, _ := tlsConfigs.Load(key)
	config, found := stored.(*tls.Config)
	return config, custom && found
}

func (mode SSLMode) isCustom() bool { return strings.HasPrefix(string(mode), customModePrefix) }

func nativeTLSVersion(version string) string {
	if version == string(SSLProtocolVersionTLS10) {
		return "TLSv1"
	}
	return version
}

// addTLS sets the TLS keywords, and removes those whose values tlsConfig handles.
func (cfg Config) addTLS(o conninfo.Options) {
	if cfg.SSLMode.isCustom() || cfg.SSLMode == "" && cfg.SSLRootCert != systemRoots {
		o["sslmode"] = string(SSLModeRequire)
	}
	if o["sslsni"] = "1"; !cfg.SSLSNI && !cfg.SSLMode.isCustom() {
		o["sslsni"] = "0"
	}
	o["ssl_min_protocol_version"] = nativeTLSVersion(string(cfg.SSLMinProtocolVersion))
	o["ssl_max_protocol_version"] = nativeTLSVersion(string(cfg.SSLMaxProtocolVersion))
	if cfg.SSLInline {
		delete(o, "sslcert")
		delete(o, "sslkey")
		if cfg.SSLRootCert != systemRoots {
			delete(o, "sslrootcert")
		}
	}
}

// tlsConfig returns what libpq's keywords cannot express, or nil.
func (cfg Config) tlsConfig() (*tls.Config, error) {
	if cfg.SSLMode.isCustom() {
		config, ok := registeredTLS(cfg.SSLMode)
		if !ok {
			return nil, fmt.Errorf("pq: sslmode=%s: no such key was given to RegisterTLSConfig", cfg.SSLMode)
		}
		return config, nil
	}
	if cfg.SSLMode == SSLModeDisable {
		return nil, nil
	}
	// The transport still makes the checks that sslmode asks for.
	config := &tls.Config{InsecureSkipVerify: true}
	var authorities []*x509.Certificate
	switch {
	case cfg.SSLInline && cfg.SSLRootCert != "" && cfg.SSLRootCert != systemRoots:
		var err error
		if authorities, err = transport.ParseCertificates([]byte(cfg.SSLRootCert)); err != nil {
			return nil, errors.New("pq: sslinline: sslrootcert holds no PEM certificate")
		}
		config.RootCAs = x509.NewCertPool()
		for _, cert := range authorities {
			config.RootCAs.AddCert(cert)
		}
	case cfg.SSLRootCert == "" && (cfg.SSLMode == SSLModeVerifyCA || cfg.SSLMode == SSLModeVerifyFull):
		// libpq would fail without the file, where lib/pq trusts the system.
		if _, err := os.Stat(account.File(".postgresql/root.crt", "root.crt")); errors.Is(err, os.ErrNotExist) {
			if config.RootCAs, err = x509.SystemCertPool(); err != nil {
				return nil, fmt.Errorf("pq: sslmode=%s: set sslrootcert, as the system's roots cannot be read: %w", cfg.SSLMode, err)
			}
		}
	}
	if cfg.SSLInline && cmp.Or(cfg.SSLCert, cfg.SSLKey) != "" {
		cert, err := tls.X509KeyPair(transport.CleanPEM([]byte(cfg.SSLCert)), transport.CleanPEM([]byte(cfg.SSLKey)))
		if err != nil {
			return nil, fmt.Errorf("pq: sslinline: sslcert and sslkey are not a certificate and its key in PEM: %w", err)
		}
		transport.CompleteChain(&cert, authorities)
		config.Certificates = []tls.Certificate{cert}
	}
	if config.RootCAs == nil && config.Certificates == nil {
		return nil, nil
	}
	return config, nil
}
