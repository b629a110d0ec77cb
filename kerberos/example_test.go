package kerberos_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/kerberos"
)

// A service logs in from a keytab, which is read only if the server asks for gss.
func ExampleCredentials_Start() {
	config, err := conn.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	config.GSS = kerberos.Credentials{Keytab: "app.keytab", Principal: "app@EXAMPLE.COM"}.Start
	c, err := conn.ConnectConfig(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	fmt.Println("connected as", c.User())
	// Output: connected as postgres
}
