//go:build !(linux || darwin || freebsd)

package main

import "os"

func hasHoles(*os.File) bool { return false }
