package conn_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestProbe(t *testing.T) {
	emptyHome(t)
	server := pgtest.Server(t)
	starting := refusingServer(t, "57P03")
	hangsUp := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Started}, func(*fakeserver.Conn) {})
	for settings, want := range map[string]conn.ProbeStatus{
		"": conn.ProbeAccepting,
		"user=absent dbname=absent password='' sslmode=require": conn.ProbeAccepting,
		"host=" + server.SocketDir:                              conn.ProbeAccepting,
		loopbackPorts(refusingServer(t, "53300").Port):          conn.ProbeAccepting,
		loopbackPorts(starting.Port, server.Port):               conn.ProbeAccepting,
		loopbackPorts(starting.Port):                            conn.ProbeRejecting,
		loopbackPorts(hangsUp.Port):                             conn.ProbeNoResponse,
		"host=" + t.TempDir():                                   conn.ProbeNoResponse,
	} {
		got, err := conn.Probe(t.Context(), parsedConfig(t, server.DSN()+" "+settings))
		assert.Equal(t, want, got, settings)
		assert.Equal(t, want == conn.ProbeAccepting, err == nil, "%s: %v", settings, err)
	}
	got, err := conn.Probe(t.Context(), &conn.Config{SSLMode: "sure"})
	assert.Equal(t, conn.ProbeNoAttempt, got)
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
