//go:build !unix

package transport

import "io/fs"

// tooOpen makes no check where mode bits do not describe access, as in libpq.
func tooOpen(fs.FileInfo) bool { return false }
