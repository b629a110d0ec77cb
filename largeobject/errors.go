package largeobject

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/types"
)

// An objectError also matches one of the errors of package fs.
type objectError struct {
	error
	kind error
}

func (e objectError) Unwrap() error        { return e.error }
func (e objectError) Is(target error) bool { return target == e.kind }

// A poolError is a failure to get a connection. It matches none of the errors that tell
// of an object, as it otherwise would if a socket or a certificate is missing.
type poolError struct{ error }

func (e poolError) As(target any) bool { return errors.As(e.error, target) }

func (e poolError) Is(target error) bool {
	return target != fs.ErrNotExist && target != fs.ErrPermission && errors.Is(e.error, target)
}

var errorKinds = map[string]error{"42704": fs.ErrNotExist, "42501": fs.ErrPermission, "23505": fs.ErrExist}

// classify gives the server's error its kind. The call must have named objects by
// OID and nothing else, as a missing role or descriptor has the same code.
func classify(err error) error {
	if e := session.ServerError(err); e != nil && errorKinds[e.Code] != nil {
		return objectError{err, errorKinds[e.Code]}
	}
	return err
}

func errMissing(oid types.OID) error {
	return objectError{fmt.Errorf("large object %d does not exist", oid), fs.ErrNotExist}
}

func errForbidden(oid types.OID) error {
	return objectError{fmt.Errorf("permission denied for large object %d: it takes the SELECT privilege", oid), fs.ErrPermission}
}
