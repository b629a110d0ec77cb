package conninfo

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/pqwire/pqwire/internal/connect/keyword"
	"github.com/pqwire/pqwire/internal/connect/redact"
)

// parseURI reads what follows the scheme:
//
//	[user[:password]@][host[:port][,...]][/dbname][?key=value[&...]]
//
// libpq's grammar is not RFC 3986's, so net/url cannot be used. Errors never
// quote the URI, since a malformed password can end up in any part of it.
func parseURI(s string) (Options, error) {
	var user, password string
	if credentials, rest := cutBefore(s, "@/"); strings.HasPrefix(rest, "@") {
		user, password, _ = strings.Cut(credentials, ":")
		s = rest[1:]
	}
	strayAt := strings.Contains(s, "@")

	hosts, ports, s, err := cutHosts(s)
	if err != nil {
		return nil, err
	}
	path, query, _ := strings.Cut(s, "?")

	o := Options{}
	for _, part := range []struct{ key, text string }{
		{"user", user},
		{"password", password},
		{"host", hosts},
		{"port", ports},
		{"dbname", strings.TrimPrefix(path, "/")},
	} {
		if part.text == "" {
			continue
		}
		if o[part.key], err = unescape(part.text); err != nil {
			return nil, fmt.Errorf("the URI's %s %w", part.key, err)
		}
	}
	if err := o.storeQuery(query, strayAt || redact.Detected(o)); err != nil {
		return nil, err
	}
	return o, nil
}

// cutHosts reads the list of host:port entries that s starts with, and returns
// it as two comma-separated lists.
func cutHosts(s string) (hosts, ports, rest string, err error) {
	var hostList, portList []string
	for {
		var host, port string
		if inside, bracketed := strings.CutPrefix(s, "["); bracketed {
			var closed bool
			switch host, s, closed = strings.Cut(inside, "]"); {
			case !closed:
				return "", "", "", errors.New(`the "[" of an IPv6 address in the URI has no "]"`)
			case host == "":
				return "", "", "", errors.New(`the URI has no address between "[" and "]"`)
			case s != "" && !strings.ContainsAny(s[:1], ":/?,"):
				return "", "", "", errors.New(`the "]" of an IPv6 address in the URI must be followed by ":", "/", "?" or ","`)
			}
		} else {
			host, s = cutBefore(s, ":/?,")
		}
		if strings.HasPrefix(s, ":") {
			port, s = cutBefore(s[1:], "/?,")
		}
		hostList, portList = append(hostList, host), append(portList, port)
		if !strings.HasPrefix(s, ",") {
			return strings.Join(hostList, ","), strings.Join(portList, ","), s, nil
		}
		s = s[1:]
	}
}

// storeQuery records the key=value items of a URI. For hide, see checkKey.
func (o Options) storeQuery(query string, hide bool) error {
	var last string // as in parsePairs: a raw "&" may have split a password
	for query != "" {
		var item string
		item, query, _ = strings.Cut(query, "&")
		rawKey, rawValue, ok := strings.Cut(item, "=")
		if !ok {
			return fmt.Errorf(`a URI parameter%s has no "="; write "&" inside a value as %%26, and "?" as %%3F`, after(last))
		}
		key, err := unescape(rawKey)
		if err != nil {
			return fmt.Errorf("the name of a URI parameter%s %w", after(last), err)
		}
		name := "a URI parameter" + after(last)
		if keyword.IsLibpq(key) {
			last, name = key, "the URI parameter "+key
		}
		if strings.Contains(rawValue, "=") {
			return fmt.Errorf(`%s has a second "="; separate parameters with "&", and write "=" inside a value as %%3D`, name)
		}
		value, err := unescape(rawValue)
		if err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
		if key == "ssl" && value == "true" { // JDBC's spelling, which libpq accepts
			key, value = "sslmode", "require"
		}
		if err := o.store(key, value, hide || keyword.Libpq[last].Secret); err != nil {
			return err
		}
	}
	return nil
}

// cutBefore splits s in front of the first of the given bytes, or at its end.
func cutBefore(s, chars string) (before, rest string) {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

// unescape decodes one part of a URI. The caller puts the part's name in front
// of an error's text.
func unescape(s string) (string, error) {
	s = strings.Trim(s, " ")
	if strings.Contains(s, " ") {
		return "", errors.New("holds a space; write it as %20")
	}
	text := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] != '%' {
			text = append(text, s[i])
			continue
		}
		decoded, err := hex.DecodeString(s[i+1 : min(i+3, len(s))])
		if err != nil || len(decoded) != 1 {
			return "", errors.New(`holds a "%" without two hex digits after it; write a percent sign as %25`)
		}
		if decoded[0] == 0 {
			return "", errors.New("holds %00, and no setting can have a zero byte")
		}
		text = append(text, decoded[0])
		i += 2
	}
	return string(text), nil
}
