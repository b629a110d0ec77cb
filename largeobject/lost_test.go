package largeobject_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/largeobject"
)

// cutEverywhere runs call on new connections, cutting each a little later in the
// server's replies, until it succeeds. It returns the errors.
func cutEverywhere(t *testing.T, dsn string, prepare func(*conn.Conn), call func(*conn.Conn) error) (errs []error) {
	for after := 0; ; after += 16 {
		c, proxy := connectByProxy(t, dsn)
		prepare(c)
		proxy.CutAfter(netfault.ToClient, after, netfault.FIN)
		err := call(c)
		c.Close()
		if err == nil {
			require.NotEmpty(t, errs)
			return errs
		}
		require.ErrorIs(t, err, conn.ErrClosed)
		errs = append(errs, err)
	}
}

func TestLossInsideATransactionLeavesNoOutcomeInDoubt(t *testing.T) {
	var oid uint32
	var o *largeobject.Object
	calls := map[string]func(*conn.Conn) error{
		"Create":     func(c *conn.Conn) error { _, err := largeobject.Create(background, c, 0); return err },
		"CreateMany": func(c *conn.Conn) error { _, err := largeobject.CreateMany(background, c, 2); return err },
		"Unlink":     func(c *conn.Conn) error { return largeobject.Unlink(background, c, oid) },
		"Open":       func(c *conn.Conn) error { _, err := largeobject.Open(background, c, oid, largeobject.Read); return err },
		"Export":     func(c *conn.Conn) error { _, err := largeobject.Export(background, c, oid, io.Discard); return err },
		"Import": func(c *conn.Conn) error {
			imported, err := largeobject.Import(background, c, strings.NewReader("data"))
			require.Equal(t, err != nil, imported == 0)
			return err
		},
		"Read":     func(*conn.Conn) error { _, err := o.Read(make([]byte, 1)); return err },
		"Write":    func(*conn.Conn) error { write(t, o, []byte("x")); return o.Flush() },
		"Truncate": func(*conn.Conn) error { return o.Truncate(1) },
		"Close":    func(*conn.Conn) error { return o.Close() },
	}
	bothWays(t, func(t *testing.T, dsn string) {
		for name, call := range calls {
			for _, err := range cutEverywhere(t, dsn, func(c *conn.Conn) {
				begin(t, c)
				oid = store(t, c, []byte("data"))
				o = open(t, c, oid, largeobject.ReadWrite)
			}, call) {
				require.NotErrorIs(t, err, conn.ErrOutcomeUnknown, name)
				require.NotContains(t, err.Error(), "committed", name)
			}
		}
	})
}

func TestLossOutsideATransactionIsInDoubtOnlyWhereItCanCommit(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		oid := store(t, connect(t, dsn), []byte("data"))
		inDoubt := func(call func(*conn.Conn) error) (verdicts []bool) {
			for _, err := range cutEverywhere(t, dsn, func(*conn.Conn) {}, call) {
				verdicts = append(verdicts, strings.Contains(err.Error(), conn.ErrOutcomeUnknown.Error()))
			}
			return verdicts
		}
		require.Contains(t, inDoubt(func(c *conn.Conn) error { _, err := largeobject.Create(background, c, 0); return err }), true)
		require.Contains(t, inDoubt(func(c *conn.Conn) error { _, err := largeobject.CreateMany(background, c, 1); return err }), true)

		// Only the last reply, which is that to COMMIT, can leave an import in doubt.
		verdicts := inDoubt(func(c *conn.Conn) error {
			_, err := largeobject.Import(background, c, strings.NewReader("data"))
			return err
		})
		require.NotContains(t, verdicts[:len(verdicts)-2], true)
		require.True(t, verdicts[len(verdicts)-1])

		// Export commits too, since its writer may have used the connection.
		verdicts = inDoubt(func(c *conn.Conn) error {
			_, err := largeobject.Export(background, c, oid, io.Discard)
			return err
		})
		require.NotContains(t, verdicts[:len(verdicts)-2], true)
	})
}
