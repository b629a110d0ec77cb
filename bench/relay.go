package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/pqwire/pqwire/internal/testing/netfault"
)

// relayTarget is the variable that makes this program a relay to an address. The
// relay is a child process so that its CPU time is not counted as the client's.
const relayTarget = "PQWIRE_BENCH_RELAY"

const relayRoundTrip = time.Millisecond

type relay struct {
	port     int
	cmd      *exec.Cmd
	lifeline io.Closer // the child ends when this closes, so also if we are killed
}

func startRelay(target string) (*relay, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	r := &relay{cmd: exec.Command(self)}
	r.cmd.Env = append(os.Environ(), relayTarget+"="+target)
	r.cmd.Stderr = os.Stderr
	if r.lifeline, err = r.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := r.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := r.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := fmt.Fscanln(out, &r.port); err != nil {
		r.close()
		return nil, fmt.Errorf("reading the relay's port: %w", err)
	}
	return r, nil
}

func (r *relay) close() {
	_ = r.lifeline.Close()
	_ = r.cmd.Wait() // it has printed its own error, if any
}

// becomeRelay returns only if this process was not started by startRelay.
func becomeRelay() {
	target := os.Getenv(relayTarget)
	if target == "" {
		return
	}
	p, err := netfault.Listen(target)
	if err != nil {
		fmt.Fprintln(os.Stderr, "relay:", err)
		os.Exit(1)
	}
	p.Delay(netfault.Both, relayRoundTrip/2)
	fmt.Println(p.Port)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}
