//go:build !(linux || darwin || freebsd)

package largeobject

import "io"

// fileHoles returns nil, as a file's holes are read like other zeros here.
func fileHoles(io.Reader) func() (int64, error) { return nil }
