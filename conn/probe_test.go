package conn_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/pgtest"
	"github.com/pqwire/pqwire/internal/script"
)

func TestProbe(t *testing.T) {
	emptyHome(t)
	server := pgtest.Server(t)
	starting := refusingServer(t, "57P03")
	hangsUp := script.Start(t, script.Options{Stage: script.Started}, func(*script.Conn) {})
	for settings, want := range map[string]conn.Availability{
		"": conn.Accepting,
		"user=absent dbname=absent password='' sslmode=require": conn.Accepting,
		"host=" + server.SocketDir:                              conn.Accepting,
		loopbackPorts(refusingServer(t, "53300").Port):          conn.Accepting,
		loopbackPorts(starting.Port, server.Port):               conn.Accepting,
		loopbackPorts(starting.Port):                            conn.Rejecting,
		loopbackPorts(hangsUp.Port):                             conn.NoResponse,
		"host=" + t.TempDir():                                   conn.NoResponse,
	} {
		got, err := conn.Probe(t.Context(), parsedConfig(t, server.DSN()+" "+settings))
		assert.Equal(t, want, got, settings)
		assert.Equal(t, want == conn.Accepting, err == nil, "%s: %v", settings, err)
	}
	got, err := conn.Probe(t.Context(), &conn.Config{SSLMode: "sure"})
	assert.Equal(t, conn.NoAttempt, got)
	assert.ErrorContains(t, err, "sslmode")
}

func ExampleProbe() {
	config, err := conn.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	availability, err := conn.Probe(context.Background(), config)
	fmt.Println(availability, err)
	// Output: accepting connections <nil>
}
