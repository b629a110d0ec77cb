// Package valuer calls an application's [driver.Valuer] ahead of encoding.
//
// An argument may be encoded twice, before and after its parameter's type is
// known. A Valuer that drains a reader would give nothing the second time.
package valuer

import (
	"database/sql/driver"
	"reflect"

	"github.com/pqwire/pqwire/types"
)

// MaxDepth bounds a chain of Valuers. The encoder refuses what is left of it.
const MaxDepth = 32

var (
	valuerType   = reflect.TypeFor[driver.Valuer]()
	typesPackage = reflect.TypeFor[types.Numeric]().PkgPath()
)

// Resolve returns what an application's Valuer stands for, and any other argument
// as it is. That includes the Valuers of database/sql and of package types, which
// the encoder reads more exactly than their Value methods do.
func Resolve(arg any) (any, error) {
	for range MaxDepth {
		valuer, ok := arg.(driver.Valuer)
		if !ok {
			break
		}
		t := reflect.TypeOf(arg)
		if t.Kind() == reflect.Pointer && t.Elem().Implements(valuerType) {
			if t = t.Elem(); reflect.ValueOf(arg).IsNil() {
				return nil, nil
			}
		}
		if from := t.PkgPath(); from == "database/sql" || from == typesPackage {
			break
		}
		var err error
		if arg, err = valuer.Value(); err != nil {
			return nil, err
		}
	}
	return arg, nil
}
