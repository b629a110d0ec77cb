//go:build linux || darwin || freebsd

package largeobject

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// fileHoles returns a pump's skipHole for a file, and nil for any other reader.
func fileHoles(r io.Reader) func() (int64, error) {
	file, ok := r.(*os.File)
	if !ok {
		return nil
	}
	return func() (int64, error) {
		// A pipe, a device or a file system that cannot tell is simply read.
		info, err := file.Stat()
		if err != nil || !info.Mode().IsRegular() {
			return 0, nil
		}
		from, err := file.Seek(0, io.SeekCurrent)
		if err != nil || from >= info.Size() { // a file under /proc has no size, and would be rewound
			return 0, nil
		}
		to, err := file.Seek(from, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // the hole goes on to the end
			to, err = file.Seek(0, io.SeekEnd)
		}
		if err != nil {
			return 0, nil
		}
		return max(0, to-from), nil
	}
}
