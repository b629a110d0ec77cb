package conninfo_test

import (
	"fmt"
	"log"

	"github.com/pqwire/pqwire/conninfo"
)

func ExampleParse() {
	o, err := conninfo.Parse("postgres://alice:s3cret@db.example.com/shop?search_path=app")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(o)

	_, err = conninfo.Parse("host=db.example.com sslmdoe=require")
	fmt.Println(err)
	// Output:
	// dbname=shop host=db.example.com password=xxxxx search_path=app user=alice
	// invalid connection string: unknown keyword "sslmdoe"; did you mean "sslmode"?
}

func ExampleOptions_Hosts() {
	hosts, err := conninfo.Options{"host": "a.example.com,b.example.com", "port": "5440,"}.Hosts()
	if err != nil {
		log.Fatal(err)
	}
	for _, h := range hosts {
		fmt.Println(h.Name, h.Port)
	}
	// Output:
	// a.example.com 5440
	// b.example.com 5432
}

func ExampleOptions_Encode() {
	fmt.Println(conninfo.Options{"user": "alice", "password": "it's mine"}.Encode())
	// Output: password='it\'s mine' user=alice
}
