package conformance

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseNamesTheMistake(t *testing.T) {
	for step, want := range map[string]string{
		`> Qeury "x"`:                         `own.check:2: unknown message "Qeury"`,
		`> Query SELECT 1`:                    "at most 1 values",
		`> Query`:                             "at least 1 values",
		`> Query "x`:                          "no closing quote",
		`> Bind *`:                            "pattern where a value is needed",
		`> Sync | Flush`:                      "are for replies",
		`> Sync;`:                             "a message is missing",
		`< DataRow 0xf`:                       "odd length",
		`< DataRow ~"("`:                      "missing closing )",
		`< DataRow ${typo}`:                   "${typo} is not set",
		`< ErrorResponse hnit=x`:              `no field "hnit"`,
		`needs luck`:                          `unknown need "luck"`,
		`expect x`:                            `unknown step "expect"`,
		`sql "a"; "b"`:                        "take several messages",
		`sql "SELECT 1"`:                      "could never fail",
		"required a r":                        "a second check",
		"required Bad_ID r":                   "want an id",
		"manual javascript:x y":               "manual PAGE TITLE",
		"define sql":                          "one new name",
		"define m\nm\nrequired b r\nm":        "nested too deeply",
		"define m\nsql %2\nrequired b r\nm x": "lacks its argument %2",
	} {
		_, err := Parse("own.check", "required a r\n"+step)
		assert.ErrorContains(t, err, want, step)
	}
	_, err := Parse("own.check", "> Sync")
	assert.ErrorContains(t, err, "outside a check")
	_, err = Parse("own.check", "# nothing")
	assert.ErrorContains(t, err, "no checks")
}

func TestFilesSavedOnWindows(t *testing.T) {
	const text = "required a The rule.\n  row \"SELECT 1\" 1\n"
	assert.Equal(t, parsed(t, text), parsed(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")))

	const file = "\ufeff{\r\n\"version\": 1}\r\n"
	_, err := ReadBaseline(strings.NewReader(file))
	require.NoError(t, err)
	_, err = ReadReport(strings.NewReader(file))
	require.NoError(t, err)
}

func FuzzParse(f *testing.F) {
	f.Add("define m\n> Bind %1 formats=1\nrequired a r\n14+: b: m 0x00\n< any* DataRow ?x | Closed; 2* NoData")
	f.Fuzz(func(t *testing.T, text string) {
		checks, err := Parse("fuzz", text)
		require.NotEqual(t, err == nil, len(checks) == 0)
	})
}

// Whatever a server sends is refused or shown harmlessly, and never panics.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		"D\x00\x00\x00\x0a\x00\x01\xff\xff\xff\xfe", "V\x00\x00\x00\x08\xff\xff\xff\xff", "C\x00\x00\x00\x04",
		"E\x00\x00\x00\x0aM\x1b[H\x00\x00", "v\x00\x00\x00\x0c\x00\x03\x00\x00\x7f\xff\xff\xff", "R\x00\x00\x00\x09\x00\x00\x00\x0a\x00",
		"T\x00\x00\x00\x06\x00\x01", "K\x00\x00\x00\x08\x00\x00\x00\x01", "G\x00\x00\x00\x07\x00\xff\xff",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		typ, body, err := readFrame(strings.NewReader(stream))
		var m message
		if err == nil {
			m, err = decode(typ, body)
		}
		shown := m.String()
		if err != nil {
			shown = err.Error()
		} else {
			require.Contains(t, replyShapes, m.name)
		}
		require.False(t, strings.ContainsFunc(shown, unicode.IsControl), "%q", shown)
	})
}
