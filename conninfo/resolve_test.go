package conninfo

import (
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/connect/keyword"
)

type filesRow struct {
	Name, Conninfo string
	Env            map[string]string
	Pgpass         string
	PgpassMode     string            `json:"pgpass_mode"`
	ServiceFile    string            `json:"service_file"`
	OtherFiles     map[string]string `json:"other_files"`
	Want           map[string]string
	PerHost        []string `json:"want_password_per_host"`
	Error          bool
}

var libpqDefaults = map[string]string{
	"channel_binding": "prefer", "port": "5432", "options": "", "sslmode": "prefer", "sslnegotiation": "postgres",
	"sslcompression": "0", "sslcertmode": "allow", "sslsni": "1", "ssl_min_protocol_version": "TLSv1.2",
	"gssencmode": "prefer", "krbsrvname": "postgres", "gssdelegation": "0", "target_session_attrs": "any",
	"load_balance_hosts": "disable",
}

// Resolve differs from libpq in none of the recorded rows.
func TestResolveGivesLibpqsRecordedAnswers(t *testing.T) {
	for _, row := range readRows[filesRow](t, "files.jsonl") {
		t.Run(row.Name, func(t *testing.T) {
			expand := strings.NewReplacer("{{HOME}}", newHome(t), "{{DEFAULT_SOCKET_DIR}}", thisSystem().defaultHost()).Replace
			for name, value := range row.Env {
				t.Setenv(name, expand(value))
			}
			if row.Pgpass != "" {
				mode, err := strconv.ParseUint(row.PgpassMode, 8, 32)
				require.NoError(t, err)
				writeFile(t, expand("{{HOME}}/.pgpass"), row.Pgpass)
				require.NoError(t, os.Chmod(expand("{{HOME}}/.pgpass"), os.FileMode(mode)))
			}
			if row.ServiceFile != "" {
				writeFile(t, expand("{{HOME}}/.pg_service.conf"), row.ServiceFile)
			}
			for name, text := range row.OtherFiles {
				writeFile(t, expand("{{HOME}}/"+name), text)
			}

			got, err := Resolve(expand(row.Conninfo))
			if row.Error {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			want := maps.Clone(libpqDefaults)
			want["passfile"] = expand("{{HOME}}/.pgpass")
			for key, value := range row.Want {
				want[key] = expand(value)
			}
			got.setDefault("password", "") // PQpass does not tell empty from unset
			assert.Equal(t, want, map[string]string(got))

			o, err := mustParse(t, expand(row.Conninfo)).Complete(nil)
			require.NoError(t, err)
			hosts, err := o.Hosts()
			require.NoError(t, err)
			for i, want := range row.PerHost {
				password, _ := o.Password(hosts[i])
				assert.Equal(t, want, password)
			}
		})
	}
}

func TestUserAndDatabaseDefaultToTheSystemUser(t *testing.T) {
	newHome(t)
	u, err := user.Current()
	require.NoError(t, err)
	o := mustResolve(t, "")
	assert.Equal(t, u.Username, o["user"])
	assert.Equal(t, u.Username, o["dbname"])
	assert.NotContains(t, o, "client_encoding")
}

func TestEnvironmentSetsRunTimeParameters(t *testing.T) {
	newHome(t)
	t.Setenv("PGTZ", "Asia/Tokyo")
	t.Setenv("PGDATESTYLE", "German")
	t.Setenv("PGGEQO", "Default")
	o := mustResolve(t, "DateStyle=ISO")
	maps.DeleteFunc(o, func(key, _ string) bool { return keyword.IsLibpq(key) })
	assert.Equal(t, Options{"timezone": "Asia/Tokyo", "DateStyle": "ISO"}, o)
}

func TestCallersDefaultsRankBelowTheEnvironment(t *testing.T) {
	newHome(t)
	writeFile(t, thisSystem().userServiceFile(), "[app]\nuser=alice\n")
	t.Setenv("PGHOST", "env")
	given := Options{"port": "1"}
	o, err := given.Complete(Options{"host": "default", "port": "2", "sslmode": "require", "service": "app", "user": "bob"})
	require.NoError(t, err)
	assert.Subset(t, o, Options{"host": "env", "port": "1", "sslmode": "require", "user": "alice"})
	assert.Equal(t, Options{"port": "1"}, given)

	again, err := o.Complete(nil)
	require.NoError(t, err)
	assert.Equal(t, o, again)

	o, err = Options{"sslrootcert": "system"}.Complete(Options{"sslmode": "require"})
	require.NoError(t, err)
	assert.Equal(t, "verify-full", o["sslmode"])
}

func TestOptionsBuiltInCodeAreChecked(t *testing.T) {
	newHome(t)
	_, err := Options{"sslMode": "require"}.Complete(nil)
	assert.ErrorContains(t, err, `did you mean "sslmode"`)
	_, err = Options{"user": "a\x00options\x00-cx=y"}.Complete(nil)
	assert.ErrorContains(t, err, "user holds a zero byte")
}

func TestResolveRefusesBadValues(t *testing.T) {
	newHome(t)
	for s, want := range map[string]string{
		"sslmode=banana":                     `sslmode "banana" is not valid; use one of disable, allow,`,
		"target_session_attrs=master":        `target_session_attrs "master"`,
		"sslrootcert=system sslmode=require": "too weak for sslrootcert=system",
		"sslnegotiation=direct":              "too weak for sslnegotiation=direct",
		"ssl_max_protocol_version=TLSv1.1":   "(TLSv1.2) is above",
		"ssl_min_protocol_version=1.3":       "use one of TLSv1,",
		"max_protocol_version=3.1":           "use one of 3.0, 3.2, latest",
		"require_auth=md5,!none":             "mixes",
		"require_auth=md5,md5":               "more than once",
		"require_auth=scram":                 "any of password,",
		"scram_client_key=AAAA":              "32 bytes in base64",
		"connect_timeout=5s":                 "whole number of seconds",
		"port=99999":                         "between 1 and 65535",
		"host=a,b port=0,x":                  "not a number",
		"host=a,b port=1,2,3":                "port has 3 entries and host has 2",
		"host=a hostaddr=::1,::2":            "host has 1 entries and hostaddr has 2",
		"service=app":                        `service "app" not found in`,

		"min_protocol_version=latest max_protocol_version=3.0": "is above",
	} {
		_, err := Resolve(s)
		assert.ErrorContains(t, err, want, s)
	}
}

func TestHostsPairsTheLists(t *testing.T) {
	local := thisSystem().defaultHost()
	for s, want := range map[string][]Host{
		"":                         {{Name: local, Port: "5432"}},
		"host=a,b port=1":          {{Name: "a", Port: "1"}, {Name: "b", Port: "1"}},
		"postgres://a:1,":          {{Name: "a", Port: "1"}, {Name: local, Port: "5432"}},
		"hostaddr=::1,::2 port=,2": {{Addr: "::1", Port: "5432"}, {Addr: "::2", Port: "2"}},
		"host=a, hostaddr=,::2":    {{Name: "a", Port: "5432"}, {Addr: "::2", Port: "5432"}},
	} {
		got, err := mustParse(t, s).Hosts()
		require.NoError(t, err)
		assert.Equal(t, want, got, s)
	}
}

func TestWindowsKeepsItsFilesInAppData(t *testing.T) {
	t.Setenv("APPDATA", "Roaming")
	windows := system{windows: true}
	assert.Equal(t, filepath.Join("Roaming", "postgresql", "pgpass.conf"), windows.passwordFile())
	assert.Equal(t, filepath.Join("Roaming", "postgresql", ".pg_service.conf"), windows.userServiceFile())
	assert.Equal(t, "localhost", windows.defaultHost())
	assert.False(t, windows.exposes(0o666))
}

func TestHomeFallsBackToTheUserDatabase(t *testing.T) {
	t.Setenv("HOME", "")
	u, err := user.Current()
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(u.HomeDir, ".pgpass"), system{}.passwordFile())
}

func TestServiceFileKeywordComesBeforeTheEnvironment(t *testing.T) {
	home := newHome(t)
	file := func(name, text string) string {
		writeFile(t, filepath.Join(home, name), text)
		return filepath.Join(home, name)
	}
	t.Setenv("PGSERVICEFILE", file("env", "[app]\ndbname=from_env\n"))
	with := func(path string) string { return Options{"service": "app", "servicefile": path}.Encode() }
	assert.Equal(t, "from_env", mustResolve(t, "service=app")["dbname"])
	assert.Equal(t, "from_keyword", mustResolve(t, with(file("own", "[app]\ndbname=from_keyword\n")))["dbname"])

	_, err := Resolve(with(filepath.Join(home, "absent")))
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = Resolve(with(file("nested", "[app]\nservicefile=own\n")))
	assert.ErrorContains(t, err, "may not name another service file")
}

func TestDatabaseMeansDbnameInEverySource(t *testing.T) {
	writeFile(t, filepath.Join(newHome(t), ".pg_service.conf"), "[app]\ndatabase=shop\n")
	t.Setenv("PGDATABASE", "other")
	for _, s := range []string{"database=shop", "dbname=other database=shop", "postgres://h/other?database=shop", "service=app"} {
		o := mustResolve(t, s)
		assert.Equal(t, "shop", o["dbname"], s)
		assert.NotContains(t, o, "database", s)
	}
	o, err := Options{"database": "shop"}.Complete(nil)
	require.NoError(t, err)
	assert.Equal(t, "shop", o["dbname"])
}
