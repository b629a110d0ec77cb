package pgtest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
)

// Starting psql costs more than most tests do, so schemas and databases are made on
// sessions that stay open. They cannot use the driver, whose own tests import this package.

var idleAdmins = make(chan net.Conn, 16)

// administer runs a script as the superuser of the shared server.
func administer(t testing.TB, script string) {
	t.Helper()
	var session net.Conn
	var err error
	select {
	case session = <-idleAdmins:
	default:
		server := Server(t)
		session, err = net.Dial("unix", filepath.Join(server.SocketDir, fmt.Sprint(".s.PGSQL.", server.Port)))
		require.NoError(t, err)
		require.NoError(t, roundTrip(session, "", "\x00\x03\x00\x00user\x00"+cluster.Superuser+"\x00"))
	}
	if err = roundTrip(session, "Q", script); err == nil {
		select {
		case idleAdmins <- session:
			return
		default:
		}
	}
	_ = session.Close()
	require.NoError(t, err, script)
}

// roundTrip sends a message that ends in a zero byte, and reads up to ReadyForQuery or an error.
func roundTrip(session net.Conn, typ, body string) error {
	message := binary.BigEndian.AppendUint32([]byte(typ), uint32(len(body)+5))
	if _, err := session.Write(append(append(message, body...), 0)); err != nil {
		return err
	}
	for {
		var head [5]byte
		if _, err := io.ReadFull(session, head[:]); err != nil {
			return err
		}
		reply := make([]byte, binary.BigEndian.Uint32(head[1:])-4)
		if _, err := io.ReadFull(session, reply); err != nil || head[0] == 'Z' {
			return err
		}
		if head[0] == 'E' {
			return fmt.Errorf("the server answered: %s", bytes.ReplaceAll(reply, []byte{0}, []byte(" ")))
		}
	}
}
