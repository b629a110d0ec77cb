package compat

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/compat/internal/libpq"
	"github.com/pqwire/pqwire/conninfo"
	"github.com/pqwire/pqwire/internal/connect/keyword"
)

// dice makes the choices of the connection-setting generators, from a fixed seed.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) maybe(s string) string { return d.pick(s, "") }

// text returns a few characters, most of them plain and some special to a parser.
func (d dice) text() string {
	var s string
	for range d.IntN(4) {
		if d.oneIn(5) {
			s += d.pick(" ", "\t", "\n", "\v", "\u00a0", "'", `\`, `"`, "=", "@", ":", "/", "?", "&", ",", "[", "]", "#", "+", ";",
				"%", "%4", "%41", "%2f", "%2C", "%20", "%00", "%zz", "%+1", "\xff", "\x85")
		} else {
			s += d.pick("a", "db", "5432", "1", "é", "true", "x.y")
		}
	}
	return s
}

func (d dice) key(keywords []libpq.Keyword) string {
	if d.oneIn(12) {
		return d.pick("requiressl", "ssl", "search_path", "app.id", "HOST", "sslmdoe", "ssl%6dode", "", "database", "servicefile", "oauth_ca_file")
	}
	return keywords[d.IntN(len(keywords))].Name
}

func (d dice) pairs(keywords []libpq.Keyword) string {
	s := d.maybe(" ")
	for range d.IntN(5) {
		quote := d.maybe("'")
		s += d.key(keywords) + d.pick("=", "=", " = ", "=\t", "\n=") + quote + d.text() + quote + d.pick(" ", " ", "\r\n", "\f", "")
	}
	return s
}

func (d dice) uri(keywords []libpq.Keyword) string {
	hosts := make([]string, 1+d.IntN(3))
	for i := range hosts {
		hosts[i] = d.pick(d.text(), d.text(), "[::1]", "["+d.text()+"]") + d.maybe(":"+d.text())
	}
	items := make([]string, d.IntN(4))
	for i := range items {
		items[i] = d.key(keywords) + d.pick("=", "=", " = ") + d.text()
	}
	return d.pick("postgres://", "postgresql://") + d.maybe(d.text()+d.maybe(":"+d.text())+"@") + strings.Join(hosts, ",") +
		d.maybe("/"+d.text()) + d.maybe("?"+strings.Join(items, "&")+d.maybe("&"))
}

// damage replaces a short stretch of s.
func (d dice) damage(s string) string {
	from := d.IntN(len(s) + 1)
	return s[:from] + d.text() + s[min(from+d.IntN(3), len(s)):]
}

var libpqUnknownKey = regexp.MustCompile(`(?s)^invalid (?:connection option|URI query parameter:) "(.*)"$`)

// compareParse holds Parse to PQconninfoParse and names the kind of outcome.
func compareParse(t *testing.T, s string) string {
	t.Helper()
	want, wantErr := libpq.ParseConninfo(s)
	got, err := conninfo.Parse(s)
	if wantErr == nil {
		require.NoError(t, err, "%q", s)
		require.Equal(t, want, map[string]string(got), "%q", s)
		return "accepted"
	}
	if err != nil {
		return "refused"
	}
	// The one permitted difference: the key that libpq refused is kept.
	match := libpqUnknownKey.FindStringSubmatch(wantErr.Error())
	require.NotNil(t, match, "%q is accepted, but libpq says: %v", s, wantErr)
	switch match[1] {
	case "database": // lib/pq's and pgx's word
		require.Contains(t, got, "dbname", "%q", s)
		require.NotContains(t, got, "database", "%q", s)
		return "synonym"
	case "servicefile", "oauth_ca_file":
		require.Contains(t, got, match[1], "%q", s)
		return "keyword of libpq 19"
	}
	require.False(t, keyword.IsLibpq(match[1]), "%q", s)
	maps.DeleteFunc(got, func(key, _ string) bool { return !strings.EqualFold(key, match[1]) })
	require.NotEmpty(t, got, "%q lost the key %q", s, match[1])
	return "run-time parameter"
}

func TestParseAgreesWithLibpq(t *testing.T) {
	require.GreaterOrEqual(t, libpq.Version(), 180000, "point CGO_CFLAGS and CGO_LDFLAGS at libpq 18")
	rounds := 50_000
	if testing.Short() {
		rounds = 10_000
	}
	keywords := libpq.Keywords()
	for name, generate := range map[string]func(dice, []libpq.Keyword) string{"pairs": dice.pairs, "URI": dice.uri} {
		t.Run(name, func(t *testing.T) {
			d := newDice(1)
			outcomes := map[string]int{}
			for range rounds {
				s := generate(d, keywords)
				if d.oneIn(4) {
					s = d.damage(s)
				}
				outcomes[compareParse(t, s)]++
			}
			t.Log(outcomes)
			assert.Greater(t, outcomes["accepted"], rounds/5, "the generator must reach both outcomes")
			assert.Greater(t, outcomes["refused"], rounds/10, "the generator must reach both outcomes")
		})
	}
}

func TestLibpqReadsEncodedOptions(t *testing.T) {
	d, keywords := newDice(2), libpq.Keywords()
	for range 2000 {
		o := conninfo.Options{}
		for range d.IntN(6) {
			o[keywords[d.IntN(len(keywords))].Name] = d.text() + d.text()
		}
		got, err := libpq.ParseConninfo(o.Encode())
		require.NoError(t, err, "%q", o.Encode())
		require.Equal(t, map[string]string(o), got)
	}
}

func TestKeywordsAgreeWithLibpq(t *testing.T) {
	keywords := libpq.Keywords()
	assert.Len(t, keywords, 50)
	for _, k := range keywords {
		assert.True(t, keyword.IsLibpq(k.Name), k.Name)
		if k.Hidden {
			assert.NotContains(t, fmt.Sprint(conninfo.Options{k.Name: "tulip"}), "tulip")
		}
	}
}

func FuzzParseAgainstLibpq(f *testing.F) {
	f.Add(`host=a password='b \' c' requiressl=1`)
	f.Add("postgres://u:p%40@[::1]:1,b/d?ssl=true&options=-c%20x")
	f.Fuzz(func(t *testing.T, s string) {
		s, _, _ = strings.Cut(s, "\x00") // where a C string ends
		compareParse(t, s)
	})
}
