package hstore_test

import (
	"database/sql"
	"fmt"
	"log"

	"github.com/pqwire/pqwire/pq/hstore"
)

// An Hstore is an argument as it is, and a pointer to one is a destination for
// Scan. These are the calls that database/sql then makes.
func ExampleHstore() {
	var labels hstore.Hstore
	if err := labels.Scan([]byte(`"colour"=>"green", "size"=>NULL`)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(labels.Map["colour"].String, labels.Map["size"].Valid)

	labels.Map["size"] = sql.NullString{String: "XL", Valid: true}
	text, err := labels.Value()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", text)
	// Output:
	// green false
	// "colour"=>"green","size"=>"XL"
}
