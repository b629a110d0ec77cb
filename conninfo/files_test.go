package conninfo

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	cleanServices  = "[café]\nhost=db\nuser=zoë\noptions=-c a=b\nsearch_path=app\n[other]\nuser=bob\n"
	cleanPasswords = "db:*:*:zoë:pä🐘\n*:*:*:*:other\n"
)

func asUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func asLatin1(text string) string {
	var data []byte
	for _, r := range text {
		data = append(data, byte(r))
	}
	return string(data)
}

func TestFilesReadTheSameHoweverTheyAreSaved(t *testing.T) {
	lineEnds := func(end string) func(string) string { return strings.NewReplacer("\n", end).Replace }
	for name, save := range map[string]func(string) string{
		"clean":        lineEnds("\n"),
		"CRLF":         lineEnds("\r\n"),
		"CR":           lineEnds("\r"),
		"CRCRLF":       lineEnds("\r\r\n"),
		"blank lines":  lineEnds("\n\n \n"),
		"; comments":   lineEnds("\n; user=x\n"),
		"BOM":          func(s string) string { return byteOrderMark + s },
		"joined files": func(s string) string { return "# first\n" + byteOrderMark + s },
		"UTF-16LE":     func(s string) string { return asUTF16(binary.LittleEndian, byteOrderMark+lineEnds("\r\n")(s)) },
		"UTF-16BE":     func(s string) string { return asUTF16(binary.BigEndian, byteOrderMark+s) },
		"key = value":  strings.NewReplacer("host=", "host = ", "user=", "user\t=\t", "options=", "options =").Replace,
	} {
		t.Run(name, func(t *testing.T) {
			newHome(t)
			writeFile(t, thisSystem().userServiceFile(), save(cleanServices))
			writeFile(t, thisSystem().passwordFile(), save(cleanPasswords))
			assert.Subset(t, mustResolve(t, "service=café"),
				Options{"host": "db", "user": "zoë", "options": "-c a=b", "search_path": "app", "password": "pä🐘"})
		})
	}
}

func TestOtherEncodingsAreNamed(t *testing.T) {
	for cause, save := range map[string]func(string) string{
		"without a byte order mark": func(s string) string { return asUTF16(binary.LittleEndian, s) },
		"does not end as UTF-16":    func(s string) string { return asUTF16(binary.LittleEndian, byteOrderMark+s) + "\n" },
		"not UTF-8":                 asLatin1,
	} {
		newHome(t)
		writeFile(t, thisSystem().userServiceFile(), save(cleanServices))
		writeFile(t, thisSystem().passwordFile(), save("db:*:*:zoë:pw\n"))
		_, err := Resolve("service=café")
		assert.ErrorContains(t, err, cause)
		password, note := firstPassword(t, "host=db user=zoë")
		assert.Empty(t, password)
		assert.Contains(t, note, cause)
	}
}

func TestServiceFileErrorsGiveTheLineButNotItsText(t *testing.T) {
	newHome(t)
	for line, want := range map[string]string{
		"password tulip":    "expected keyword=value",
		"password: tulip=":  "no setting's name",
		"pasword=tulip":     `did you mean "password"`,
		"service=tulip":     "another service",
		"ldap://tulip/dc=x": "LDAP",
		"password=" + strings.Repeat("tulip", 203): "longer than 1022 bytes",
	} {
		writeFile(t, thisSystem().userServiceFile(), "[app]\n\n"+line+"\n")
		_, err := Resolve("service=app")
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, `.pg_service.conf", line 3: `)
		assert.NotContains(t, err.Error(), "tulip")
	}
}

func TestServiceComesFromOneFile(t *testing.T) {
	home := newHome(t)
	writeFile(t, thisSystem().userServiceFile(), "[both]\nuser=mine\n")
	writeFile(t, filepath.Join(home, "etc", "pg_service.conf"), "[both]\nport=1\n[shared]\nport=2\n")
	assert.Subset(t, mustResolve(t, "service=both"), Options{"user": "mine", "port": "5432"})
	assert.Equal(t, "2", mustResolve(t, "service=shared")["port"])

	t.Setenv("PGSERVICEFILE", filepath.Join(home, "absent"))
	_, err := Resolve("service=shared")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestPasswordNoteExplainsAFailedLogin(t *testing.T) {
	home := newHome(t)
	check := func(s, wantPassword, wantNote string) {
		t.Helper()
		password, note := firstPassword(t, s)
		assert.Equal(t, wantPassword, password)
		assert.Regexp(t, wantNote, note)
		assert.NotContains(t, note, "tulip")
	}
	check("host=a", "", "^$")
	writeFile(t, thisSystem().passwordFile(), "# note\na:*:*:*:tulip\nb:*:*:*:tulip \nc:*:*:*:tulip\xe4\n")
	check("host=a", "tulip", `line 2 of password file ".*pgpass"$`)
	check("host=b", "tulip ", "ends with a blank")
	check("host=c", "tulip\xe4", "not UTF-8")
	check("host=d", "", "no line .* matches")
	check("host=a password=given", "given", "^$")
	check(Options{"passfile": home}.Encode(), "", "ignored: it is not a plain file")
	require.NoError(t, os.Chmod(thisSystem().passwordFile(), 0o644))
	check("host=a", "", `pgpass" was ignored: its permissions \(0644\).*chmod 0600`)
}

func FuzzServiceFile(f *testing.F) {
	f.Add(cleanServices, "café")
	f.Add(asUTF16(binary.BigEndian, byteOrderMark+"; c\r[a] x\rport = 1"), "a")
	f.Fuzz(func(t *testing.T, data, name string) {
		text, err := decodeText([]byte(data))
		if err != nil {
			return
		}
		if section, _ := findService(text, name); section != nil {
			require.Contains(t, text, "["+name+"]")
			require.Equal(t, section, mustParse(t, section.Encode()))
		}
	})
}

func FuzzPasswordFile(f *testing.F) {
	f.Add(cleanPasswords, "db", "tulip")
	f.Add(`\*:a\`, "::1", `a:b\`)
	escape := strings.NewReplacer(`\`, `\\`, ":", `\:`, "*", `\*`, "#", `\#`).Replace
	f.Fuzz(func(t *testing.T, text, host, password string) {
		if strings.ContainsAny(host+password, "\r\n") {
			return
		}
		// Whatever comes before it, an entry is found unless an earlier one matches.
		got, line := findPassword(text+"\n"+escape(host)+":*:"+escape(password), host, "5432")
		require.Positive(t, line)
		if _, earlier := findPassword(text, host, "5432"); earlier == 0 {
			require.Equal(t, password, got)
		}
	})
}
