package fakeserver_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// psql is the judge of whether the server is convincing.
func psql(t *testing.T, dsn, sql string) string {
	t.Helper()
	install, err := cluster.Find()
	require.NoError(t, err)
	cmd := exec.Command(install.Bin("psql"), "-XAtw", "-c", sql, dsn)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	out, _ := cmd.CombinedOutput() // the callers compare the text, errors included
	return strings.TrimSpace(string(out))
}

func dial(t *testing.T, s *fakeserver.Server, data string) net.Conn {
	t.Helper()
	c, err := net.Dial("tcp", s.Addr)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	_, err = io.WriteString(c, data)
	require.NoError(t, err)
	return c
}

func echo(c *fakeserver.Conn) {
	for {
		query := c.ReceiveRequest()[0].(*pgproto3.Query)
		c.Send(fakeserver.Columns("sql", "user", "tls"), fakeserver.Row(query.String, c.Startup.Parameters["user"], fmt.Sprint(c.TLS != nil)),
			fakeserver.Complete("SELECT 1"), fakeserver.Idle())
	}
}

func TestAnswersPsqlInTheClearAndOverTLS(t *testing.T) {
	plain := fakeserver.Start(t, fakeserver.Options{Parameters: map[string]string{"server_version": "9.9"}}, echo)
	assert.Equal(t, "hello|test|false", psql(t, plain.DSN()+" sslmode=prefer", "hello"))
	assert.Equal(t, "9.9", psql(t, plain.DSN(), `\echo :SERVER_VERSION_NAME`))
	assert.Equal(t, 2, plain.Sessions())

	secure := fakeserver.Start(t, fakeserver.Options{TLS: true}, echo)
	assert.Equal(t, "hello|test|true", psql(t, secure.DSN()+" sslmode=verify-full sslrootcert="+secure.CAFile, "hello"))
}

func TestHandlerCanAuthenticate(t *testing.T) {
	s := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Started}, func(c *fakeserver.Conn) {
		c.Send(&pgproto3.AuthenticationCleartextPassword{})
		if fakeserver.Expect[pgproto3.PasswordMessage](c).Password != "right" {
			c.Send(fakeserver.Error("FATAL", "28P01", "go away"))
			return
		}
		c.Welcome()
		echo(c)
	})
	assert.Equal(t, "in|test|false", psql(t, s.DSN()+" password=right", "in"))
	assert.Contains(t, psql(t, s.DSN()+" password=wrong", "in"), "FATAL:  go away")
}

func TestCancelIsRecordedWithItsLongKey(t *testing.T) {
	seen := make(chan fakeserver.Cancel, 1)
	s := fakeserver.Start(t, fakeserver.Options{OnCancel: func(_ context.Context, c fakeserver.Cancel) { seen <- c }}, echo)
	answer, err := io.ReadAll(dial(t, s, "\x00\x00\x00\x14\x04\xd2\x16\x2e\x00\x00\x00\x07long key"))
	require.NoError(t, err)
	assert.Empty(t, answer)
	want := fakeserver.Cancel{ProcessID: 7, Key: []byte("long key")}
	assert.Equal(t, []fakeserver.Cancel{want}, s.Cancels())
	assert.Equal(t, want, <-seen)
	assert.Zero(t, s.Sessions())
}

func TestStartupKeepsANewerProtocolVersion(t *testing.T) {
	s := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Started}, func(c *fakeserver.Conn) {
		c.SendRaw(fmt.Appendf(nil, "%x %s", c.Startup.ProtocolVersion, c.Startup.Parameters["user"]))
	})
	answer, err := io.ReadAll(dial(t, s, "\x00\x00\x00\x10\x00\x03\x00\x02user\x00u\x00\x00"))
	require.NoError(t, err)
	assert.Equal(t, "30002 u", string(answer))
}

func TestRawBytesAndReset(t *testing.T) {
	s := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Accepted}, func(c *fakeserver.Conn) {
		c.SendRaw(append(fakeserver.Frame('?', []byte("ab")), fakeserver.Header('D', -1)...))
		c.ReceiveFrame()
		c.Reset()
	})
	answer, err := io.ReadAll(dial(t, s, "S\x00\x00\x00\x04"))
	assert.ErrorIs(t, err, syscall.ECONNRESET)
	assert.Equal(t, "?\x00\x00\x00\x06abD\xff\xff\xff\xff", string(answer))
}

// failureLog collects the failures that a server reports.
type failureLog struct {
	testing.TB
	failures chan string
}

func (l failureLog) Errorf(format string, args ...any) { l.failures <- fmt.Sprintf(format, args...) }

func TestUnexpectedMessageFailsTheTest(t *testing.T) {
	log := failureLog{t, make(chan string, 1)}
	s := fakeserver.Start(log, fakeserver.Options{Stage: fakeserver.Accepted}, func(c *fakeserver.Conn) { fakeserver.Expect[pgproto3.Query](c) })
	dial(t, s, "S\x00\x00\x00\x04")
	assert.Equal(t, "script: the client sent a message of type 'S' in place of *pgproto3.Query", <-log.failures)
}

func TestCloseEndsWaitingHandlers(t *testing.T) {
	waiting := make(chan struct{})
	s := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Accepted}, func(c *fakeserver.Conn) {
		close(waiting)
		c.Drain()
		<-c.Context().Done()
	})
	client := dial(t, s, "")
	<-waiting
	s.Close()
	_, err := client.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}
