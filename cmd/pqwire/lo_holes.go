//go:build linux || darwin || freebsd

package main

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// hasHoles reports whether the file system knows of a hole in the rest of the file.
func hasHoles(file *os.File) bool {
	size := regularSize(file)
	if size < 64<<10 { // too short for a hole that an import would keep
		return false
	}
	from, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return false
	}
	hole, err := file.Seek(from, unix.SEEK_HOLE)
	if err != nil {
		return false
	}
	_, _ = file.Seek(from, io.SeekStart) // cannot fail where the last two did not
	return hole < size
}
