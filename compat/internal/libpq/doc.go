// Package libpq is a thin cgo binding to libpq 18, the reference that pqwire is
// compared with. CGO_CFLAGS and CGO_LDFLAGS say where its headers and library
// are; the Makefile sets them from pg_config.
package libpq
