package conntest_test

import (
	"context"
	"fmt"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/conn/conntest"
)

// fakeDB answers every query with two users.
type fakeDB struct{ conn.Querier }

func (fakeDB) Query(context.Context, string, ...any) (*conn.Rows, error) {
	return conntest.Rows([]string{"id", "name", "roles"},
		[]any{1, "Ada", []string{"admin"}},
		[]any{2, "Bo", nil},
	), nil
}

func Example() {
	type User struct {
		ID    int
		Name  string
		Roles []string
	}
	var db conn.Querier = fakeDB{}
	fmt.Println(conn.Collect[User](db.Query(context.Background(), "SELECT id, name, roles FROM users")))
	// Output: [{1 Ada [admin]} {2 Bo []}] <nil>
}
