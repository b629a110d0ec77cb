// Package account finds the operating system's user and that user's files.
package account

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"strings"
)

// ErrUnknown means that there is no name to log in with by default.
var ErrUnknown = errors.New("no user is set and the operating system's is unknown; set user or PGUSER")

// Lookup returns the user that peer authentication will see. Tests replace it.
var Lookup = func() (*user.User, error) {
	if euid := os.Geteuid(); euid != os.Getuid() {
		return user.LookupId(strconv.Itoa(euid))
	}
	return user.Current()
}

// Name returns the default for the user keyword, or [ErrUnknown].
func Name() (string, error) {
	u, err := Lookup()
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	if runtime.GOOS == "windows" { // Go reports DOMAIN\name, libpq only the name
		return u.Username[strings.LastIndexByte(u.Username, '\\')+1:], nil
	}
	return u.Username, nil
}
