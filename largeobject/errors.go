package largeobject

import (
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
