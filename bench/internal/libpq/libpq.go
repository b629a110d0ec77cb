// Package libpq is a thin wrapper of the C library, for untimed preparation and
// for work that makes few calls. A call from Go to C has a price, so a workload
// that makes many writes its loop in C, and passes it [Conn.PGconn].
package libpq

/*
#cgo LDFLAGS: -lpq
#include <stdlib.h>
#include <libpq-fe.h>
*/
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"
)

// Conn is a PGconn.
type Conn struct{ pg *C.PGconn }

// Version returns the version of the library that is loaded.
func Version() string {
	v := int(C.PQlibVersion())
	return fmt.Sprintf("%d.%d", v/10000, v%10000)
}

// Connect calls PQconnectdb.
func Connect(dsn string) (*Conn, error) {
	s := C.CString(dsn)
	defer C.free(unsafe.Pointer(s))
	c := &Conn{C.PQconnectdb(s)}
	if C.PQstatus(c.pg) != C.CONNECTION_OK {
		defer c.Close()
		return nil, c.Err()
	}
	return c, nil
}

// Close calls PQfinish.
func (c *Conn) Close() { C.PQfinish(c.pg) }

// PGconn returns the handle. C types do not cross Go packages, so the caller
// converts it: (*C.PGconn)(c.PGconn()).
func (c *Conn) PGconn() unsafe.Pointer { return unsafe.Pointer(c.pg) }

// Err explains a C loop's failure. It is never nil: if the library has no
// complaint, then the loop itself refused a result.
func (c *Conn) Err() error {
	if message := strings.TrimSpace(C.GoString(C.PQerrorMessage(c.pg))); message != "" {
		return errors.New(message)
	}
	return errors.New("wrong result")
}

// Exec calls PQexec, and returns the first value of the result, if any. It also
// starts a COPY.
func (c *Conn) Exec(sql string) (string, error) {
	s := C.CString(sql)
	defer C.free(unsafe.Pointer(s))
	return c.finish(C.PQexec(c.pg, s))
}

// Prepare calls PQprepare, and lets the server infer the parameters' types.
func (c *Conn) Prepare(name, sql string) error {
	n, s := C.CString(name), C.CString(sql)
	defer C.free(unsafe.Pointer(n))
	defer C.free(unsafe.Pointer(s))
	_, err := c.finish(C.PQprepare(c.pg, n, s, 0, nil))
	return err
}

// ExecPrepared calls PQexecPrepared with text arguments, and returns the first
// value of the result, if any.
func (c *Conn) ExecPrepared(name string, args ...string) (string, error) {
	n := C.CString(name)
	defer C.free(unsafe.Pointer(n))
	values := make([]*C.char, len(args))
	for i, arg := range args {
		values[i] = C.CString(arg)
		defer C.free(unsafe.Pointer(values[i]))
	}
	return c.finish(C.PQexecPrepared(c.pg, n, C.int(len(args)), unsafe.SliceData(values), nil, nil, 0))
}

func (c *Conn) finish(result *C.PGresult) (string, error) {
	defer C.PQclear(result)
	switch C.PQresultStatus(result) {
	case C.PGRES_COMMAND_OK, C.PGRES_TUPLES_OK, C.PGRES_COPY_IN, C.PGRES_COPY_OUT:
	default:
		return "", c.Err()
	}
	if C.PQntuples(result) == 0 || C.PQnfields(result) == 0 {
		return "", nil
	}
	return C.GoString(C.PQgetvalue(result, 0, 0)), nil
}
