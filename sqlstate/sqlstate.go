package sqlstate

import "errors"

// Of returns the code of the server's error inside err, or "" if there is none.
func Of(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

// Class returns the first two characters of code, which name its group.
func Class(code string) string { return code[:min(len(code), 2)] }

// Name returns the name that PL/pgSQL has for code, such as "unique_violation",
// or "" for an unknown code.
func Name(code string) string { return names[code] }
