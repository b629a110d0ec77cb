package conninfo

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/pqwire/pqwire/internal/connect/keyword"
)

// maxServiceLine is the longest line that libpq reads, newline included.
const maxServiceLine = 1022

// addService fills in o from the first service file that defines its service.
func (o Options) addService(defaults Options) error {
	if name, ok := os.LookupEnv("PGSERVICE"); ok {
		o.setDefault("service", name)
	}
	if name, ok := defaults["service"]; ok {
		o.setDefault("service", name)
	}
	name, ok := o["service"]
	// libpq looks for a section with an empty name, where lib/pq uses no service.
	if _, pq := defaults[keyword.PQDialect]; !ok || pq && name == "" {
		return nil
	}
	userFile, required := o["servicefile"]
	if !required {
		userFile, required = os.LookupEnv("PGSERVICEFILE")
	}
	if !required {
		userFile, required = defaults["servicefile"]
	}
	if !required {
		userFile = thisSystem().userServiceFile()
	}
	var searched []string
	for i, path := range []string{userFile, thisSystem().sharedServiceFile()} {
		if optional := i > 0 || !required; optional && !exists(path) {
			if path != "" {
				searched = append(searched, fmt.Sprintf("%q (no such file)", path))
			}
			continue
		}
		text, err := readText(path)
		if err != nil {
			return fmt.Errorf("service file %q: %w", path, err)
		}
		section, err := findService(text, name)
		if err != nil {
			return fmt.Errorf("service file %q, %w", path, err)
		}
		if section != nil {
			for key, value := range section {
				o.setDefault(key, value)
			}
			return nil
		}
		if utf8.ValidString(text) {
			searched = append(searched, fmt.Sprintf("%q", path))
		} else {
			searched = append(searched, fmt.Sprintf("%q (which is not UTF-8; save it as UTF-8)", path))
		}
	}
	if len(searched) == 0 {
		return fmt.Errorf("service %s not found: there is no home directory; set PGSERVICEFILE", o.show("service"))
	}
	return fmt.Errorf("service %s not found in %s", o.show("service"), strings.Join(searched, " or "))
}

// findService returns the first section called name, or nil if there is none.
// As in libpq, the syntax of other sections is not checked.
func findService(text, name string) (Options, error) {
	var section Options
	number := 0
	for line := range strings.Lines(text) {
		number++
		if len(line) > maxServiceLine {
			return nil, fmt.Errorf("line %d: longer than %d bytes", number, maxServiceLine)
		}
		line = strings.Trim(line, blanks)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[' && section != nil:
			return section, nil
		case strings.HasPrefix(line, "["+name+"]"):
			section = Options{}
		case section != nil:
			if err := section.storeServiceLine(line); err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
	return section, nil
}

func (o Options) storeServiceLine(line string) error {
	if strings.HasPrefix(line, "ldap://") {
		return errors.New("LDAP lookup is not supported; write the settings in the file")
	}
	key, value, ok := strings.Cut(line, "=")
	if !ok {
		return errors.New("expected keyword=value, a [service] heading or a # comment")
	}
	// libpq accepts "key= value" and keeps the space, so only "key = value",
	// which it refuses, may be trimmed.
	if trimmed := strings.TrimRight(key, blanks); trimmed != key {
		key, value = trimmed, strings.TrimLeft(value, blanks)
	}
	switch key = canonical(key); key {
	case "service":
		return errors.New("a service may not name another service")
	case "servicefile":
		return errors.New("a service may not name another service file")
	}
	if err := checkKey(key, false); err != nil {
		return err
	}
	o.setDefault(key, value)
	return nil
}
