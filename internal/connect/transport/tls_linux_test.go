package transport

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/fakeserver"
)

func TestLoadingTLSFilesDoesNotOutlastTheContext(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	pipe := filepath.Join(t.TempDir(), "root.crt")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	server := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Accepted}, (*fakeserver.Conn).Drain)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := (&Settings{Mode: ModeRequire, Direct: true, RootCert: pipe}).Connect(ctx, Address{Network: "tcp", Address: server.Addr}, nil)
		done <- err
	}()
	// Opening returns once the driver is reading, and the read blocks until the close.
	writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer writer.Close()
	cancel()
	assert.ErrorIs(t, <-done, context.Canceled)
}
