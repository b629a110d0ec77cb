package compat

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/compat/internal/libpq"
	"github.com/pqwire/pqwire/conninfo"
)

var anySCRAMKey = base64.StdEncoding.EncodeToString(make([]byte, 32))

// settingValues has values, good and bad, for the keywords that libpq checks.
var settingValues = map[string][]string{
	"user":                     {"alice", "bob", "a:b", "*", ""},
	"dbname":                   {"shop", "alice", `c\d`, "é", ""},
	"password":                 {"given", ""},
	"port":                     {"5544", "5545", "05544", "+5544", "5544,5545", ",", "5544,x", "0,5544", "65536", "x", ""},
	"sslmode":                  {"disable", "allow", "prefer", "require", "verify-ca", "verify-full", "Require", ""},
	"sslrootcert":              {"system", "root.crt"},
	"sslnegotiation":           {"postgres", "postgres", "direct", ""},
	"sslcertmode":              {"disable", "allow", "require", "prefer"},
	"channel_binding":          {"disable", "prefer", "require", "allow"},
	"gssencmode":               {"disable", "prefer", "prefer", "allow"},
	"target_session_attrs":     {"any", "read-write", "read-only", "primary", "standby", "prefer-standby", "master"},
	"load_balance_hosts":       {"disable", "disable", "on"}, // random would make libpq's answer vary
	"ssl_min_protocol_version": {"TLSv1", "tlsv1.1", "TLSv1.2", "TLSv1.3", "1.2", ""},
	"ssl_max_protocol_version": {"TLSv1", "TLSv1.1", "TLSV1.2", "TLSv1.3", "SSLv3", ""},
	"min_protocol_version":     {"3.0", "3.2", "latest", "3.1", ""},
	"max_protocol_version":     {"3.0", "3.2", "latest", "3", ""},
	"require_auth":             {"none", "md5,password", "!gss,!sspi", "oauth,scram-sha-256", "!none", "md5,!none", "md5,md5", "md5,", "!", ""},
	"scram_client_key":         {anySCRAMKey, anySCRAMKey, "AAAA", anySCRAMKey[:43], ""},
	"scram_server_key":         {anySCRAMKey, anySCRAMKey, "?"},
	"connect_timeout":          {"5", "-1", " 7 "},
	"keepalives":               {"0", "1"},
	"keepalives_idle":          {"30"},
	"keepalives_interval":      {"5"},
	"keepalives_count":         {"3"},
	"tcp_user_timeout":         {"1000"},
}

// scene generates strings, files and environments in a directory of its own.
//
// libpq dials as soon as it has resolved its settings. So the string, which
// outranks every other source, always names either socket directories inside
// home or the address and port of the scene's own listener.
type scene struct {
	dice
	t        *testing.T
	home     string
	port     string
	keywords []libpq.Keyword
	log      strings.Builder // the current round, for a failure's message
}

func (s *scene) setting() (libpq.Keyword, string) {
	for {
		k := s.keywords[s.IntN(len(s.keywords))]
		if values, ok := settingValues[k.Name]; ok {
			return k, s.pick(values...)
		}
		if !slices.Contains([]string{"host", "hostaddr", "service", "passfile"}, k.Name) {
			return k, s.pick("one", "two words", "'q' # c", "a=b", "")
		}
	}
}

func (s *scene) setenv(name, value string) {
	fmt.Fprintf(&s.log, "%s=%q\n", name, value)
	require.NoError(s.t, os.Setenv(name, value))
}

// write replaces a file with up to most generated lines, or removes it.
func (s *scene) write(name string, most int, line func() string) {
	path := filepath.Join(s.home, name)
	require.NoError(s.t, os.RemoveAll(path))
	if s.oneIn(8) {
		return
	}
	lines := make([]string, s.IntN(most+1))
	for i := range lines {
		lines[i] = line()
	}
	end := s.pick("\n", "\r\n")
	text := strings.Join(lines, end) + s.maybe(end)
	fmt.Fprintf(&s.log, "%s: %q\n", name, text)
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
}

func (s *scene) serviceLine() string {
	switch {
	case s.oneIn(3):
		return s.pick("[app]", "[app]", " [app] # main", "[apple]", "[APP]", "[ app ]", "[other]", "[app")
	case s.oneIn(6):
		return s.pick("", " \t", "# note", "  #user=x")
	case s.oneIn(40):
		return s.pick("service=other", "stray", "=x", "sslmdoe=require", "requiressl=1", "#"+strings.Repeat("x", 1100))
	default:
		k, value := s.setting()
		return s.maybe("\t") + k.Name + s.pick("=", "=", "=", "= ") + value + s.maybe(" ")
	}
}

func (s *scene) passwordLine() string {
	field := func(choices ...string) string {
		if s.oneIn(30) {
			return s.damage(s.pick(choices...))
		}
		return s.pick("*", "*", s.pick(choices...))
	}
	return strings.Join([]string{
		field(s.home+"/a", s.home+"/b", "localhost", "127.0.0.1", "db.example.com", "::1", `\:\:1`, "#*", " *"),
		field("5432", "5544", "5545", s.port),
		field("shop", "alice", `c\\d`, `c\d`, "é"),
		field("alice", "bob", `a\:b`, "a:b", `\*`),
		s.text() + s.pick("", "pw", `\`, `\\`, `\:x`, ":x", " "),
	}, ":")
}

// next sets the scene afresh and returns the connection string.
func (s *scene) next() string {
	s.log.Reset()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PG") {
			require.NoError(s.t, os.Unsetenv(name))
		}
	}
	s.setenv("PGSYSCONFDIR", s.home)
	for _, name := range []string{".pg_service.conf", "pg_service.conf", "services"} {
		s.write(name, 10, s.serviceLine)
	}
	for _, name := range []string{".pgpass", "passwords"} {
		s.write(name, 4, s.passwordLine)
	}
	for _, rare := range [][2]string{
		{"PGSERVICE", s.pick("app", "other")},
		{"PGSERVICEFILE", filepath.Join(s.home, "services")},
		{"PGPASSFILE", s.maybe(filepath.Join(s.home, "passwords"))},
		{"PGREQUIRESSL", s.pick("1", "0")},
		{"PGHOST", s.home + "/b"},
	} {
		if s.oneIn(6) {
			s.setenv(rare[0], rare[1])
		}
	}
	for range s.IntN(4) {
		if k, value := s.setting(); k.Env != "" {
			s.setenv(k.Env, value)
		}
	}

	o := conninfo.Options{}
	for range s.IntN(4) {
		k, value := s.setting()
		o[k.Name] = value
	}
	for _, key := range []string{"user", "dbname"} {
		if s.oneIn(2) {
			o[key] = s.pick(settingValues[key]...)
		}
	}
	if s.oneIn(3) {
		o["service"] = "app"
	}
	o["host"] = s.pick(s.home+"/a", s.home+"/a,"+s.home+"/b")
	if s.oneIn(4) {
		o["host"] = s.pick("", "db.example.com", "::1", "localhost", "db.example.com,::1")
		o["hostaddr"], o["port"] = s.pick("127.0.0.1", "127.0.0.1", "127.0.0.1,127.0.0.1"), s.port
	}
	fmt.Fprintf(&s.log, "string: %s\n", o.Encode())
	return o.Encode()
}

// compare holds one round to libpq's answer and names the kind of outcome.
func (s *scene) compare(dsn string) string {
	c := libpq.Start(dsn)
	defer c.Close()
	got, err := conninfo.Parse(dsn)
	require.NoError(s.t, err)
	got, err = got.Complete(nil)
	round := s.log.String()

	// Nothing listens in the socket directories, so that is how a dial ends there.
	if refusal := c.Err(); refusal != nil && !strings.Contains(refusal.Error(), "connection to server on socket") {
		require.Error(s.t, err, "libpq says: %v\n%s", refusal, round)
		return "refused"
	}
	require.NoError(s.t, err, round)
	want := c.Conninfo()
	if want["password"] != "" && want["passfile"] == "" {
		// libpq works out the default only when it needs the file.
		want["passfile"] = filepath.Join(s.home, ".pgpass")
	}
	require.Equal(s.t, want, map[string]string(got), round)

	hosts, err := got.Hosts()
	require.NoError(s.t, err)
	i := slices.IndexFunc(hosts, func(h conninfo.Host) bool { return h.Name == c.Host() || h.Name == "" })
	require.GreaterOrEqual(s.t, i, 0, "libpq is at host %q\n%s", c.Host(), round)
	password, _ := got.Password(hosts[i])
	require.Equal(s.t, c.Password(), password, round)
	switch {
	case got["service"] != "":
		return "service"
	case password != got["password"]:
		return "password file"
	default:
		return "plain"
	}
}

func TestResolutionAgreesWithLibpq(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			_ = c.Close()
		}
	}()
	defer func() { _ = listener.Close(); <-done }()

	// Shorter than t.TempDir, since a socket's path has about 100 bytes.
	home, err := os.MkdirTemp("", "home")
	require.NoError(t, err)
	saved := os.Environ()
	t.Setenv("HOME", home)
	t.Setenv("LC_ALL", "C")
	t.Cleanup(func() {
		os.Clearenv()
		for _, entry := range saved {
			name, value, _ := strings.Cut(entry, "=")
			assert.NoError(t, os.Setenv(name, value))
		}
		assert.NoError(t, os.RemoveAll(home))
	})

	rounds := 4000
	if testing.Short() {
		rounds = 1000
	}
	s := &scene{dice: newDice(3), t: t, home: home, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), keywords: libpq.Keywords()}
	outcomes := map[string]int{}
	for range rounds {
		outcomes[s.compare(s.next())]++
	}
	t.Log(outcomes)
	for _, kind := range []string{"refused", "service", "password file", "plain"} {
		assert.Greater(t, outcomes[kind], rounds/20, "the generator must reach %q", kind)
	}
}
