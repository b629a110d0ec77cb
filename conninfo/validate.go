package conninfo

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var enumerations = []struct {
	key    string
	values []string
}{
	{"channel_binding", []string{"disable", "prefer", "require"}},
	{"sslmode", []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}},
	{"sslnegotiation", []string{"postgres", "direct"}},
	{"sslcertmode", []string{"disable", "allow", "require"}},
	{"gssencmode", []string{"disable", "prefer", "require"}},
	{"target_session_attrs", []string{"any", "read-write", "read-only", "primary", "standby", "prefer-standby"}},
	{"load_balance_hosts", []string{"disable", "random"}},
}

var (
	tlsVersions      = []string{"TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"}
	protocolVersions = []string{"3.0", "3.2", "latest"}
	authMethods      = []string{"password", "md5", "gss", "sspi", "scram-sha-256", "oauth", "none"}
)

// validate refuses the completed options that libpq refuses before it dials.
func (o Options) validate() error {
	for _, e := range enumerations {
		if !slices.Contains(e.values, o[e.key]) {
			return o.badValue(e.key, e.values)
		}
	}
	if value, ok := o["connect_timeout"]; ok {
		if _, ok := parseInt(value); !ok {
			return fmt.Errorf("connect_timeout %s is not a whole number of seconds", o.show("connect_timeout"))
		}
	}
	return cmp.Or(
		o.validateHosts(),
		o.validateTLS(),
		o.validateProtocolVersions(),
		o.validateRequireAuth(),
		o.validateSCRAMKey("scram_client_key"),
		o.validateSCRAMKey("scram_server_key"),
	)
}

func (o Options) badValue(key string, values []string) error {
	return fmt.Errorf("%s %s is not valid; use one of %s", key, o.show(key), strings.Join(values, ", "))
}

// validateHosts fails if libpq would not get as far as dialling any host. It
// passes over a port that is out of range, but stops at one that is no number.
func (o Options) validateHosts() error {
	hosts, err := o.Hosts()
	for _, h := range hosts {
		if _, err = h.PortNumber(); !errors.Is(err, errPortRange) {
			break
		}
	}
	return err
}

func (o Options) validateTLS() error {
	mode := o["sslmode"]
	if o["sslrootcert"] == "system" && mode != "verify-full" {
		return fmt.Errorf("sslmode=%s is too weak for sslrootcert=system, under which anyone can get a trusted certificate; use verify-full", mode)
	}
	if o["sslnegotiation"] == "direct" && mode != "require" && !strings.HasPrefix(mode, "verify-") {
		return fmt.Errorf("sslmode=%s is too weak for sslnegotiation=direct; use require, verify-ca or verify-full", mode)
	}
	bounds := [2]int{0, len(tlsVersions) - 1}
	for i, key := range []string{"ssl_min_protocol_version", "ssl_max_protocol_version"} {
		if o[key] == "" {
			continue
		}
		bounds[i] = slices.IndexFunc(tlsVersions, func(v string) bool { return equalFoldASCII(v, o[key]) })
		if bounds[i] < 0 {
			return o.badValue(key, tlsVersions)
		}
	}
	if bounds[0] > bounds[1] {
		return fmt.Errorf("ssl_min_protocol_version (%s) is above ssl_max_protocol_version (%s)", tlsVersions[bounds[0]], tlsVersions[bounds[1]])
	}
	return nil
}

func (o Options) validateProtocolVersions() error {
	for _, key := range []string{"min_protocol_version", "max_protocol_version"} {
		if value, ok := o[key]; ok && !slices.Contains(protocolVersions, value) {
			return o.badValue(key, protocolVersions)
		}
	}
	if lowest := o["min_protocol_version"]; o["max_protocol_version"] == "3.0" && lowest != "" && lowest != "3.0" {
		return fmt.Errorf("min_protocol_version (%s) is above max_protocol_version (3.0)", lowest)
	}
	return nil
}

func (o Options) validateRequireAuth() error {
	list := o["require_auth"]
	if list == "" {
		return nil
	}
	var seen []string
	for entry := range strings.SplitSeq(list, ",") {
		method, negated := strings.CutPrefix(entry, "!")
		switch {
		case !slices.Contains(authMethods, method):
			return fmt.Errorf("require_auth %s is not valid; list, with commas and no spaces, any of %s", o.show("require_auth"), strings.Join(authMethods, ", "))
		case negated != strings.HasPrefix(list, "!"):
			return errors.New(`require_auth mixes methods with and without "!"; list either those to allow or those to refuse`)
		case slices.Contains(seen, method):
			return fmt.Errorf("require_auth lists %s more than once", method)
		}
		seen = append(seen, method)
	}
	return nil
}

func (o Options) validateSCRAMKey(key string) error {
	text, ok := o[key]
	if !ok {
		return nil
	}
	// Go's decoder skips line ends, and libpq's does not.
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(decoded) != sha256.Size || strings.ContainsAny(text, "\r\n") {
		return fmt.Errorf("%s must be %d bytes in base64", key, sha256.Size)
	}
	return nil
}
