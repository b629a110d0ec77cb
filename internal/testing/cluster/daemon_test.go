package cluster

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTakenPortIsGivenUpForAnother(t *testing.T) {
	t.Parallel()
	c, err := Start(Options{})
	require.NoError(t, err)
	defer c.Close()
	require.NoError(t, c.Stop(Fast))
	squatter, err := net.Listen("tcp", Host+":0")
	require.NoError(t, err)
	defer squatter.Close()

	taken := squatter.Addr().(*net.TCPAddr).Port
	tries := 0
	require.NoError(t, onFreePort(func(port int) error {
		if tries++; tries == 1 {
			port = taken
		}
		c.Port = port
		return c.Start()
	}))
	assert.NotEqual(t, taken, c.Port)
}
