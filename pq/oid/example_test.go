package oid_test

import (
	"fmt"

	"github.com/pqwire/pqwire/pq/oid"
)

func Example() {
	fmt.Println(oid.T_int4, oid.TypeName[oid.T_int4])
	fmt.Println(oid.T__int4, oid.TypeName[oid.T__int4])
	// Output:
	// 23 INT4
	// 1007 _INT4
}
