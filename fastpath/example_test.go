package fastpath_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/types"
)

func ExampleGet() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	chant, err := fastpath.Get[string](ctx, c, fastpath.BySignature("repeat(text, int)"), "go", 3)
	fmt.Println(chant, err)
	// Output: gogogo <nil>
}

// With an OID and raw values, a call is exactly libpq's PQfn.
func ExampleDo() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	int4pl := fastpath.ByOID(177)
	sum := fastpath.Value{Format: types.Binary}
	err = fastpath.Do(ctx, c, int4pl, &sum, fastpath.Text("40"), fastpath.Binary([]byte{0, 0, 0, 2}))
	fmt.Printf("%d %v\n", sum.Data, err)
	// Output: [0 0 0 42] <nil>
}

func ExampleDoAll() {
	ctx := context.Background()
	c, err := conn.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	divide := fastpath.BySignature("int4div(int, int)")
	var quotients [3]int
	var calls []fastpath.Call
	for i, divisor := range []int{2, 0, 4} {
		calls = append(calls, fastpath.Call{Func: divide, Args: []any{12, divisor}, Dest: &quotients[i]})
	}
	_ = fastpath.DoAll(ctx, c, calls) // each call has its own error
	for i, call := range calls {
		fmt.Println(quotients[i], call.Err != nil)
	}
	// Output:
	// 6 false
	// 0 true
	// 3 false
}
