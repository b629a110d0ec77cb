package cluster_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
)

// ownServer starts a server, says where it is, and never closes it.
func ownServer() {
	c, err := cluster.Start(cluster.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(c.SocketDir, c.Addr)
	_, _ = io.Copy(io.Discard, os.Stdin)
	panic("the test has gone")
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	t.Parallel()
	owner := exec.Command(os.Args[0])
	owner.Env = append(os.Environ(), ownerVariable+"=1")
	owner.Stderr = os.Stderr
	_, err := owner.StdinPipe()
	require.NoError(t, err)
	stdout, err := owner.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, owner.Start())
	defer func() { _ = owner.Process.Kill() }()
	var dir, addr string
	_, err = fmt.Fscanln(stdout, &dir, &addr)
	require.NoError(t, err)
	require.DirExists(t, dir)
	session, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	defer session.Close()
	// The answer to an SSLRequest shows that the session has a backend.
	_, err = io.WriteString(session, "\x00\x00\x00\x08\x04\xd2\x16\x2f")
	require.NoError(t, err)
	_, err = session.Read(make([]byte, 1))
	require.NoError(t, err)

	require.NoError(t, owner.Process.Kill())
	require.Error(t, owner.Wait())
	require.Eventually(t, func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	}, time.Minute, 10*time.Millisecond)
	require.NoError(t, session.SetReadDeadline(time.Now().Add(10*time.Second)))
	_, err = io.ReadAll(session)
	assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "a backend is still there")
	_, err = net.Dial("tcp", addr)
	assert.Error(t, err, "the server is still there")
}

func TestSandboxEndsItsCommands(t *testing.T) {
	s, err := cluster.NewSandbox()
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, s.WriteFile("a/b", []byte("text ")))
	cmd := s.Command("sh", "-c", "ulimit -c 0; cat a/b; id -u; exec sleep 600")
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	uid, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(line, "text ")))
	require.NoError(t, err)
	assert.NotZero(t, uid)

	require.NoError(t, s.Close())
	assert.ErrorContains(t, cmd.Wait(), "quit")
	assert.NoDirExists(t, s.Dir)
}
