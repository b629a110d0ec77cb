package conn_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/types"
)

func TestUndecodableValueFailsOnlyItsScan(t *testing.T) {
	const script = "SELECT flag FROM t; SET a.b = 1 --"
	server := fakeserver.Start(t, fakeserver.Options{}, func(c *fakeserver.Conn) {
		columns := fakeserver.Columns("flag")
		columns.Fields[0].DataTypeOID = types.BoolOID
		for answered := 0; answered < 2; {
			text, isOurs := strings.CutPrefix(fakeserver.Expect[pgproto3.Query](c).String, script)
			if !isOurs {
				c.Send(fakeserver.Error("ERROR", "0A000", "not supported"), fakeserver.Idle())
				continue
			}
			c.Send(columns, fakeserver.Row(text), fakeserver.Complete("SELECT 1"), fakeserver.Complete("SET"), fakeserver.Idle())
			answered++
		}
		c.Drain()
	})
	c := open(t, server.DSN())
	var flag bool
	require.ErrorIs(t, c.QueryRow(t.Context(), script+"maybe").Scan(&flag), types.ErrMalformed)
	require.NoError(t, c.QueryRow(t.Context(), script+"true").Scan(&flag))
	require.True(t, flag)
}
