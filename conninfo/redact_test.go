package conninfo

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/connect/keyword"
	"github.com/pqwire/pqwire/internal/connect/redact"
)

// printed returns o in every form that fmt and slog give it.
func printed(o Options) string {
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%10v"} {
		fmt.Fprintf(&out, verb+verb+verb+"\n", o, &o, struct{ Settings Options }{o})
	}
	for _, handler := range []slog.Handler{slog.NewTextHandler(&out, nil), slog.NewJSONHandler(&out, nil)} {
		var record slog.Record // has no time, whose digits could pass for a password's
		record.Add("options", o)
		_ = handler.Handle(context.Background(), record)
	}
	return out.String()
}

func TestPrintedOptionsMaskSecrets(t *testing.T) {
	for _, key := range []string{"password", "sslpassword", "scram_client_key", "scram_server_key", "oauth_client_secret", "Password"} {
		for line := range strings.Lines(printed(Options{"host": "db.example.com", key: "tulip"})) {
			assert.NotContains(t, line, "tulip")
			assert.Contains(t, line, key)
			assert.Contains(t, line, "db.example.com")
		}
	}
	assert.Equal(t, `conninfo.Options{"password":"xxxxx"}`, fmt.Sprintf("%#v", Options{"password": "tulip"}))
}

// shown returns all that a user could be shown about s: the error, the printed
// options, and redacted messages that echo each setting, as a server's might.
func shown(s string) string {
	_, err := Resolve(s)
	text := fmt.Sprintln(err)
	o, _ := Parse(s)
	for key, value := range o {
		if !keyword.Libpq[key].Secret {
			text += redact.Redact(o, fmt.Sprintf("%s: %q, %s is wrong\n", key, value, value))
		}
	}
	return text + printed(o)
}

func TestNoPieceOfAURIPasswordIsShown(t *testing.T) {
	newHome(t)
	t.Setenv("PGPASSFILE", "absent") // a temporary directory's name has digits
	random := rand.New(rand.NewPCG(1, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	rounds := 1000
	if testing.Short() {
		rounds = 500
	}
	for range rounds {
		password := pick("zq", "", "40771", "Zq")
		for range 1 + random.IntN(4) {
			password += pick("@", "@", "/", "/", ":", "?", "=", "&", ",", "#", "%", " ", "[", "]", "'", `\`, ".") + pick("zq", "zqzq", "40771", "")
		}
		s := pick("postgres://alice:", "postgres://alice@corp:", "Postgres://alice:") + password + "@db" + pick("", ":5432/shop", "/shop?sslmode=require")
		text := strings.ToLower(shown(s))
		require.NotContains(t, text, "zq", s)
		require.NotContains(t, text, "40771", s)
	}
}

func TestNoPieceOfAMisplacedPasswordIsShown(t *testing.T) {
	newHome(t)
	for _, s := range []string{
		"password=one tulip",
		"password=one tulip!=x",
		"password=one tulip='x",
		"password='one' tulip'",
		"sslpassword=one tulip",
		"sslmode= password=tulip",
		"user= password=tulip",
		"service= password=tulip",
		"host=db;password=tulip",
		"dbname=postgres://alice:tulip@db/shop",
		"postgres://alice:tulip",
		"postgres://alice:tulip/shop",
		"postgres://db?password=one@tulip",
		"postgres://db:5432?password=one@tulip",
		"postgres://db/?password=one&tulip",
		"postgres://db/?password=one&tulip=%",
		"postgres://db/shop&password=tulip",
		"postgres://db/?sslmode=require;password=tulip",
		"jdbc:postgresql://alice:tulip@db/shop?a=b",
		"scram_client_key=tulip",
	} {
		assert.NotContains(t, shown(s), "tulip", s)
	}
	for _, s := range []string{"password=one hots=x", "postgres://db/?password=one&hots=x", "postgres://alice:1/?hots=x@db"} {
		assert.NotContains(t, shown(s), "hots", s)
		assert.Contains(t, shown(s), `did you mean "host"`)
	}
}

func TestOrdinaryOptionsAreNotGarbled(t *testing.T) {
	for _, s := range []string{
		"postgres://alice%40corp:p%40ss%3F@db:1,other/shop?application_name=app@web1",
		"host=@abstract,/run/pg oauth_issuer=https://id.example.com:8443/x",
	} {
		o := mustParse(t, s)
		assert.False(t, redact.Detected(o), s)
		assert.Equal(t, "db: shop", redact.Redact(o, "db: shop"))
	}
}

func TestRedactLeavesOtherWordsWhole(t *testing.T) {
	o := mustParse(t, "postgres://alice:p@ss:word@db")
	assert.Equal(t, "lookup xxxxx: no such address", redact.Redact(o, "lookup ss: no such address"))
}
