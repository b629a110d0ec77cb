//go:build unix

package cluster

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// serverAccount returns the user that servers run as: nil for the current one.
func serverAccount() (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	// Not "postgres": that user may own a real database on this machine.
	for _, name := range []string{"nobody", "daemon"} {
		u, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(u.Uid)
		gid, gidErr := strconv.Atoi(u.Gid)
		if uidErr == nil && gidErr == nil {
			return &account{uid, gid}, nil
		}
	}
	return nil, errors.New(`PostgreSQL refuses to run as root and there is no user "nobody": run as an ordinary user`)
}

// processAttributes puts a process in a group, or in a new one if group is 0.
// That also keeps the terminal's Ctrl-C away from it.
func processAttributes(group int, as *account) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if as != nil {
		attr.Credential = &syscall.Credential{Uid: uint32(as.uid), Gid: uint32(as.gid)}
	}
	return attr
}
