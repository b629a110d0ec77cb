// Package compat tests pqwire against other people's code: libpq itself and the
// Go libraries that applications put on top of a driver. It is a module of its
// own, so that cgo and those libraries stay out of the driver's go.mod.
package compat
