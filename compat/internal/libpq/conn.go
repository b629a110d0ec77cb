package libpq

/*
#cgo LDFLAGS: -lpq
#include <stdlib.h>
#include <libpq-fe.h>
*/
import "C"

import (
	"errors"
	"strings"
	"unsafe"
)

// Version is PQlibVersion: 180006 for 18.6.
func Version() int {
	return int(C.PQlibVersion())
}

// Conn is a PGconn. It must be closed, even if it failed to connect.
type Conn struct {
	pg *C.PGconn
}

// Connect is PQconnectdb. [Conn.Err] tells how it went.
func Connect(conninfo string) *Conn {
	text := C.CString(conninfo)
	defer C.free(unsafe.Pointer(text))
	return &Conn{pg: C.PQconnectdb(text)}
}

// Start is PQconnectStart: it resolves the settings and begins to dial.
func Start(conninfo string) *Conn {
	text := C.CString(conninfo)
	defer C.free(unsafe.Pointer(text))
	return &Conn{pg: C.PQconnectStart(text)}
}

// Close is PQfinish.
func (c *Conn) Close() {
	C.PQfinish(c.pg)
	c.pg = nil
}

// Err returns PQerrorMessage if the connection's status is bad, otherwise nil.
func (c *Conn) Err() error {
	if C.PQstatus(c.pg) != C.CONNECTION_BAD {
		return nil
	}
	return messageError(C.PQerrorMessage(c.pg))
}

// Host is PQhost: the host that is being tried, or was tried last.
func (c *Conn) Host() string {
	return C.GoString(C.PQhost(c.pg))
}

// Password is PQpass: the password for [Conn.Host].
func (c *Conn) Password() string {
	return C.GoString(C.PQpass(c.pg))
}

func messageError(message *C.char) error {
	return errors.New(strings.TrimSpace(C.GoString(message)))
}
