package pqerror_test

import (
	"fmt"

	"github.com/pqwire/pqwire/pq/pqerror"
)

func ExampleCode() {
	code := pqerror.Code("23505") // as in the Code field of a *pq.Error
	fmt.Println(code == pqerror.UniqueViolation, code.Name())
	fmt.Println(code.Class(), code.Class().Name())
	// Output:
	// true unique_violation
	// 23 integrity_constraint_violation
}
