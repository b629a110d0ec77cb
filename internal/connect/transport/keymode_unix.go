//go:build unix

package transport

import (
	"io/fs"
	"syscall"
)

// tooOpen reports whether others can read a key. Root's keys may be readable by
// a group, which is how they are shared system-wide and mounted in containers.
func tooOpen(info fs.FileInfo) bool {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid == 0 {
		return info.Mode().Perm()&0o037 != 0
	}
	return info.Mode().Perm()&0o077 != 0
}
