package conninfo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"
)

// Password returns the password for one host of completed options: "password"
// if that is not empty, otherwise the first match in the password file, which
// is read on every call.
//
// As in libpq, a password file that cannot be used is no error, since the server
// may not ask for a password. Instead, note says what a user whose login fails
// needs to know: that the password came from the file, that no line matched, or
// that the file was ignored and why. It is empty if no file was involved.
func (o Options) Password(h Host) (password, note string) {
	if password := o["password"]; password != "" {
		return password, ""
	}
	path := o["passfile"]
	text, err := readPasswordFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", ""
	}
	if err != nil {
		return "", fmt.Sprintf("password file %q was ignored: %v", path, err)
	}

	host := cmp.Or(h.Name, h.Addr)
	if host == thisSystem().defaultHost() {
		host = "localhost"
	}
	password, line := findPassword(text, host, h.Port, o["dbname"], o["user"])
	switch {
	case line == 0 && !utf8.ValidString(text):
		note = fmt.Sprintf("no line of password file %q matches, and the file is not UTF-8; save it as UTF-8", path)
	case line == 0:
		note = fmt.Sprintf("no line of password file %q matches this host, port, database and user", path)
	default:
		note = fmt.Sprintf("the password came from line %d of password file %q", line, path)
		if !utf8.ValidString(password) {
			note += " and is not UTF-8; save the file as UTF-8"
		} else if strings.Trim(password, blanks) != password {
			note += " and starts or ends with a blank, which counts as part of it"
		}
	}
	return password, note
}

func readPasswordFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	// Checked before opening, because opening a named pipe can block for ever.
	if !info.Mode().IsRegular() {
		return "", errors.New("it is not a plain file")
	}
	if thisSystem().exposes(info.Mode()) {
		return "", fmt.Errorf("its permissions (%04o) give group or world access; run chmod 0600 on it", info.Mode().Perm())
	}
	return readText(path)
}

// findPassword returns the password of the first line whose leading fields match,
// and that line's number, which is 0 if none does.
func findPassword(text string, fields ...string) (password string, number int) {
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimRight(line, "\r\n")
		matches := !strings.HasPrefix(line, "#")
		for i := 0; matches && i < len(fields); i++ {
			line, matches = cutField(line, fields[i])
		}
		if !matches {
			continue
		}
		// A backslash at the end of the line is literal, and appending a second one
		// keeps it. On any other line, cutEscaped drops the appended backslash.
		password, _, _ = cutEscaped(line+`\`, ":")
		return password, number
	}
	return "", 0
}

// cutField returns what follows the first field of line, if that field is "*" or
// want. It follows want instead of splitting at colons, because libpq lets the
// colons of an IPv6 address go unescaped.
func cutField(line, want string) (rest string, ok bool) {
	if rest, ok := strings.CutPrefix(line, "*:"); ok {
		return rest, true
	}
	for i := range len(want) {
		line = strings.TrimPrefix(line, `\`)
		if line == "" || line[0] != want[i] {
			return "", false
		}
		line = line[1:]
	}
	return strings.CutPrefix(line, ":")
}
