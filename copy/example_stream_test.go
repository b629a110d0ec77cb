package pgcopy_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
)

// standbyStatus tells the server that everything before position is stored.
func standbyStatus(position uint64) []byte {
	message := []byte{'r'}
	for range 3 { // written, flushed and applied
		message = binary.BigEndian.AppendUint64(message, position)
	}
	now := time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
	message = binary.BigEndian.AppendUint64(message, uint64(now.Microseconds()))
	return append(message, 0) // no reply is wanted
}

// follow passes a slot's changes to handle until ctx ends, and confirms them.
func follow(ctx context.Context, c *conn.Conn, slot string, handle func(change string)) error {
	// The stream has to outlive ctx, or the last status update could not be sent.
	stream, err := pgcopy.Both(context.WithoutCancel(ctx), c, "START_REPLICATION SLOT "+slot+" LOGICAL 0/0")
	if err != nil {
		return err
	}
	var position uint64
	for err == nil && ctx.Err() == nil {
		interval, cancel := context.WithTimeout(ctx, 10*time.Second)
		for err == nil {
			var message []byte
			switch message, err = stream.ReceiveContext(interval); {
			case len(message) >= 25 && message[0] == 'w': // data, after its position and two more fields
				handle(string(message[25:]))
				position = max(position, binary.BigEndian.Uint64(message[1:]))
			case len(message) >= 18 && message[0] == 'k': // a keepalive, which may ask for a reply
				position = max(position, binary.BigEndian.Uint64(message[1:]))
				if message[17] == 1 {
					err = stream.Send(standbyStatus(position))
				}
			}
		}
		if errors.Is(err, interval.Err()) {
			err = stream.Send(standbyStatus(position))
		}
		cancel()
	}
	return errors.Join(err, stream.Shutdown(ctx, standbyStatus(position)))
}

func ExampleStream() {
	ctx, stop := context.WithCancel(context.Background()) // or signal.NotifyContext
	defer stop()
	config, err := conn.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	config.Replication = "database"
	c, err := conn.ConnectConfig(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	for _, command := range []string{
		"CREATE_REPLICATION_SLOT example TEMPORARY LOGICAL test_decoding",
		"SELECT pg_logical_emit_message(true, 'greeting', 'hello')",
	} {
		if _, err := c.Exec(ctx, command); err != nil {
			log.Fatal(err)
		}
	}

	err = follow(ctx, c, "example", func(change string) {
		if _, content, found := strings.Cut(change, "content:"); found {
			fmt.Println(content)
			stop()
		}
	})
	fmt.Println(err)
	// Output:
	// hello
	// <nil>
}
