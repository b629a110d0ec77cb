package protocol_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/pqwire/pqwire/protocol"
)

func ExampleTracer() {
	var frames []byte
	for _, m := range []protocol.Message{
		&protocol.Parse{SQL: "select $1::int"},
		&protocol.Bind{Params: [][]byte{[]byte("42")}},
		&protocol.Execute{},
		&protocol.Sync{},
	} {
		var err error
		if frames, err = m.Append(frames); err != nil {
			log.Fatal(err)
		}
	}
	protocol.NewTracer(os.Stdout).Frontend(frames)
	// Output:
	// F	22	Parse	 "" "select $1::int" 0
	// F	18	Bind	 "" "" 0 1 2 '42' 0
	// F	9	Execute	 "" 0
	// F	4	Sync
}

func ExampleReader() {
	server := strings.NewReader("D\x00\x00\x00\x0c\x00\x01\x00\x00\x00\x0242" + "Z\x00\x00\x00\x05I")

	r := protocol.NewReader(server)
	var row protocol.DataRow // reused, so rows cost no allocation
	for {
		typ, body, err := r.Next()
		if err != nil {
			log.Fatal(err)
		}
		switch typ {
		case protocol.TypeDataRow:
			if err := row.Decode(body); err != nil {
				log.Fatal(err)
			}
			fmt.Printf("%q\n", row.Values)
		case protocol.TypeReadyForQuery:
			return
		}
	}
	// Output: ["42"]
}

// A server or a pooler starts each connection by reading an untyped packet.
func ExampleReader_NextStartup() {
	packet, err := (&protocol.StartupMessage{
		Version:    protocol.Version32,
		Parameters: []protocol.Parameter{{Name: "user", Value: "app"}},
	}).Append(nil)
	if err != nil {
		log.Fatal(err)
	}

	body, err := protocol.NewReader(bytes.NewReader(packet)).NextStartup()
	if err != nil {
		log.Fatal(err)
	}
	m, err := protocol.DecodeStartup(body)
	if err != nil {
		log.Fatal(err)
	}
	if startup, ok := m.(*protocol.StartupMessage); ok {
		fmt.Println(startup.Parameters)
	}
	// Output: [{user app}]
}
