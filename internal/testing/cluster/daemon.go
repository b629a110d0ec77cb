package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Host is the only address on which servers listen.
const Host = "127.0.0.1"

// patience bounds each wait for a server. Only a fault should ever reach it.
const patience = time.Minute

var errPortTaken = errors.New("the port is taken")

// daemon is a running server process.
type daemon struct {
	process *os.Process
	exited  chan struct{}
}

// startDaemon starts cmd with its output appended to logFile, and waits until
// ready, which is given the process id and what has been logged, says yes.
func startDaemon(cmd *exec.Cmd, logFile string, ready func(pid int, log string) bool) (*daemon, error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	earlier := readText(logFile)
	logged := func() string { return strings.TrimPrefix(readText(logFile), earlier) }

	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := &daemon{process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log says more than the exit status
		close(d.exited)
	}()

	name := filepath.Base(cmd.Path)
	deadline := time.After(patience)
	for !ready(cmd.Process.Pid, logged()) {
		select {
		case <-d.exited:
			if strings.Contains(logged(), "Address already in use") {
				return nil, fmt.Errorf("%s: %w:\n%s", name, errPortTaken, logged())
			}
			return nil, fmt.Errorf("%s stopped while starting:\n%s", name, logged())
		case <-deadline:
			return nil, errors.Join(fmt.Errorf("%s was not ready after %v:\n%s", name, patience, logged()), d.stop(os.Kill))
		case <-time.After(5 * time.Millisecond):
		}
	}
	return d, nil
}

// stop signals the process and waits for its end. A nil daemon is stopped.
func (d *daemon) stop(signal os.Signal) error {
	if d == nil {
		return nil
	}
	if err := d.process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-d.exited:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("process %d is still running %v after the signal %q", d.process.Pid, patience, signal)
	}
}

// onFreePort calls start with one port after another until it can bind one.
// The ports lie below the range that kernels give to outgoing connections, so
// that a stopped server finds its port still free when it starts again.
func onFreePort(start func(port int) error) error {
	var err error
	for range 50 {
		if err = start(10000 + rand.IntN(22000)); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

func address(port int) string { return net.JoinHostPort(Host, strconv.Itoa(port)) }

// readText returns a file's text, or nothing if it cannot be read yet.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
