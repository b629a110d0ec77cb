package sqlstate_test

import (
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pq"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/sqlstate"
)

func ExampleOf() {
	for _, err := range []error{
		fmt.Errorf("adding a user: %w", &conn.Error{Diagnostics: protocol.Diagnostics{Code: "23505"}}),
		&pq.Error{Code: "23503"},
		errors.New("not the server's"),
	} {
		switch code := sqlstate.Of(err); {
		case code == sqlstate.UniqueViolation:
			fmt.Println("that name is taken")
		case sqlstate.Class(code) == sqlstate.ClassIntegrityConstraintViolation:
			fmt.Println("refused:", sqlstate.Name(code))
		default:
			fmt.Println(err)
		}
	}
	// Output:
	// that name is taken
	// refused: foreign_key_violation
	// not the server's
}
