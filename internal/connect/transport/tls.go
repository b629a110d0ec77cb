package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/pqwire/pqwire/internal/connect/account"
	"github.com/pqwire/pqwire/internal/connect/redact"
	"github.com/pqwire/pqwire/internal/interruptible"
)

// loadTLSConfig calls tlsConfig, but returns when ctx ends. Neither a read from a
// pipe or a hung mount nor the decryption of a key can be interrupted, so they
// are left to finish by themselves.
func (s *Settings) loadTLSConfig(ctx context.Context, host string) (*tls.Config, error) {
	return interruptible.Call(ctx, func() (*tls.Config, error) { return s.tlsConfig(host) }, nil)
}

// tlsConfig reads the certificate files, anew for every connection so that
// rotated ones are picked up, and returns the configuration for host.
func (s *Settings) tlsConfig(host string) (*tls.Config, error) {
	// crypto/tls cannot check a chain without a name, nor match a Common Name,
	// so the verifier below does its work.
	config := &tls.Config{InsecureSkipVerify: true}
	if s.TLS != nil {
		config = s.TLS.Clone()
	}
	host = cmp.Or(config.ServerName, host)
	config.ServerName = host // crypto/tls sends no SNI for an IP address
	if s.DisableSNI {
		config.ServerName = ""
	}
	config.MinVersion = max(config.MinVersion, s.MinVersion)
	if s.MaxVersion != 0 && (config.MaxVersion == 0 || s.MaxVersion < config.MaxVersion) {
		config.MaxVersion = s.MaxVersion
	}
	if !slices.Contains(config.NextProtos, alpn) {
		config.NextProtos = append(slices.Clip(config.NextProtos), alpn)
	}
	if s.KeyLogFile != "" && config.KeyLogWriter == nil {
		config.KeyLogWriter = keyLog(s.KeyLogFile)
	}
	intermediates, err := s.addVerifier(config, host)
	if err != nil {
		return nil, err
	}
	if err := s.addClientCert(config, intermediates); err != nil {
		return nil, err
	}
	return config, nil
}

// keyLog appends to the named file, and holds no descriptor between writes.
type keyLog string

func (path keyLog) Write(line []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.Write(line)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		// As in libpq, a debugging aid does not fail the connection.
		warn("sslkeylogfile", string(path), "the file cannot be written")
	}
	return len(line), nil
}

// defaultFile returns the path of one of libpq's per-user TLS files, or "" if
// the user has no home.
func defaultFile(name string) string { return account.File(".postgresql/"+name, name) }

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

var warned sync.Map

// warn reports a setting that libpq would pass over in silence. The connection
// goes ahead as it would with psql, but not unnoticed. A pool would repeat the
// warning with every connection, so each is logged once.
func warn(keyword, value, reason string) {
	if _, again := warned.LoadOrStore([3]string{keyword, value, reason}, true); again {
		return
	}
	// In "sslcert= password=x" the second pair is the value of the first.
	options := map[string]string{"sslcert": value}
	slog.Warn(fmt.Sprintf("pqwire: %s has no effect: %s", keyword, redact.Redact(options, reason)), "value", redact.Redact(options, value))
}
