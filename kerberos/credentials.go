package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

// Credentials says where to find a Kerberos identity. The files are read at each
// login, so a renewed ticket is picked up. The zero value uses the environment.
type Credentials struct {
	// Config is the path of krb5.conf. The default is the first file in
	// KRB5_CONFIG that exists, or /etc/krb5.conf.
	Config string
	// Cache is the path of a ticket cache. The default is KRB5CCNAME, or
	// /tmp/krb5cc_ and the user's id. Only caches of type FILE can be read.
	Cache string
	// Keytab is the path of a keytab to use in place of a cache. The default,
	// where no cache exists, is KRB5_CLIENT_KTNAME.
	Keytab string
	// Principal, as name or name@REALM, picks an entry of the keytab. The
	// default is the first.
	Principal string
}

func (c Credentials) client() (*client.Client, error) {
	settings, err := c.loadConfig()
	if err != nil {
		return nil, err
	}
	if c.Keytab != "" {
		return c.fromKeytab(c.Keytab, settings)
	}
	path, err := filePath(cmp.Or(c.Cache, os.Getenv("KRB5CCNAME"), "/tmp/krb5cc_"+strconv.Itoa(os.Getuid())))
	if err != nil {
		return nil, err
	}
	cache, err := credentials.LoadCCache(path)
	if name := os.Getenv("KRB5_CLIENT_KTNAME"); errors.Is(err, os.ErrNotExist) && c.Cache == "" && name != "" {
		return c.fromKeytab(name, settings)
	}
	if err != nil {
		return nil, fmt.Errorf("no Kerberos ticket (run kinit): %w", err)
	}
	kerberos, err := client.NewFromCCache(cache, settings, client.DisablePAFXFAST(true))
	if err != nil {
		return nil, fmt.Errorf("no usable Kerberos ticket in %q (run kinit): %w", path, err)
	}
	return kerberos, nil
}

func (c Credentials) fromKeytab(name string, settings *config.Config) (*client.Client, error) {
	path, err := filePath(name)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the keytab: %w", err)
	}
	table := keytab.New()
	// The parser's error is dropped, because it quotes the file with its secret keys.
	if table.Unmarshal(data) != nil || len(table.Entries) == 0 {
		return nil, fmt.Errorf("%q is not a keytab, or is empty", path)
	}
	user, realm, _ := strings.Cut(c.Principal, "@")
	if user == "" {
		first := table.Entries[0].Principal
		user, realm = strings.Join(first.Components, "/"), first.Realm
	}
	return client.NewWithKeytab(user, cmp.Or(realm, settings.LibDefaults.DefaultRealm), table, settings, client.DisablePAFXFAST(true)), nil
}

// filePath strips the type from a name such as FILE:/tmp/krb5cc_0.
func filePath(name string) (string, error) {
	kind, path, typed := strings.Cut(name, ":")
	switch {
	case !typed || filepath.IsAbs(name):
		return name, nil
	case kind != "FILE":
		return "", fmt.Errorf("credentials of type %s cannot be read: run kinit with KRB5CCNAME=FILE:/some/path", kind)
	}
	return path, nil
}

// fallback matches a value that MIT Kerberos takes and gokrb5 refuses.
var fallback = regexp.MustCompile(`(dns_canonicalize_hostname\s*=\s*)fallback`)

func (c Credentials) loadConfig() (*config.Config, error) {
	paths := []string{c.Config}
	if c.Config == "" {
		paths = filepath.SplitList(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	}
	var text []byte
	var err error
	for _, path := range paths {
		if text, err = os.ReadFile(path); err == nil {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Kerberos configuration (set KRB5_CONFIG): %w", err)
	}
	settings, err := config.NewFromString(fallback.ReplaceAllString(string(text), "${1}true"))
	if err != nil && !errors.As(err, new(config.UnsupportedDirective)) {
		return nil, fmt.Errorf("reading the Kerberos configuration: %w", err)
	}
	return settings, nil
}
