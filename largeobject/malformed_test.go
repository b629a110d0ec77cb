package largeobject_test

import (
	"bytes"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/largeobject"
)

// scripted opens an object on a server that gives this reply to its next request.
func scripted(t *testing.T, fastpath bool, reply ...pgproto3.BackendMessage) (*conn.Conn, *largeobject.Object) {
	inTx := &pgproto3.ReadyForQuery{TxStatus: 'T'}
	server := fakeserver.Start(t, fakeserver.Options{}, func(c *fakeserver.Conn) {
		answer := func(messages ...pgproto3.BackendMessage) {
			for kind := byte(0); kind != 'F' && kind != 'S' && kind != 'Q'; {
				if kind, _ = c.ReceiveFrame(); kind == 'B' {
					c.Send(&pgproto3.ParseComplete{}, &pgproto3.BindComplete{})
				}
			}
			c.Send(append(messages, inTx)...)
		}
		answer(fakeserver.Complete("BEGIN"))
		if fastpath {
			answer(&pgproto3.FunctionCallResponse{Result: make([]byte, 4)})
		} else {
			answer(fakeserver.Row("\x00\x00\x00\x00"), fakeserver.Complete("SELECT 1"))
		}
		answer(reply...)
		for {
			c.ReceiveFrame()
		}
	})
	dsn := server.DSN()
	if !fastpath {
		dsn += " fastpath=off"
	}
	c := connect(t, dsn)
	exec(t, c, "BEGIN; BEGIN")
	return c, open(t, c, 1, largeobject.ReadWrite)
}

func TestImpossibleRepliesCloseTheConnection(t *testing.T) {
	t.Parallel()
	read := func(o *largeobject.Object) error { _, err := o.Read(make([]byte, 8*kib)); return err }
	size := func(o *largeobject.Object) error { _, err := o.Size(); return err }
	result := func(value []byte) []pgproto3.BackendMessage {
		return []pgproto3.BackendMessage{&pgproto3.FunctionCallResponse{Result: value}}
	}
	done := fakeserver.Complete("SELECT 1")
	for name, test := range map[string]struct {
		fastpath bool
		call     func(*largeobject.Object) error
		reply    []pgproto3.BackendMessage
	}{
		"more than was asked for": {true, read, result(make([]byte, 8*kib+1))},
		"NULL data":               {true, read, result(nil)},
		"short number":            {true, size, result([]byte{1})},
		"negative size":           {true, size, result(bytes.Repeat([]byte{0xff}, 8))},
		"no row":                  {false, read, []pgproto3.BackendMessage{done}},
		"two rows":                {false, read, []pgproto3.BackendMessage{fakeserver.Row("a"), fakeserver.Row("b"), done}},
		"two columns":             {false, read, []pgproto3.BackendMessage{fakeserver.Row("a", "b"), done}},
		"COPY":                    {false, read, []pgproto3.BackendMessage{&pgproto3.CopyOutResponse{}}},
	} {
		t.Run(name, func(t *testing.T) {
			c, o := scripted(t, test.fastpath, test.reply...)
			require.ErrorIs(t, test.call(o), conn.ErrProtocol)
			require.True(t, c.IsClosed())
		})
	}
}

func TestShortWriteCannotBeCommitted(t *testing.T) {
	t.Parallel()
	c, o := scripted(t, true, &pgproto3.FunctionCallResponse{Result: []byte{0, 0, 0, 1}})
	write(t, o, []byte("two"))
	require.ErrorIs(t, o.Flush(), conn.ErrProtocol)
	require.True(t, c.IsClosed())
}
